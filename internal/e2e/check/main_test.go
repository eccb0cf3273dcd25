package check

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

type row = debeziumsim.Row

// site is a rig with a scratch database.
type site struct {
	*rig.Rig
	t       testing.TB
	scratch string
	// exec runs a script there, and leaves no session open.
	exec func(script string)
}

func onPostgres(t testing.TB, schema string, settings ...string) *site {
	s := &site{Rig: rig.New(t, rig.Postgres), t: t, scratch: pgtest.DSN(t)}
	s.exec = execIn(t, "pgx", s.scratch)
	s.Configure(settings...)
	s.exec(schema)
	return s
}

func execIn(t testing.TB, driver, dsn string) func(string) {
	return func(script string) {
		t.Helper()
		db, err := sql.Open(driver, dsn)
		require.NoError(t, err)
		defer db.Close()
		_, err = db.ExecContext(t.Context(), script+"\nSELECT 1")
		require.NoError(t, err)
	}
}

func (s *site) file(name, text string) string {
	path := filepath.Join(s.Dir, name)
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *site) args(migration string, flags ...string) []string {
	return append([]string{"check", rig.Pipeline, "--scratch", s.scratch, "--migration", s.file("migration.sql", migration)}, flags...)
}

type forecast struct {
	processor.TableForecast
	OnceApproved *struct{ DDL []string } `json:"once_approved"`
	Approval     string
}

func (s *site) parse(stdout string) map[string]forecast {
	s.t.Helper()
	var all []forecast
	require.NoError(s.t, json.Unmarshal([]byte(stdout), &all), stdout)
	tables := map[string]forecast{}
	for _, f := range all {
		tables[f.Table] = f
	}
	return tables
}

// check requires an exit code, and returns the tables by name.
func (s *site) check(code int, migration string, flags ...string) map[string]forecast {
	s.t.Helper()
	stdout, _ := s.Command(code, s.args(migration, append(flags, "--json")...)...)
	return s.parse(stdout)
}

// refused requires an exit code, and returns what was printed to stderr.
func (s *site) refused(code int, migration string, flags ...string) string {
	s.t.Helper()
	_, stderr := s.Command(code, s.args(migration, flags...)...)
	return stderr
}

// spelt lists the changes that a rule governs, each as "public.t column_added c apply".
func spelt(verdicts ...control.Message) (changes []string) {
	for _, v := range verdicts {
		for _, c := range v.Changes {
			if c.Action != policy.Log && !strings.HasPrefix(c.Rule, "resume") {
				changes = append(changes, strings.Join(strings.Fields(fmt.Sprint(v.Table, " ", c.Kind, " ", c.Column, " ", c.Action)), " "))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(changes)))
}

func changesOf(tables map[string]forecast) []string {
	var verdicts []control.Message
	for _, f := range tables {
		verdicts = append(verdicts, f.Message)
	}
	return spelt(verdicts...)
}

// warningsOf lists each as "public.t column_renamed c".
func warningsOf(tables map[string]forecast) (warnings []string) {
	for name, f := range tables {
		for _, w := range f.Warnings {
			warnings = append(warnings, strings.TrimSpace(name+" "+w.Kind+" "+w.Column))
		}
	}
	return slices.Sorted(slices.Values(warnings))
}
