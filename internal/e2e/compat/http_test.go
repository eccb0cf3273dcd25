//go:build compat

package compat

import (
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// searchSource returns the first group of each match in the program's own Go files under a path.
func searchSource(tb testing.TB, p program, under string, pattern *regexp.Regexp) (found []string) {
	require.NoError(tb, filepath.WalkDir(filepath.Join(p.source, under), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "testenv":
			return filepath.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		text, err := os.ReadFile(path)
		for _, match := range pattern.FindAllSubmatch(text, -1) {
			found = append(found, string(match[1]))
		}
		return err
	}))
	require.NotEmpty(tb, found, "nothing under %s of %s matches %s", under, p.name, pattern)
	return found
}

// routesOf lists the paths that a program serves, since a server cannot be asked for them.
// A path with a wildcard is left out: it holds the status page's own files.
func routesOf(tb testing.TB, p program) []string {
	return searchSource(tb, p, "internal", regexp.MustCompile(`\.Handle(?:Func)?\("GET (/[\w/.-]*)(?:\{\$\})?"`))
}

// response is a member's answer to a GET.
type response struct {
	code            int
	mediaType, body string
}

func (t *tour) get(path string) response {
	client := http.Client{Timeout: patience}
	answer, err := client.Get("http://" + t.address + path)
	require.NoError(t.T, err)
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	require.NoError(t.T, err)
	mediaType, _, _ := strings.Cut(answer.Header.Get("Content-Type"), ";")
	return response{answer.StatusCode, mediaType, string(body)}
}

// browse notes what each route answers now.
func (t *tour) browse() {
	for _, path := range t.routes {
		r := t.get(path)
		t.seen.add("route: GET %s answers %d with %s", path, r.code, r.mediaType)
		if r.mediaType == "application/json" {
			t.seen.addJSON("GET "+path+" ", gjson.Parse(r.body))
		}
	}
	t.scrape()
}

// codeLabels hold one of a fixed set of words, which queries select by.
var codeLabels = []string{"action", "component", "kind", "op", "outcome", "reason", "state"}

func (t *tour) scrape() {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(t.get("/metrics").body))
	require.NoError(t.T, err)
	for name, family := range families {
		if !strings.HasPrefix(name, "driftgate_") {
			continue // Go's and the process's metrics are the client library's to change.
		}
		t.seen.add("metric: %s is a %s", name, family.GetType())
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				t.seen.add("metric: %s has the label %s", name, label.GetName())
				if slices.Contains(codeLabels, label.GetName()) {
					t.seen.add("metric: %s may have %s=%q", name, label.GetName(), label.GetValue())
				}
			}
		}
	}
}

// awaitMetric waits for a metric that appears some time after its cause.
func (t *tour) awaitMetric(name string) {
	t.await("the metric "+name, func(pipelineStatus) bool { return strings.Contains(t.get("/metrics").body, "\n"+name+"{") })
}
