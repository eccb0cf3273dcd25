package executor

import (
	"context"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/report"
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
	t.ahead.drop()
	if pending := t.store.Snapshot().State.Pending; pending != nil && pending.ReusedID != "" {
		t.decoder.ForgetSchemas() // the registry may have been restored
	}
	ask := func(f decide.Facts) decide.Decision { return decide.Command(f, task) }
	d, err := t.decideAndDo(ctx, inquiry{ask: ask, evidence: decide.Evidence{Drained: drained}, held: held})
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
		case d.Need == decide.NeedOldestUnread:
			q.evidence.OldestUnread, err = oldestUnread(ctx, facts)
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

func oldestUnread(ctx context.Context, f decide.Facts) (map[control.Origin]time.Time, error) {
	times := map[control.Origin]time.Time{}
	for _, log := range f.Logs {
		record, suspect := f.SuspectRecord(log)
		if !suspect {
			continue
		}
		at, err := log.TimeAt(ctx, record.Offset)
		if err != nil {
			return nil, report.Blame(report.Broker, err)
		}
		times[record] = at
	}
	return times, nil
}
