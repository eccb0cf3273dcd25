//go:build stack

package chaos

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/retry"
)

const controlTopic = "driftgate.control"

// entry is what the campaign needs of a control message.
type entry struct {
	V            int               `json:"v"`
	Type         string            `json:"type"`
	Pipeline     string            `json:"pipeline"`
	ID           string            `json:"id,omitempty"`
	Table        string            `json:"table,omitempty"`
	Reason       string            `json:"reason,omitempty"`
	Summary      string            `json:"summary,omitempty"`
	Changes      []entryChange     `json:"changes,omitempty"`
	Command      int64             `json:"command,omitempty"`
	Stop         string            `json:"stop,omitempty"`
	Outcome      string            `json:"outcome,omitempty"`
	Stops        []string          `json:"stops,omitempty"`
	Drop         []string          `json:"drop,omitempty"`
	Keep         []string          `json:"keep,omitempty"`
	Rename       map[string]string `json:"rename,omitempty"`
	Restart      bool              `json:"restart,omitempty"`
	FromSnapshot bool              `json:"from_snapshot,omitempty"`
}

type entryChange struct{ Kind, Column string }

// pause is a stop's life, as the raw control log tells it.
type pause struct {
	stop entry
	// liftedBy is the type of the command that ended it, once one has.
	liftedBy string
}

// is reports whether the pause is for this drift.
func (p pause) is(d drift) bool {
	return p.stop.Reason == "SCHEMA_DRIFT" && p.stop.Table == d.table && slices.Contains(p.stop.Changes, entryChange{"column_dropped", d.column})
}

func (p pause) isCut() bool { return p.stop.Reason == "STATE_LOST" && p.stop.Table == cutTable }

// operator follows the control topic and resumes each pause once, as a person with kcat would.
type operator struct {
	site *site
	// rivals takes a wish that the next drift be resumed twice.
	rivals chan struct{}
	// cuts counts those of the log, each of which may make one stop.
	cuts atomic.Int64

	mu     sync.Mutex
	pauses []pause
	// commands has the type of each by its offset, and answers the first answer.
	commands map[int64]string
	answers  map[int64]entry
	next     int64
}

func newOperator(s *site) *operator {
	return &operator{site: s, rivals: make(chan struct{}), commands: map[int64]string{}, answers: map[int64]entry{}}
}

func (o *operator) snapshot() (pauses []pause, next int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.pauses), o.next
}

func (o *operator) pausesWhere(holds func(pause) bool) []pause {
	pauses, _ := o.snapshot()
	return slices.DeleteFunc(pauses, func(p pause) bool { return !holds(p) })
}

func (o *operator) unresolved(drifts []drift, table string) (count int) {
	lifted := o.pausesWhere(func(p pause) bool { return p.liftedBy != "" })
	for _, d := range drifts {
		if d.table == table && !slices.ContainsFunc(lifted, func(p pause) bool { return p.is(d) }) {
			count++
		}
	}
	return count
}

func (o *operator) resumedCuts() int64 {
	return int64(len(o.pausesWhere(func(p pause) bool { return p.isCut() && p.liftedBy != "" })))
}

func (o *operator) follow(ctx context.Context, client *kgo.Client) {
	for ctx.Err() == nil {
		client.PollFetches(ctx).EachRecord(func(record *kgo.Record) {
			var e entry
			if err := json.Unmarshal(record.Value, &e); err != nil {
				o.site.fail("control message %d is not JSON: %v", record.Offset, err)
			}
			o.read(e, record.Offset)
		})
	}
}

func (o *operator) read(e entry, offset int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.next = offset + 1
	find := func(id string) int { return slices.IndexFunc(o.pauses, func(p pause) bool { return p.stop.ID == id }) }
	switch e.Type {
	case "stop":
		if find(e.ID) < 0 {
			o.pauses = append(o.pauses, pause{stop: e})
			o.site.background.Go(func() { o.resume(pause{stop: e}) })
		}
	case "resume", "rebuild", "replay":
		o.commands[offset] = e.Type
	case "answer":
		if _, answered := o.answers[e.Command]; !answered {
			o.answers[e.Command] = e
		}
		if at := find(e.Stop); at >= 0 && e.Outcome == "done" && o.pauses[at].liftedBy == "" {
			o.pauses[at].liftedBy = o.commands[e.Command]
		}
	}
}

// send logs some commands at once, and returns their answers.
func (o *operator) send(commands ...entry) []entry {
	s := o.site
	var records []*kgo.Record
	for _, command := range commands {
		command.V = 1
		command.Pipeline = pipeline
		if command.ID == "" {
			command.ID = rand.Text()
		}
		value, _ := json.Marshal(command) // strings always encode
		records = append(records, &kgo.Record{Topic: controlTopic, Value: value})
	}
	if err := s.client.ProduceSync(s.ctx, records...).FirstErr(); err != nil {
		s.fail("send %+v: %v", commands, err)
	}
	answers := make([]entry, len(commands))
	for i, record := range records {
		answered := until(s.ctx, patience, func() (found bool) {
			o.mu.Lock()
			defer o.mu.Unlock()
			answers[i], found = o.answers[record.Offset]
			return found
		})
		if !answered {
			s.fail("stuck: command %d got no answer: %s", record.Offset, record.Value)
		}
	}
	return answers
}

func (o *operator) command(command entry) entry { return o.send(command)[0] }

// resume resolves a stop that the campaign has caused.
func (o *operator) resume(p pause) {
	drifts := o.site.source.blocking()
	commands := []entry{{Type: "resume", Stops: []string{p.stop.ID}}}
	switch at := slices.IndexFunc(drifts, p.is); {
	case at >= 0:
		o.seeNothingPassed(drifts[at])
		commands = o.answersTo(drifts[at], commands[0])
	case p.isCut() && int64(len(o.pausesWhere(pause.isCut))) <= o.cuts.Load():
		commands[0].Restart = true
	default:
		o.site.fail("a stop that the campaign did not cause: %s: %s", p.stop.Reason, p.stop.Summary)
		return
	}
	answers := o.send(commands...)
	if len(o.pausesWhere(func(other pause) bool { return other.stop.ID == p.stop.ID && other.liftedBy == "rebuild" })) > 0 {
		return
	}
	for i, answer := range answers {
		if want := []string{"done", "refused"}[i]; answer.Outcome != want {
			o.site.fail("command %d, for %q, was %s and not %s: %s", answer.Command, p.stop.Summary, answer.Outcome, want, answer.Summary)
		}
	}
}

// answersTo returns the right resume of a drift, and after it a rival one if that is wished for.
func (o *operator) answersTo(d drift, resume entry) []entry {
	right, rival := resume, resume
	rival.Keep = []string{d.column}
	if d.renamed == "" {
		right.Drop = []string{d.column}
	} else {
		right.Rename = map[string]string{d.column: d.renamed}
	}
	select {
	case <-o.rivals:
		return []entry{right, rival}
	default:
		return []entry{right}
	}
}

// seeNothingPassed gives a record the time to slip past a drift, and sees that none has.
func (o *operator) seeNothingPassed(d drift) {
	s := o.site
	retry.Sleep(s.ctx, time.Duration(d.version%4)*100*time.Millisecond)
	var passed int
	until(s.ctx, patience, func() bool {
		return s.sql(s.ctx, func(conn *pgx.Conn) error {
			return conn.QueryRow(s.ctx, "SELECT count(*) FROM "+d.table+" WHERE version >= $1", d.version).Scan(&passed)
		}) == nil
	})
	// A rebuild ends a stop too.
	if passed > 0 && !until(s.ctx, chance, func() bool { return o.keptByRebuild(d) }) {
		s.fail("%d rows of %s passed the blocked drift of column %s", passed, d.table, d.column)
	}
}

// keptByRebuild reports whether a rebuild has ended a stop of a drift, which keeps the dropped column.
func (o *operator) keptByRebuild(d drift) bool {
	return len(o.pausesWhere(func(p pause) bool { return p.is(d) && p.liftedBy == "rebuild" })) > 0
}
