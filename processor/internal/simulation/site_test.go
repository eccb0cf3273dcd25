package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/driftgate/driftgate/internal/testenv/memsink"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

const pipeline = "main"

// site is one run: the source, the broker, the warehouse, the members and an operator.
type site struct {
	*story
	random *rand.Rand
	faults *faults
	policy policy.Policy

	model       *model
	broker      *broker
	controlLog  *controlLog
	deadLetters *deadLetters
	sink        *memsink.Sink
	backup      *memsink.Backup
	// warehouse is the sink as members get it.
	warehouse sinks.Sink

	// operator is the operator's own view of the control topic.
	operator *control.Follower
	// processes has every member so far. The last has the table.
	processes []*process
	stopping  sync.WaitGroup
}

func newSite(ctx context.Context, c *connector, seed uint64, story *story) *site {
	s := &site{story: story, random: rand.New(rand.NewPCG(seed, 0)), broker: newBroker(), sink: memsink.New()}
	s.faults = &faults{story: story, seed: seed, dice: map[string]*rand.Rand{}}
	s.controlLog = &controlLog{faults: s.faults}
	s.deadLetters = &deadLetters{faults: s.faults}
	s.operator = control.Follow(ctx, s.controlLog, nil)
	s.sink.Intercept(func(call memsink.Call) memsink.Fault { return s.faults.strike(string(call)) })
	s.backup = s.sink.Backup()
	s.warehouse = s.sink
	s.model = &model{story: story, random: s.random, connector: c, broker: s.broker, rows: map[int]row{}, possible: allMigrations}
	s.policy.WriteMode = pick(s.random, policy.Upsert, policy.Upsert, policy.SoftDelete, policy.Append)
	s.policy.OnBadRecord = pick(s.random, policy.Pause, policy.Reject)
	s.policy.Rules = policy.Rules{schemas.TableTruncated: pick(s.random, policy.Apply, policy.Apply, policy.Pause)}
	if s.random.IntN(3) > 0 { // A dead letter from before a change of key is never replayed, so a run has one or the other.
		s.model.possible &^= rekey
	}
	s.tell("%+v", s.policy.Settings)
	return s
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// open writes the table's first row, and starts a member.
func (s *site) open() {
	s.model.upsert(0)
	s.takeOver()
}

func (s *site) owner() *process { return s.processes[len(s.processes)-1] }

func (s *site) takeOver() {
	s.processes = append(s.processes, s.start(fmt.Sprint("member-", len(s.processes))))
}

func (s *site) close() {
	for _, p := range s.processes {
		p.stop()
	}
	s.stopping.Wait()
}

// act makes one thing happen, and lets a moment pass.
func (s *site) act() {
	switch n := s.random.IntN(100); {
	case n < 45:
		for range pick(s.random, 1, 1, 3, 12) {
			s.model.change()
		}
	case n < 65:
		s.resolveStops()
	case n < 69:
		s.send(control.Message{Type: control.Pause})
	case n < 74:
		s.send(control.Message{Type: control.Replay})
	case n < 78:
		s.send(control.Message{Type: control.Rebuild, Table: tableName})
	case n < 83:
		s.note("the member is stopped")
		s.stopping.Go(s.owner().stop)
		s.takeOver()
	case n < 87:
		s.note("the member is deposed, and does not know")
		s.owner().deposed.Store(true)
		s.takeOver()
	case n < 92:
		s.constrain()
	case n < 97:
		s.backup = s.sink.Backup()
	default:
		s.note("the warehouse is restored")
		s.sink.Restore(s.backup)
	}
	time.Sleep(time.Duration(s.random.Int64N(int64(pick(s.random, 5*time.Millisecond, 50*time.Millisecond, time.Second)))))
}

// constrain makes the warehouse refuse some versions of rows.
func (s *site) constrain() {
	if s.model.possible&rekey != 0 {
		return
	}
	every := 2 + s.random.IntN(6)
	s.tell("the warehouse refuses every version that %d divides", every)
	s.sink.Refuse(func(r row) *sinks.DataError {
		if version, err := strconv.Atoi(r["version"]); err == nil && version%every == 0 {
			s.note("a row is refused")
			return &sinks.DataError{Column: "version", Reason: "a check fails"}
		}
		return nil
	})
}

// send writes a command, past the faults.
func (s *site) send(command control.Message) {
	command.V = control.Version
	command.Pipeline = pipeline
	data, _ := json.Marshal(command)
	s.tell("operator: %s", data)
	_ = s.controlLog.MemoryLog.Append(context.Background(), data)
	_ = s.operator.Sync(context.Background())
}

// view returns a copy of what the control topic says.
func (s *site) view() (stops []control.Message, tasks []control.Task, health control.Health) {
	_ = s.operator.Sync(context.Background())
	s.operator.View(func(state *control.State) {
		p := state.Pipeline(pipeline)
		stops = slices.Clone(p.Stops)
		tasks = slices.Clone(p.Tasks)
		if logged := p.Tables[tableName].Health; logged != nil {
			health = *logged
		}
	})
	return stops, tasks, health
}

// resolveStops answers each stop as one who knows what happened at the source.
func (s *site) resolveStops() {
	stops, tasks, _ := s.view()
	for _, stop := range stops {
		if slices.ContainsFunc(tasks, func(task control.Task) bool { return task.Stop.ID == stop.ID }) {
			continue
		}
		r := control.Resolution{Restart: stop.Reason == control.ReasonStateLost}
		r.Reject = stop.Reason == control.ReasonBadRecord && s.random.IntN(2) == 0
		for _, c := range stop.Changes {
			switch {
			case c.Kind == schemas.TableTruncated:
				r.Truncate = true
			case c.Kind == schemas.KeyChanged:
				r.Rekey = true
			case c.Kind == schemas.ColumnDropped && c.Column == "city":
				r.Rename = map[string]string{"city": "town"}
			case c.Kind == schemas.ColumnDropped:
				r.Drop = append(r.Drop, c.Column)
			}
		}
		s.send(control.Message{Type: control.Resume, Stops: []string{stop.ID}, Resolution: r})
	}
}

// settle ends the faults, and does what an operator would until the table is green. It reports false if that never comes.
func (s *site) settle() bool {
	s.tell("settling")
	s.faults.setPercent(0)
	s.sink.Refuse(nil)
	quiet := 0
	pause := 500 * time.Millisecond
	for deadline := time.Now().Add(5 * time.Minute); quiet < 2 && time.Now().Before(deadline); {
		time.Sleep(pause)
		stops, tasks, health := s.view()
		ends, _ := s.broker.listEnds()
		reached := s.owner().reached.Load()
		quiet++
		switch {
		case len(stops) > 0:
			s.resolveStops()
		case len(tasks) > 0 || reached == nil || *reached != ends || health.Rebuilding || len(s.owner().member.Outages().Present()) > 0:
		case health.DeadLetters > 0:
			s.send(control.Message{Type: control.Replay})
		case len(health.Incomplete) == 0:
			pause = 15 * time.Second // An idle table takes a while to notice a restore.
			continue
		}
		quiet = 0
		pause = 500 * time.Millisecond
	}
	_, _, health := s.view()
	s.tell("incomplete: %q", health.Incomplete)
	return quiet == 2
}

// compared returns what the destination must hold, and what it does.
func (s *site) compared() (want, got []string) {
	stored := s.sink.Rows(sinks.Name{Schema: "public", Table: "t"})
	if s.policy.WriteMode == policy.Append {
		for _, r := range stored {
			got = append(got, r["_dg_partition"]+"@"+r["_dg_offset"])
		}
		return slices.Sorted(slices.Values(s.model.events)), slices.Sorted(slices.Values(got))
	}
	for _, r := range s.model.table() {
		want = append(want, fmt.Sprint(r))
	}
	for _, r := range stored {
		if r[sinks.DeletedColumn] != "true" {
			// A rebuild keeps a column that the source has dropped.
			maps.DeleteFunc(r, func(column, _ string) bool { return s.model.writer().Table.Index(column) < 0 })
			got = append(got, fmt.Sprint(r))
		}
	}
	return slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))
}
