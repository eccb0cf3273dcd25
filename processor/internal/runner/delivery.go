package runner

import (
	"context"
	"errors"

	"github.com/driftgate/driftgate/processor/internal/executor"
	"github.com/driftgate/driftgate/sources"
)

// ErrGivenBack means that a message was not dealt with, since its context ended or the table was lost. It is to be nacked.
var ErrGivenBack = errors.New("the message was given back")

var errHandlerLeft = errors.New("the handler panicked")

// delivery is a message in the runner's hands.
type delivery struct {
	ctx    context.Context
	cancel context.CancelFunc
	// batch is nil for a single record.
	batch *sources.Batch
	job   *executor.Job
	// over is set once the job needs no more steps, and err is then the handler's, if it failed.
	over bool
	err  error

	// calls are for the message's goroutine to make. It closes left when it makes no more.
	calls    chan func()
	left     chan struct{}
	answered chan struct{}
}

// DeliverBatch returns once a batch is dealt with as far as it can be, and holds it
// for as long as a stop or an outage lasts. It calls the handler on the caller's
// goroutine. The error is ErrGivenBack or the handler's own.
func (r *Runner) DeliverBatch(ctx context.Context, batch *sources.Batch, handler executor.Handler) error {
	d := r.newDelivery(ctx)
	d.batch = batch
	d.job = r.table.BatchJob(batch, d.onCaller(handler))
	return d.send(r.deliveries)
}

// DeliverRecord is DeliverBatch for a record that comes alone, and needs no Acquire.
func (r *Runner) DeliverRecord(ctx context.Context, partition sources.Partition, record sources.Record, handler executor.Handler) error {
	d := r.newDelivery(ctx)
	d.job = r.table.SingleJob(partition, record, d.onCaller(handler))
	return d.send(r.deliveries)
}

func (r *Runner) newDelivery(ctx context.Context) *delivery {
	d := &delivery{calls: make(chan func()), left: make(chan struct{}), answered: make(chan struct{})}
	d.ctx, d.cancel = within(r.life, ctx)
	return d
}

// send is the message's goroutine. Even in a panic, it leaves only once the runner has let go of the batch.
func (d *delivery) send(mailbox chan<- *delivery) error {
	select {
	case mailbox <- d:
	case <-d.ctx.Done():
		d.cancel()
		return ErrGivenBack
	}
	defer func() {
		d.cancel()
		close(d.left)
		<-d.answered
	}()
	for {
		select {
		case call := <-d.calls:
			call()
		case <-d.answered:
			return d.err
		}
	}
}

// onCaller makes a handler run on the message's goroutine, so that its panic reaches the router's middleware.
func (d *delivery) onCaller(handler executor.Handler) executor.Handler {
	return func(ctx context.Context, h *executor.Handover) error {
		result := make(chan error, 1)
		select {
		case d.calls <- func() { result <- handler(ctx, h) }:
		case <-d.left:
		}
		select {
		case err := <-result:
			return err
		case <-d.left:
			return errHandlerLeft
		}
	}
}

func (d *delivery) answer() {
	if !d.over {
		d.err = ErrGivenBack
	}
	close(d.answered)
}
