package simulation

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/executor"
	"github.com/driftgate/driftgate/processor/internal/member"
	"github.com/driftgate/driftgate/processor/internal/report"
	"github.com/driftgate/driftgate/processor/internal/sidetopics"
	"github.com/driftgate/driftgate/processor/internal/store"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources"
)

// process is a member, and a source that feeds it as package sources prescribes.
type process struct {
	*site
	member *member.Member
	random *rand.Rand
	cancel context.CancelFunc
	ended  chan struct{}

	// deposed is set once the group has given the table to another. The process finds that out only when its grant is void.
	deposed atomic.Bool
	// reached is the offsets up to which it has nothing left to do, or nil.
	reached atomic.Pointer[[partitions]int64]
}

func (s *site) start(name string) *process {
	ctx, cancel := context.WithCancel(context.Background())
	p := &process{site: s, random: rand.New(rand.NewPCG(s.random.Uint64(), 0)), cancel: cancel, ended: make(chan struct{})}
	following, stopFollowing := context.WithCancel(context.Background())
	p.member = member.New(&executor.Pipeline{
		Name: pipeline, Group: pipeline, Member: name, Policy: s.policy,
		Registry: s.model.connector.registry, Warehouse: store.InSink(s.warehouse), DeadLetters: s.deadLetters, MinSplit: 4, Paged: paged{},
		SideTopics: sidetopics.New(sidetopics.Config{}),
		Publisher:  report.Publisher{Control: control.Follow(following, s.controlLog, nil), Logger: slog.New(memberLog{s.story, name})},
		OnCommit: func(c executor.Commit) {
			if c.DecodedAhead {
				s.note("a commit was decoded ahead")
			}
			if c.Packed {
				s.note("a commit was packed")
			}
		},
	}, nil, nil)
	go func() {
		defer close(p.ended)
		defer stopFollowing()
		defer p.member.Close()
		for retry.Sleep(ctx, 20*time.Millisecond) && !p.deposed.Load() {
			p.session(ctx)
		}
	}()
	return p
}

func (p *process) stop() {
	p.cancel()
	<-p.ended
}

// session lasts from an Acquire until its offsets no longer hold.
func (p *process) session(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer p.reached.Store(nil)
	known, _ := p.broker.listEnds()
	grant, err := p.member.Acquire(ctx, tableName, p.broker.logs())
	if err != nil {
		return
	}
	go func() {
		select {
		case <-grant.Void:
			cancel()
		case <-ctx.Done():
		}
	}()
	p.tell("reading from %v", grant.Offsets)
	next, settled := [partitions]int64(grant.Offsets), false
	for ctx.Err() == nil {
		ends, grown := p.broker.listEnds()
		if next == ends {
			p.reached.Store(&ends)
			select {
			case <-grown:
			case <-ctx.Done():
			}
			p.reached.Store(nil)
			continue
		}
		batch, rest := &sources.Batch{Table: tableName, Settled: settled, Runs: p.fetch(next, &known)}, &backlog{process: p, known: &known}
		if p.random.IntN(3) > 0 {
			batch.Backlog = rest
		}
		before := next
		acked := p.member.DeliverBatch(ctx, batch, p.handle) == nil
		for _, run := range batch.Runs {
			if acked && run.Done == len(run.Records) {
				next[run.Partition.Number] = run.Next
			} else if run.Done > 0 {
				next[run.Partition.Number] = run.Records[run.Done-1].Offset + 1
			}
		}
		if rest.committed != nil {
			next = *rest.committed
		}
		p.broker.commit(next)
		settled = batch.Unsettled || settled && next == before
		if batch.Unsettled {
			known, _ = p.broker.listEnds()
		}
		retry.Sleep(ctx, time.Millisecond)
	}
}

func (p *process) fetch(next [partitions]int64, known *[partitions]int64) (runs []sources.Run) {
	ends, _ := p.broker.listEnds()
	for i := range partitions {
		if known[i] < next[i] || p.random.IntN(4) > 0 { // A source learns of each partition's end in its own time.
			known[i] = ends[i]
		}
		if next[i] < known[i] {
			runs = append(runs, p.broker.fetch(i, next[i], known[i], 1+p.random.IntN(6)))
		}
	}
	return runs
}

type paged struct{}

func (paged) Paged(*sinks.Table, []sinks.Column) bool { return true }

// backlog is the sources.Backlog of one batch.
type backlog struct {
	*process
	known, committed *[partitions]int64
}

func offsets(of sources.Offsets) (all [partitions]int64) {
	for i := range all {
		all[i] = of(sources.Partition{Topic: topic, Number: int32(i)})
	}
	return all
}

func (b *backlog) Read(_ context.Context, from sources.Offsets) []sources.Run {
	if b.random.IntN(10) == 0 {
		return nil
	}
	return b.fetch(offsets(from), b.known)
}

func (b *backlog) Commit(upTo sources.Offsets) { b.committed = new(offsets(upTo)) }

// handle is Gate.Write behind a middleware that can fail.
func (p *process) handle(ctx context.Context, h *executor.Handover) error {
	return p.faults.around("handler", func() error { return h.Commit(ctx) })
}
