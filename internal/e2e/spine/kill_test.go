package spine

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

// contextOfParent ends when the test that started this process does.
func contextOfParent() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	return ctx
}

// startProgram runs driftgate as a process of its own, and returns its kill -9.
func startProgram(t *testing.T, r *rig.Rig) (kill func()) {
	cmd := exec.Command(os.Args[0], "run", "-c", r.ConfigPath(), "--log-level", "debug")
	cmd.Env, cmd.Stderr = append(os.Environ(), asProgram+"=1"), r
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	kill = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	t.Cleanup(kill)
	return kill
}

// shop is a source that feeds the same changes to a table of current rows and to one of history.
type shop struct {
	r       *rig.Rig
	random  *rand.Rand
	table   debeziumsim.Table
	rows    map[int]row
	records int
}

func (s *shop) write(count int) {
	history := s.table
	history.Name = "history"
	writers := []*debeziumsim.Writer{s.r.Writer(s.table), s.r.Writer(history)}
	var records []*kgo.Record
	for range count {
		id := s.random.IntN(300)
		_, exists := s.rows[id]
		next := row{id}
		for range s.table.Columns[1:] {
			next = append(next, s.random.IntN(1000))
		}
		deleted := exists && s.random.IntN(5) == 0
		for _, w := range writers {
			made := []*kgo.Record{w.Insert(next)}
			if deleted {
				made = w.Delete(id)
			} else if exists {
				made[0] = w.Update(next)
			}
			for _, record := range made {
				record.Partition = int32(id % rig.Partitions)
			}
			records = append(records, made...)
		}
		if s.rows[id], s.records = next, s.records+1; deleted {
			delete(s.rows, id)
		}
	}
	require.NoError(s.r.T, s.r.Client.ProduceSync(s.r.T.Context(), records...).FirstErr())
}

// alter adds, widens or renames a column, in turn. Only the rename pauses.
func (s *shop) alter(round int) {
	last := s.table.Columns[len(s.table.Columns)-1].Name
	switch round % 3 {
	case 0:
		s.table = s.table.Add(rig.Column(fmt.Sprint("c", round), debeziumsim.Int32))
		for id := range s.rows {
			s.rows[id] = append(s.rows[id], nil)
		}
	case 1:
		s.table = s.table.Retype(last, debeziumsim.Int64)
	default:
		s.table = s.table.Rename(last, last+"x")
	}
}

func (s *shop) want() []string {
	var names []string
	for _, column := range s.table.Columns {
		names = append(names, column.Name)
	}
	lines := []string{strings.Join(names, "|")}
	for _, id := range slices.Sorted(maps.Keys(s.rows)) {
		lines = append(lines, strings.NewReplacer(" ", "|", "<nil>", "NULL").Replace(strings.Trim(fmt.Sprint(s.rows[id]), "[]")))
	}
	return lines
}

// Each round kills the process a moment after it has logged something, which is
// just after a DDL step and before its rows, or within a stop or a resume.
func TestKillsAtRandomMomentsLoseAndDoubleNothing(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		// A static member takes its own place again, with no wait for its session to end.
		r.Configure("instance_id: only", "tables: {public.history: {write_mode: append}}")
		s := &shop{r: r, random: rand.New(rand.NewPCG(3, 14)), table: rig.Table("current"), rows: map[int]row{}}
		resume := func() {
			for _, stop := range r.Status().Stops {
				command := fmt.Sprintf(`{"v":1,"type":"resume","pipeline":"main","stops":[%q],"rename":{%q:%q}}`,
					stop.ID, stop.Changes[0].Column, stop.Changes[0].RenamedTo)
				require.Equal(t, stop.Changes[0].Column+"x", stop.Changes[0].RenamedTo, stop.Summary)
				r.Send(0, &kgo.Record{Topic: "driftgate.control", Value: []byte(command)})
			}
		}
		for round := range 9 {
			s.alter(round)
			s.write(1500)
			resume()
			logged := strings.Count(r.Log(), "event=")
			kill := startProgram(t, r)
			r.Await("the member to do something", func() bool { return strings.Count(r.Log(), "event=") > logged })
			time.Sleep(time.Duration(s.random.IntN(40)) * time.Millisecond)
			kill()
		}
		for len(r.Settle()) > 0 {
			resume()
		}
		assert.Equal(t, s.want(), r.Rows(`public."current"`))
		assert.Equal(t, []string{fmt.Sprintf("%d|%[1]d", s.records)},
			r.Select("SELECT count(*), count(DISTINCT (_dg_partition, _dg_offset)) FROM public.history"))
	})
}
