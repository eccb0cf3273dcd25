package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/cli"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/sinks"
)

// Command runs driftgate, requires an exit code, and returns what it printed to stdout and to stderr.
func (r *Rig) Command(code int, args ...string) (stdout, stderr string) {
	r.T.Helper()
	ctx, cancel := context.WithTimeout(r.T.Context(), patience)
	defer cancel()
	var out, errOut bytes.Buffer
	got := cli.Main(ctx, append([]string{"-c", r.ConfigPath()}, args...), &out, &errOut)
	require.Equal(r.T, code, got, "driftgate %s\n%s%s", strings.Join(args, " "), &out, &errOut)
	return out.String(), errOut.String()
}

// Try runs driftgate, whatever its exit code.
func (r *Rig) Try(args ...string) (stdout string, code int) {
	ctx, cancel := context.WithTimeout(r.T.Context(), patience)
	defer cancel()
	var out bytes.Buffer
	code = cli.Main(ctx, append([]string{"-c", r.ConfigPath()}, args...), &out, io.Discard)
	return out.String(), code
}

// Resume runs `pipeline resume`, which must succeed.
func (r *Rig) Resume(flags ...string) {
	r.T.Helper()
	r.awaitMember()
	r.Command(0, append([]string{"pipeline", "resume", Pipeline}, flags...)...)
}

// Refused runs `pipeline resume`, which must leave the pipeline paused, and returns what it printed.
func (r *Rig) Refused(flags ...string) string {
	r.T.Helper()
	r.awaitMember()
	stdout, stderr := r.Command(3, append([]string{"pipeline", "resume", Pipeline}, flags...)...)
	return stdout + stderr
}

// awaitMember keeps a command from being reported as queued while a member is still joining.
func (r *Rig) awaitMember() {
	r.Await("a member to join", func() bool { return len(r.members) == 0 || len(r.Status().Members) > 0 })
}

// Status returns what `monitor` says of the pipeline.
func (r *Rig) Status() status.Pipeline {
	r.T.Helper()
	var pipelines []status.Pipeline
	stdout, _ := r.Command(0, "monitor", "--json")
	require.NoError(r.T, json.Unmarshal([]byte(stdout), &pipelines))
	return pipelines[0]
}

// Events returns the logged messages of one type, as `events` does.
func (r *Rig) Events(kind control.Type) (events []control.Message) {
	r.T.Helper()
	stdout, _ := r.Command(0, "events", "--json", "--type", string(kind))
	require.NoError(r.T, json.Unmarshal([]byte(stdout), &events))
	return events
}

// Changes lists a table's logged changes, other than its own addition, as "column_added note apply".
func (r *Rig) Changes(table string) (changes []string) {
	r.T.Helper()
	for _, event := range r.Events(control.SchemaDrift) {
		for _, c := range event.Changes {
			if event.Table == table && c.Kind != "table_added" {
				changes = append(changes, strings.Join(strings.Fields(string(c.Kind)+" "+c.Column+" "+string(c.Action)), " "))
			}
		}
	}
	return changes
}

// Query runs SQL on the warehouse, as `query` does.
func (r *Rig) Query(sql string) (result sinks.Result) {
	r.T.Helper()
	if r.Sink == Iceberg {
		return r.queryLake(sql)
	}
	stdout, _ := r.Command(0, "query", Pipeline, sql, "--json")
	require.NoError(r.T, json.Unmarshal([]byte(stdout), &result))
	return result
}

// Exec changes the warehouse by hand.
func (r *Rig) Exec(sql string) {
	r.T.Helper()
	if r.Sink == Iceberg {
		r.T.Skip("the test changes the warehouse with SQL")
	}
	r.Command(0, "query", Pipeline, sql, "--write")
}

// Select returns a query's rows, each as "1|a|NULL".
func (r *Rig) Select(sql string) []string {
	r.T.Helper()
	rows := []string{}
	for _, row := range r.Query(sql).Rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = "NULL"; cell != nil {
				cells[i] = *cell
			}
		}
		rows = append(rows, strings.Join(cells, "|"))
	}
	return rows
}

// Columns names a destination's columns in order, without the bookkeeping but with those moved aside.
func (r *Rig) Columns(table string) []string {
	r.T.Helper()
	return slices.DeleteFunc(r.Query("SELECT * FROM "+table+" LIMIT 0").Columns, func(name string) bool {
		return strings.HasPrefix(name, "_dg_") && !strings.HasPrefix(name, "_dg_old_")
	})
}

// Rows returns a line of a destination's Columns and then, as Select does, its rows in the order of the first.
func (r *Rig) Rows(table string) []string {
	r.T.Helper()
	columns := r.Columns(table)
	quoted := make([]string, len(columns))
	for i, name := range columns {
		quoted[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return append([]string{strings.Join(columns, "|")}, r.Select("SELECT "+strings.Join(quoted, ", ")+" FROM "+table+" ORDER BY "+quoted[0])...)
}

// Green requires that the pipeline is running, with no doubt.
func (r *Rig) Green() {
	r.T.Helper()
	if p := r.Status(); p.Status != status.Running {
		r.T.Errorf("the pipeline is %s: %s", p.Status, p.Reason)
	}
}
