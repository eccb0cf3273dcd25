package executor

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/report"
	"github.com/driftgate/driftgate/processor/internal/store"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources"
)

// inquiry is a question for package decide, with the evidence that is gathered for it.
type inquiry struct {
	ask      func(decide.Facts) decide.Decision
	evidence decide.Evidence
	// held is the job that a stop is holding, if the source has delivered it.
	held *Job
}

// Perform does one task of the table. held is the job that waits at the table's stop, or
// nil, and drained says that a NeedDrain was just met. Unless the result is 0, the
// task is still open, and needs what only the table's runner can bring about.
func (t *Table) Perform(ctx context.Context, task control.Task, held *Job, drained bool) (decide.Need, error) {
	if pending := t.store.Snapshot().State.Pending; pending != nil && pending.ReusedID != "" {
		t.decoder.ForgetSchemas() // the registry may have been restored
	}
	ask := func(f decide.Facts) decide.Decision { return decide.Command(f, task) }
	evidence := decide.Evidence{Drained: drained, FreshLogs: t.logsFollow != nil && *t.logsFollow >= task.Command.Offset}
	d, err := t.decideAndDo(ctx, inquiry{ask: ask, evidence: evidence, held: held})
	if d.Need == decide.NeedFreshLogs {
		t.logsWantedBy = new(task.Command.Offset)
	}
	return d.Need, err
}

func (t *Table) decideAndDo(ctx context.Context, q inquiry) (decide.Decision, error) {
	d, err := t.decide(ctx, q)
	if err != nil {
		return d, err
	}
	return t.do(ctx, d)
}

// decide asks until there is a decision, or a need that no I/O of the table's own can meet.
func (t *Table) decide(ctx context.Context, q inquiry) (d decide.Decision, err error) {
	for err == nil {
		facts := t.Facts()
		facts.Evidence = q.evidence
		d = q.ask(facts)
		switch {
		case d.Need == decide.NeedTables:
			q.evidence.Tables, err = t.store.Describe(ctx, d.Names)
		case d.Need == decide.NeedCounts:
			q.evidence.Counts, err = countRows(ctx, t.store, d.Counted, d.CountUpTo)
		case d.Need == decide.NeedRows:
			q.evidence.HasRows, err = t.store.HasRows(ctx, d.Selections)
		case d.Need == decide.NeedPeers:
			q.evidence.Peers, err = peers(ctx, t.store)
		case d.Need == decide.NeedStatements:
			q.evidence.Statements = true
			err = t.readStatementsOf(ctx, d.Server)
		case d.Need == decide.NeedPatience:
			err = &Waiting{t.setup.Route.Table + ": " + d.Why}
		case d.Need == decide.NeedLogs:
			q.evidence.Logs, err = askBroker(ctx, facts)
		case d.Need == decide.NeedReplay:
			q.evidence.Replay, err = replay(ctx, t)
		case d.Need == decide.NeedTrial && q.held != nil:
			q.evidence.Trial, err = try(ctx, t, q.held.only(facts.State.Pending.Record))
		default:
			return d, nil
		}
	}
	return d, err
}

func countRows(ctx context.Context, t *store.Table, names []sinks.Name, most int64) (counts map[sinks.Name]int64, err error) {
	counts = map[sinks.Name]int64{}
	for _, name := range names {
		if counts[name], err = t.CountRows(ctx, name, most); err != nil {
			return nil, err
		}
	}
	return counts, nil
}

func peers(ctx context.Context, t *store.Table) (map[string]decide.Peer, error) {
	stored, err := t.Peers(ctx)
	found := map[string]decide.Peer{}
	for id, s := range stored {
		found[id] = decide.Peer{State: s.State, Progress: s.Progress}
	}
	return found, err
}

// spans finds when each rival topic's records begin and end.
func spans(ctx context.Context, f decide.Facts) (map[string]decide.Span, error) {
	found, rivals := map[string]decide.Span{}, f.Rivals()
	for _, log := range f.Logs {
		if log.Start == log.End || log.TimeAt == nil || !slices.Contains(rivals, log.Partition.Topic) {
			continue
		}
		first, firstErr := log.TimeAt(ctx, log.Start)
		last, lastErr := log.TimeAt(ctx, max(log.End-1, log.Start))
		if err := errors.Join(firstErr, lastErr); err != nil {
			return nil, report.Blame(report.Broker, err)
		}
		span := found[log.Partition.Topic]
		if span.First.IsZero() || !first.IsZero() && first.Before(span.First) {
			span.First = first
		}
		span.Last = slices.MaxFunc([]time.Time{span.Last, first, last}, time.Time.Compare)
		found[log.Partition.Topic] = span
	}
	return found, nil
}

func askBroker(ctx context.Context, f decide.Facts) (*decide.LogEvidence, error) {
	e := &decide.LogEvidence{Timestamps: map[control.Origin]time.Time{}, EpochEnds: map[sources.Partition]int64{}}
	for _, log := range f.Logs {
		var timeErr, endErr error
		if record, suspect := f.SuspectRecord(log); suspect {
			e.Timestamps[record], timeErr = log.TimeAt(ctx, record.Offset)
		}
		cursor := f.Progress.Peek(log.Partition.Topic).Cursors[log.Partition.Number]
		if cursor != nil && cursor.LeaderEpoch != nil && log.EpochEnd != nil {
			e.EpochEnds[log.Partition], endErr = log.EpochEnd(ctx, *cursor.LeaderEpoch)
		}
		if err := errors.Join(timeErr, endErr); err != nil {
			return nil, report.Blame(report.Broker, err)
		}
	}
	var err error
	e.Spans, err = spans(ctx, f)
	return e, err
}
