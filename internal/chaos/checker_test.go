//go:build stack

package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/driftgate/driftgate/internal/debeziumsim"
)

// check holds the source still, waits until driftgate says that it has caught
// up, and compares the warehouse with the model at once.
func (s *site) check() error {
	s.source.writing.Lock()
	defer s.source.writing.Unlock()
	var behind error
	if !until(s.ctx, patience, func() bool { behind = s.caughtUp(); return behind == nil }) {
		if s.ctx.Err() != nil {
			return context.Cause(s.ctx)
		}
		return fmt.Errorf("stuck: %w", behind)
	}
	wrong := []error{s.everyDriftPaused(), context.Cause(s.ctx)}
	for _, t := range s.source.tables {
		wrong = append(wrong, s.sql(s.ctx, func(conn *pgx.Conn) error { return compare(s.ctx, conn, t) }))
	}
	if err := errors.Join(wrong...); err != nil {
		return err
	}
	until(s.ctx, patience, func() bool { behind = s.showsRunning(); return behind == nil })
	return behind
}

// showsRunning returns nil if the status has no trace of the faults left.
func (s *site) showsRunning() error {
	out, err := exec.CommandContext(s.ctx, s.program, "monitor", "--json", "-c", s.members[0].path+".yaml").Output()
	var pipelines []struct{ Status string }
	if err != nil || json.Unmarshal(out, &pipelines) != nil || len(pipelines) != 1 || pipelines[0].Status != "running" {
		return errors.Join(err, fmt.Errorf("the status is stuck: %s", out))
	}
	return nil
}

// caughtUp returns nil once all members are in the group, no stop is open, and the group has no lag.
func (s *site) caughtUp() error {
	if joined, err := s.joined(); err != nil || len(joined) != len(s.members) {
		return errors.Join(err, fmt.Errorf("the group has the members %v", joined))
	}
	committed, err := s.admin.FetchOffsets(s.ctx, pipeline)
	if err != nil {
		return err
	}
	ends, err := s.admin.ListEndOffsets(s.ctx)
	if err := errors.Join(err, ends.Error()); err != nil {
		return err
	}
	pauses, next := s.operator.snapshot()
	if end, _ := ends.Lookup(controlTopic, 0); next < end.Offset {
		return errors.New("the operator has not read the whole control topic")
	}
	if at := slices.IndexFunc(pauses, func(p pause) bool { return !p.lifted }); at >= 0 {
		return fmt.Errorf("still paused (resumed: %t): %s", pauses[at].resumed, pauses[at].stop.Summary)
	}
	for _, t := range s.source.tables {
		for number := range int32(partitions) {
			end, found := ends.Lookup(t.writer.Topic, number)
			if done, _ := committed.Lookup(t.writer.Topic, number); !found || done.At != end.Offset {
				return fmt.Errorf("%s partition %d is at %d of %d", t.name(), number, done.At, end.Offset)
			}
		}
	}
	return nil
}

// everyDriftPaused demands one stop for each blocked drift. The operator has seen that nothing passed it.
func (s *site) everyDriftPaused() (err error) {
	pauses, _ := s.operator.snapshot()
	for _, d := range s.source.blocking() {
		if own := slices.DeleteFunc(slices.Clone(pauses), func(p pause) bool { return !p.is(d) }); len(own) != 1 {
			err = errors.Join(err, fmt.Errorf("%s: the drift of column %s made %d stops", d.table, d.column, len(own)))
		}
	}
	return err
}

func compare(ctx context.Context, conn *pgx.Conn, t *table) error {
	var names, columns []string
	for _, c := range t.shape.Columns {
		names = append(names, c.Name)
		columns = append(columns, c.Name+map[debeziumsim.Type]string{debeziumsim.Int32: " integer", debeziumsim.Int64: " bigint"}[c.Type])
	}
	err := sameLines(ctx, conn, t.name()+" columns", columns, `SELECT column_name || ' ' || data_type FROM information_schema.columns
		WHERE table_schema = 'public' AND table_name = $1 AND NOT starts_with(column_name, '_dg_')`, t.shape.Name)
	if err != nil {
		return err
	}
	var want []string
	if t.isAppend() {
		names = append([]string{"_dg_partition", "_dg_offset"}, names...)
		for _, c := range t.history {
			want = append(want, fmt.Sprintf("%d|%d|%s", c.partition, c.offset, t.line(c.row)))
		}
	} else {
		for row := range maps.Values(t.rows) {
			want = append(want, t.line(row))
		}
	}
	return sameLines(ctx, conn, t.name()+" rows", want,
		"SELECT array_to_string(ARRAY["+strings.Join(names, ", ")+"]::bigint[], '|', 'NULL') FROM "+t.name())
}

func (t *table) line(row cells) string {
	values := make([]string, len(t.identities))
	for i, identity := range t.identities {
		values[i] = "NULL"
		if value, found := row[identity]; found {
			values[i] = fmt.Sprint(value)
		}
	}
	return strings.Join(values, "|")
}

// The ways in which a table can differ from the model. A wrong value is one lost row and one unknown.
var (
	errLost    = errors.New("lost")
	errDoubled = errors.New("doubled")
	errUnknown = errors.New("not in the source")
)

// sameLines demands that a query gives each wanted line once, and no other.
func sameLines(ctx context.Context, conn *pgx.Conn, what string, want []string, query string, args ...any) error {
	rows, _ := conn.Query(ctx, query, args...)
	got, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	seen, faults := map[string]int{}, map[error][]string{}
	for _, line := range got {
		seen[line]++
	}
	for _, line := range want {
		if seen[line] == 0 {
			faults[errLost] = append(faults[errLost], line)
		} else if seen[line] > 1 {
			faults[errDoubled] = append(faults[errDoubled], line)
		}
		delete(seen, line)
	}
	for line := range seen {
		faults[errUnknown] = append(faults[errUnknown], line)
	}
	for kind, lines := range faults {
		err = errors.Join(err, fmt.Errorf("%s: %d %w, such as %q", what, len(lines), kind, lines[:min(len(lines), 3)]))
	}
	return err
}
