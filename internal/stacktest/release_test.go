//go:build stack

package stacktest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
)

// release is an application's next one: statements that have not reached the source yet.
type release struct {
	t          *testing.T
	src        source
	statements []string
	// scratch has all earlier releases.
	scratch        database
	dsn, connector string
}

func newRelease(t *testing.T, src source, connector map[string]string) *release {
	r := &release{t: t, src: src, connector: filepath.Join(t.TempDir(), "connector.json")}
	r.scratch, r.dsn = src.newScratch()
	r.scratch.SetMaxIdleConns(0) // PostgreSQL copies no database that has a session.
	text, err := json.Marshal(connector)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(r.connector, text, 0o600))
	return r
}

func (r *release) script() string { return strings.Join(r.statements, ";\n") }

func (r *release) ship() {
	r.src.run(r.t, r.script())
	r.scratch.run(r.t, r.script())
	r.statements = nil
}

func (r *release) check(d *daemon) (verdicts []control.Message) {
	file := filepath.Join(r.t.TempDir(), "migration.sql")
	require.NoError(r.t, os.WriteFile(file, []byte(r.script()), 0o600))
	out, code, err := d.cli("check", "--scratch", r.dsn, "--connector", r.connector, "--json", "--migration", file)
	require.Contains(r.t, []int{0, exitPaused}, code, err)
	require.NoError(r.t, json.Unmarshal(out, &verdicts))
	return verdicts
}

func (d *daemon) drifts() (events []control.Message) {
	out, _, err := d.cli("events", "--type", "schema_drift", "--json")
	require.NoError(d.t, err)
	require.NoError(d.t, json.Unmarshal(out, &events))
	return events
}

var numbered = regexp.MustCompile(`\.t(\d+)`)

// spell lists the changes that a rule governs, but for those of stealthy tables.
func spell(verdicts []control.Message, lives []*life) (changes []string) {
	for _, v := range verdicts {
		number := numbered.FindStringSubmatch(v.Table)
		if number == nil {
			continue
		}
		at, _ := strconv.Atoi(number[1]) // It has only digits.
		for _, c := range v.Changes {
			if c.Action != policy.Log && !strings.HasPrefix(c.Rule, "resume") && !lives[at].stealthy {
				changes = append(changes, fmt.Sprint(v.Table, " ", c.Kind, " ", c.Column, " ", c.Action))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(changes)))
}
