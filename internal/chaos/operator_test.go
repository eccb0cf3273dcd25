//go:build stack

package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/retry"
)

const controlTopic = "driftgate.control"

// entry is what the campaign needs of a control message.
type entry struct {
	V        int               `json:"v"`
	Type     string            `json:"type"`
	Pipeline string            `json:"pipeline"`
	ID       string            `json:"id,omitempty"`
	Table    string            `json:"table,omitempty"`
	Reason   string            `json:"reason,omitempty"`
	Summary  string            `json:"summary,omitempty"`
	Changes  []entryChange     `json:"changes,omitempty"`
	Stop     string            `json:"stop,omitempty"`
	Outcome  string            `json:"outcome,omitempty"`
	Stops    []string          `json:"stops,omitempty"`
	Drop     []string          `json:"drop,omitempty"`
	Rename   map[string]string `json:"rename,omitempty"`
}

type entryChange struct{ Kind, Column string }

// pause is a stop's life, as the raw control log tells it.
type pause struct {
	stop            entry
	resumed, lifted bool
}

// is reports whether the pause is for this drift.
func (p pause) is(d drift) bool {
	return p.stop.Reason == "SCHEMA_DRIFT" && p.stop.Table == d.table && slices.Contains(p.stop.Changes, entryChange{"column_dropped", d.column})
}

// operator follows the control topic and resumes each pause once, as a person with kcat would.
type operator struct {
	site *site

	mu     sync.Mutex
	pauses []pause
	next   int64
}

func (o *operator) snapshot() (pauses []pause, next int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.pauses), o.next
}

func (o *operator) unresolved(drifts []drift, table string) (count int) {
	pauses, _ := o.snapshot()
	for _, d := range drifts {
		if d.table == table && !slices.ContainsFunc(pauses, func(p pause) bool { return p.lifted && p.is(d) }) {
			count++
		}
	}
	return count
}

func (o *operator) follow(ctx context.Context, client *kgo.Client) {
	for ctx.Err() == nil {
		client.PollFetches(ctx).EachRecord(func(record *kgo.Record) {
			var e entry
			if err := json.Unmarshal(record.Value, &e); err != nil {
				o.site.fail("control message %d is not JSON: %v", record.Offset, err)
			}
			o.read(ctx, e, record.Offset)
		})
	}
}

func (o *operator) read(ctx context.Context, e entry, offset int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.next = offset + 1
	find := func(id string) int { return slices.IndexFunc(o.pauses, func(p pause) bool { return p.stop.ID == id }) }
	switch {
	case e.Type == "stop" && find(e.ID) < 0:
		o.pauses = append(o.pauses, pause{stop: e})
		o.site.background.Go(func() { o.resume(ctx, pause{stop: e}) })
	case e.Type == "resume":
		o.pauses[find(e.Stops[0])].resumed = true
	case e.Type == "answer" && find(e.Stop) >= 0:
		p := &o.pauses[find(e.Stop)]
		if !p.resumed || e.Outcome != "done" && !p.lifted {
			o.site.fail("control message %d answers %q with %s (resumed: %t): %s", offset, p.stop.Summary, e.Outcome, p.resumed, e.Summary)
		}
		p.lifted = p.lifted || e.Outcome == "done"
	}
}

// resume gives a record the time to slip past the drift, sees that none has, and resolves it.
func (o *operator) resume(ctx context.Context, p pause) {
	drifts := o.site.source.blocking()
	at := slices.IndexFunc(drifts, p.is)
	if at < 0 {
		o.site.fail("a stop that the source did not cause: %s: %s", p.stop.Reason, p.stop.Summary)
		return
	}
	d := drifts[at]
	retry.Sleep(ctx, time.Duration(d.version%4)*100*time.Millisecond)
	var passed int
	until(ctx, patience, func() bool {
		return o.site.sql(ctx, func(conn *pgx.Conn) error {
			return conn.QueryRow(ctx, "SELECT count(*) FROM "+d.table+" WHERE version >= $1", d.version).Scan(&passed)
		}) == nil
	})
	if passed > 0 {
		o.site.fail("%d rows of %s passed the blocked drift of column %s", passed, d.table, d.column)
	}
	command := entry{V: 1, Type: "resume", Pipeline: pipeline, ID: fmt.Sprint("resume-", p.stop.ID), Stops: []string{p.stop.ID}, Drop: []string{d.column}}
	if d.renamed != "" {
		command.Drop, command.Rename = nil, map[string]string{d.column: d.renamed}
	}
	value, err := json.Marshal(command)
	if err == nil {
		err = o.site.client.ProduceSync(ctx, &kgo.Record{Topic: controlTopic, Value: value}).FirstErr()
	}
	if err != nil {
		o.site.fail("resume %s: %v", d.table, err)
	}
}
