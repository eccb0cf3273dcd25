//go:build compat

package compat

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	jsonTag      = regexp.MustCompile("`json:\"(\\w+)")
	metricsTable = regexp.MustCompile(`(?s)\n## Metrics\n(.*?)\n## `)
	exitCodeRow  = regexp.MustCompile(`(?m)^\| (\d+) \|`)
	firstCell    = regexp.MustCompile(`(?m)^\|[^|]*`)
	quotedName   = regexp.MustCompile("`(\\w+)`")
)

// printedTypes are where the release declares the JSON that it prints or posts, beyond its exported types.
var printedTypes = []string{"internal/cli", "internal/status", "internal/doctor", "internal/alerts/alert.go", "internal/alerts/receiver.go"}

// unseen lists the JSON fields in the release's source, and the metrics and exit codes in its manual,
// that a survey of it did not meet. A field that is left out when empty shows only in the right state.
func unseen(t *testing.T, release program, seen surface) (missing []string) {
	statements := strings.Join(slices.Collect(maps.Keys(seen)), "\n")
	expect := func(what, text string) {
		if !strings.Contains(statements, text) {
			missing = append(missing, what)
		}
	}
	for _, path := range printedTypes {
		for _, field := range searchSource(t, release, path, jsonTag) {
			expect("the JSON field "+field+" of "+path, "."+field+" is a")
		}
	}
	metrics := metricsTable.FindStringSubmatch(manualPage(t, release, "monitoring.md"))
	require.NotNil(t, metrics, "the manual has no section on metrics")
	for _, name := range groups(t, quotedName, strings.Join(firstCell.FindAllString(metrics[1], -1), "")) {
		expect("the metric "+name, "metric: driftgate_"+name+" is a")
	}
	for _, code := range groups(t, exitCodeRow, manualPage(t, release, "commands.md")) {
		expect("the exit code "+code, "exit code: "+code+" from")
	}
	return missing
}

func manualPage(t *testing.T, p program, name string) string {
	text, err := os.ReadFile(filepath.Join(p.source, "docs", name))
	require.NoError(t, err)
	return string(text)
}

// groups returns the first group of each match, of which there must be one.
func groups(t *testing.T, pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	require.NotEmpty(t, found, "nothing in the manual matches %s", pattern)
	return found
}
