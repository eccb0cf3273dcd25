package executor

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources"
)

// Job is the writing of one input, a transaction at a time.
type Job struct {
	table *Table
	input assemble.Input
	// judge decides on a record that blocks the input.
	judge func(decide.Facts, *assemble.Blocker) decide.Decision
	// handler, if set, is shown each transaction before it is committed.
	handler  Handler
	splitter splitter
	backlog  backlog
	search   assemble.Search
	// only returns an input with one of the job's records alone, or with none if it lacks that.
	only func(control.Origin) assemble.Input
	// onDone is the batch's OnDone, or nil.
	onDone func()
	// hasStatements is set once the DDL topics were read.
	hasStatements bool
	// glancedAt is the last record for which the source's catalog was looked at.
	glancedAt control.Origin
}

// BatchJob returns the job of a source's batch. It keeps the batch's Done counts. It does no I/O, and any goroutine may call it.
func (t *Table) BatchJob(batch *sources.Batch, handler Handler) *Job {
	stream := assemble.NewStream(batch.Runs)
	job := &Job{
		table: t, input: stream, handler: handler, splitter: splitter{stream, t.pipeline.MinSplit},
		backlog: newBacklog(batch, stream),
		judge:   func(f decide.Facts, b *assemble.Blocker) decide.Decision { return decide.Record(f, b, batch.Settled) },
		only:    func(record control.Origin) assemble.Input { return assemble.NewStream(pick(batch.Runs, record)) },
	}
	if t.setup.HoldsRows { // with no sink, a record is not done until the router has published what came of it
		job.onDone = batch.OnDone
	}
	return job
}

// SingleJob is BatchJob for one record of a source that has no offsets.
func (t *Table) SingleJob(partition sources.Partition, record sources.Record, handler Handler) *Job {
	return &Job{
		table: t, input: assemble.NewSingle(partition, record), handler: handler,
		judge: func(f decide.Facts, b *assemble.Blocker) decide.Decision { return decide.Record(f, b, true) },
		only:  func(control.Origin) assemble.Input { return assemble.NewSingle(partition, record) },
	}
}

func pick(runs []sources.Run, record control.Origin) []sources.Run {
	for _, run := range runs {
		at := slices.IndexFunc(run.Records, func(r sources.Record) bool { return r.Offset == record.Offset })
		if at >= 0 && run.Partition == (sources.Partition{Topic: record.Topic, Number: record.Partition}) {
			return []sources.Run{{Partition: run.Partition, Records: run.Records[at : at+1]}}
		}
	}
	return nil
}

// Outcome is where a step leaves its job.
type Outcome int

// The outcomes. After the last four the job is over.
const (
	// Prepared has committed no record, and wants another step.
	Prepared Outcome = iota
	// Advanced has committed some, and wants another step.
	Advanced
	// Stopped has stopped the table. It wants another step once that goes on.
	Stopped
	// Finished has written every record.
	Finished
	// Deferred leaves the rest for the source to send again, with what follows.
	Deferred
	// Unsettled is Deferred, and asks the source to list the partitions' ends first.
	Unsettled
	// Abandoned is Deferred with nothing tried, since the records that come next were freed.
	Abandoned
)

// Over reports whether the job wants no more steps.
func (o Outcome) Over() bool { return o >= Finished }

// Step commits the records that may pass, and then deals with the one that may
// not. A *HandlerError leaves the table as sound as no error does.
func (j *Job) Step(ctx context.Context) (Outcome, error) {
	t := j.table
	basis := t.basis()
	basis.Stored = t.store.Reader(ctx)
	if j.only != nil && t.followsStatements() {
		if err := j.readStatements(ctx); err != nil {
			return Prepared, err
		}
		if basis.Barriers = decide.Barriers(t.Facts()); basis.Barriers != nil {
			t.ahead.drop()
		}
	}
	txn := t.ahead.take(j, basis.Progress)
	wasAhead := txn != nil
	if !wasAhead && j.backlog.begun {
		return Abandoned, nil
	} else if !wasAhead {
		txn = t.assembler.Assemble(ctx, basis, j.input, j.search, t.limit(basis, j.splitter.first(basis.Progress)))
	}
	defer txn.Rows.Release()

	err := j.commitAndDecodeAhead(ctx, basis, txn, wasAhead)
	if err != nil {
		t.ahead.waste(txn)
	}
	if refused, ok := errors.AsType[*sinks.DataError](err); ok && (txn.Packed || j.search.Narrow(txn, refused)) {
		return Prepared, nil
	}
	if errors.Is(err, sinks.ErrTooSlow) && t.pace.slowDown(txn.Records) {
		t.pipeline.Publisher.Logger.Info("a transaction was too slow; trying a smaller one", "table", t.setup.Route.ID, "records", txn.Records, "error", err)
		return Prepared, nil
	}
	if err != nil {
		return Prepared, err
	}
	t.pace.succeeded(txn.Records)
	switch txn.End {
	case assemble.Exhausted:
		return Finished, nil
	case assemble.Starved:
		return Deferred, nil
	case assemble.Interrupted:
		return Prepared, txn.Err
	case assemble.Blocked:
		return j.unblock(ctx, txn)
	}
	if next := t.ahead.txn; next != nil && j.splitter.mayWait(next) {
		return Deferred, nil
	}
	return Advanced, nil
}

// readStatements does so once, since all the job's records were in Kafka by then.
func (j *Job) readStatements(ctx context.Context) (err error) {
	if !j.hasStatements {
		err = j.table.readStatements(ctx)
		j.hasStatements = err == nil
	}
	return err
}

// commitAndDecodeAhead commits a transaction and, where that is safe, assembles the next meanwhile.
func (j *Job) commitAndDecodeAhead(ctx context.Context, basis assemble.Basis, txn *assemble.Txn, wasAhead bool) error {
	t := j.table
	var decoding sync.WaitGroup
	committed := make(chan struct{})
	if j.splitter.active() && txn.End == assemble.Full && txn.OnlyRows() && !j.search.Halving() {
		assembleNext := j.next(basis, txn, committed)
		decoding.Go(func() { t.ahead.txn, t.ahead.job = assembleNext(ctx), j })
	}
	done, err := commit(ctx, t, txn, j.handler, wasAhead)
	close(committed)
	decoding.Wait()
	if at, due := t.ReviewDue(); err == nil && txn.End == assemble.Exhausted && due && !at.After(time.Now()) {
		err = t.Review(ctx) // before the table shows as caught up
	}
	if done {
		j.input.Advance(txn)
		if j.backlog.begun {
			j.backlog.source.Commit(offsetsOf(txn.To))
		} else if j.onDone != nil {
			j.onDone()
		}
	}
	return err
}

// limit bounds the records of a transaction that is no pack, where 0 is no bound. A warehouse that
// finds each row by an index gains little from a wide table's large batch, which takes much memory.
func (t *Table) limit(basis assemble.Basis, records int) int {
	if t.pipeline.Paged != nil && basis.Layout != nil {
		records = min(cmp.Or(records, math.MaxInt), basis.Layout.RowsOf(batchValues))
	}
	return t.pace.limit(records)
}

// next returns what assembles the transaction after one, while that is being committed. It may find none.
func (j *Job) next(basis assemble.Basis, txn *assemble.Txn, committed <-chan struct{}) func(context.Context) *assemble.Txn {
	t := j.table
	most := t.limit(basis, j.splitter.following(basis.Progress))
	basis.Progress = txn.To
	if basis.Stored != nil {
		basis.Stored = assemble.Uncommitted
	}
	pack := j.backlog.pack(t, basis, committed)
	return func(ctx context.Context) (next *assemble.Txn) {
		if pack != nil {
			next = pack.run(ctx)
		}
		if next == nil && !j.backlog.begun {
			next = t.assembler.Assemble(ctx, basis, j.input, j.search, most)
		}
		return next
	}
}

// unblock carries out the decision on the record that ended a transaction.
func (j *Job) unblock(ctx context.Context, txn *assemble.Txn) (Outcome, error) {
	t, blocker := j.table, txn.Blocker
	if blocker.Fault != nil {
		j.search = assemble.Search{} // after the stop, the warehouse is asked afresh
	}
	if changed, err := j.glance(ctx, blocker); changed || err != nil {
		return Prepared, err
	}
	d, err := t.decideAndDo(ctx, inquiry{ask: func(f decide.Facts) decide.Decision {
		// Even if nothing was committed, this has the blocker's schema ids, which must outlast a stop.
		f.Progress = txn.To
		return j.judge(f, blocker)
	}})
	switch {
	case err != nil:
		return Prepared, err
	case d.Kind == decide.Stop:
		return Stopped, nil
	case d.Need == decide.NeedSettledBatch:
		return Unsettled, nil
	case d.Need == decide.NeedInspection:
		return Prepared, sinks.ErrStale
	case d.Fate != nil:
		t.assembler.Bind(t.basis(), blocker, *d.Fate)
	}
	if txn.Records > 0 {
		return Advanced, nil
	}
	return Prepared, nil
}
