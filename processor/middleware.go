package processor

import (
	"context"
	"errors"
	"iter"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/executor"
	"github.com/driftgate/driftgate/processor/internal/runner"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources"
)

// Middleware is the gate as Watermill middleware. Its first use also starts the
// work of obeying the control topic, which lasts until Close.
//
// The handler is called for the records that may pass: once for a single
// record, and once or more for a batch. A stop or an outage is no error. The
// gate holds the message until it can go on, or nacks it when its context ends.
// Only the handler's own errors are returned.
func (g *Gate) Middleware(next message.HandlerFunc) message.HandlerFunc {
	g.member.Start()
	return func(msg *message.Message) (produced []*message.Message, err error) {
		err = g.deliver(msg, func(ctx context.Context, h *executor.Handover) error {
			defer msg.SetContext(msg.Context())
			msg.SetContext(context.WithValue(ctx, passingKey{}, passing{g, h}))
			more, err := next(msg)
			if err == nil {
				produced = append(produced, more...)
			}
			return err
		})
		switch {
		case errors.Is(err, runner.ErrGivenBack):
			msg.Nack() // An error here could make a poison queue swallow the message.
		case err != nil:
			return nil, err
		}
		return produced, nil
	}
}

func (g *Gate) deliver(msg *message.Message, handler executor.Handler) error {
	if batch := sources.BatchFrom(msg.Context()); batch != nil {
		return g.member.DeliverBatch(msg.Context(), batch, handler)
	}
	partition, record := g.cfg.Record(msg)
	return g.member.DeliverRecord(msg.Context(), partition, record, handler)
}

type passingKey struct{}

// passing is what a message carries while it is with the handler.
type passing struct {
	gate *Gate
	*executor.Handover
}

func passingIn(msg *message.Message) (passing, bool) {
	p, ok := msg.Context().Value(passingKey{}).(passing)
	return p, ok
}

// Change is one row's change, as a handler behind the gate gets it.
type Change struct {
	// Table is the source table, and Array is set for an element of one of its normalized arrays.
	Table, Array string
	Op           schemas.Op
	// Columns are the accepted ones, the key first. Values last until the handler returns.
	Columns []sinks.Column
	Values  []schemas.Value
}

// Changes yields the changes that a message carries to a handler behind the
// gate, in the source's order. With no Sink there is one for each record. With
// one, the records of a key are folded as the write mode folds them.
func Changes(msg *message.Message) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		p, ok := passingIn(msg)
		if !ok {
			return
		}
		going := true
		p.Rows.Visit(func(child string, op schemas.Op, columns []sinks.Column, values []schemas.Value) bool {
			going = yield(Change{Table: p.Table, Array: child, Op: op, Columns: columns, Values: values})
			return going
		})
		if going && p.Truncates {
			yield(Change{Table: p.Table, Op: schemas.OpTruncate})
		}
	}
}

// Verdict returns the report of the change that the table went through just
// before this message's records, if it did in this process.
func Verdict(msg *message.Message) (control.Message, bool) {
	if p, ok := passingIn(msg); ok && p.Verdict != nil {
		return *p.Verdict, true
	}
	return control.Message{}, false
}

// Write is the handler that commits a message's changes to the Sink, with their
// offsets. After any other handler has succeeded, the gate does that itself.
func (g *Gate) Write(msg *message.Message) error {
	p, ok := passingIn(msg)
	if !ok || p.gate != g {
		return errors.New("processor: Gate.Write got a message that has not been through Gate.Middleware")
	}
	return p.Commit(msg.Context())
}
