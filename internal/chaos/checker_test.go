//go:build stack

package chaos

import (
	"cmp"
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

// check demands that each table which shows as running equals the source. Then it
// mends those that the campaign has harmed on purpose, and demands that of all.
func (s *site) check() error {
	for range 3 {
		harmed, err := s.compareAll()
		if err != nil || len(harmed) == 0 {
			return err
		}
		s.harmedAtChecks += len(harmed)
		if slices.Contains(harmed, cutTable) && rebuildFromSnapshot(s, nil) && !until(s.ctx, patience, s.hasSwapped) {
			return errors.New("stuck: a rebuild does not swap, although its snapshot has ended")
		}
		if slices.Contains(harmed, pickyTable) {
			s.replay()
		}
	}
	return errors.New("stuck: a table stays incomplete or degraded after its repair")
}

func (s *site) hasSwapped() bool {
	shown, err := s.monitor()
	return err == nil && !shown.table(cutTable).Rebuilding
}

// compareAll holds the source still, waits until driftgate says that it has caught up, and compares
// the warehouse with the model at once. It leaves out, and names, the tables that rightly are not green.
func (s *site) compareAll() (harmed []string, err error) {
	// Only a write shows at once that the warehouse went back in time. An idle table takes some seconds.
	if err := s.source.step(s.ctx); err != nil {
		return nil, cmp.Or(context.Cause(s.ctx), err)
	}
	s.source.writing.Lock()
	defer s.source.writing.Unlock()
	var behind error
	settled := until(s.ctx, patience, func() bool {
		if behind = s.caughtUp(); behind == nil {
			harmed, behind = s.notGreen()
		}
		return behind == nil
	})
	if !settled {
		return nil, cmp.Or(context.Cause(s.ctx), fmt.Errorf("stuck: %w", behind))
	}
	wrong := []error{s.everyDriftPaused(), context.Cause(s.ctx)}
	for _, t := range s.source.tables {
		if !slices.Contains(harmed, t.name()) {
			wrong = append(wrong, s.sql(s.ctx, func(conn *pgx.Conn) error { return compare(s.ctx, conn, t, s.keptColumns()) }))
		}
	}
	return harmed, errors.Join(wrong...)
}

// shown is what the campaign needs of `driftgate monitor`.
type shown struct {
	Tables         []shownTable
	QueuedCommands int `json:"queued_commands"`
}

type shownTable struct {
	Name, Status string
	DeadLetters  int `json:"dead_letters"`
	Rebuilding   bool
	Incomplete   []string
}

func (s shown) table(name string) shownTable {
	if at := slices.IndexFunc(s.Tables, func(t shownTable) bool { return t.Name == name }); at >= 0 {
		return s.Tables[at]
	}
	return shownTable{}
}

func (s *site) monitor() (shown, error) {
	out, err := exec.CommandContext(s.ctx, s.program, "monitor", "--json", "-c", s.members[0].path+".yaml").Output()
	var pipelines []shown
	if err != nil || json.Unmarshal(out, &pipelines) != nil || len(pipelines) != 1 {
		return shown{}, errors.Join(err, fmt.Errorf("monitor printed: %s", out))
	}
	return pipelines[0], nil
}

// notGreen lists the tables that need a repair. It fails for any other trace of the faults in the status.
func (s *site) notGreen() (harmed []string, err error) {
	shown, err := s.monitor()
	if err != nil || shown.QueuedCommands > 0 {
		return nil, cmp.Or(err, errors.New("a command is open"))
	}
	for _, source := range s.source.tables {
		switch t := shown.table(source.name()); {
		case t.Status == "running":
		case t.Name == cutTable && t.Status == "incomplete", t.Name == pickyTable && t.Status == "degraded":
			harmed = append(harmed, t.Name)
		default:
			return nil, fmt.Errorf("the status of %s is %+v", source.name(), t)
		}
	}
	return harmed, nil
}

// keptColumns lists the dropped columns that a rebuild may have kept. No two tables share a column's name.
func (s *site) keptColumns() []string {
	kept := []string{}
	for _, d := range s.source.blocking() {
		if s.operator.keptByRebuild(d) {
			kept = append(kept, d.column)
		}
	}
	return kept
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
	if at := slices.IndexFunc(pauses, func(p pause) bool { return p.liftedBy == "" }); at >= 0 {
		return fmt.Errorf("still paused: %s", pauses[at].stop.Summary)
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

// everyDriftPaused demands one stop for each blocked drift, and at most one more for each rewind. The operator has seen that nothing passed it.
func (s *site) everyDriftPaused() (err error) {
	for _, d := range s.source.blocking() {
		if own := s.operator.pausesWhere(func(p pause) bool { return p.is(d) }); len(own) == 0 || int64(len(own)) > 1+s.rewinds.Load() {
			err = errors.Join(err, fmt.Errorf("%s: the drift of column %s made %d stops", d.table, d.column, len(own)))
		}
	}
	return err
}

func compare(ctx context.Context, conn *pgx.Conn, t *table, kept []string) error {
	var names, columns []string
	for _, c := range t.shape.Columns {
		names = append(names, c.Name)
		columns = append(columns, c.Name+map[debeziumsim.Type]string{debeziumsim.Int32: " integer", debeziumsim.Int64: " bigint"}[c.Type])
	}
	err := sameLines(ctx, conn, t.name()+" columns", columns, `SELECT column_name || ' ' || data_type FROM information_schema.columns
		WHERE table_schema = 'public' AND table_name = $1 AND NOT starts_with(column_name, '_dg_') AND column_name <> ALL ($2)`, t.shape.Name, kept)
	if err != nil {
		return err
	}
	var want []string
	if t.isAppend() {
		names = append([]string{"_dg_partition", "_dg_offset"}, names...)
		for _, c := range t.history {
			want = append(want, fmt.Sprintf("%d|%d|%s", c.records[0].Partition, c.records[0].Offset, t.line(c.row)))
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
