package sidetopics

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/driftgate/driftgate/internal/framing"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources"
)

// feed follows one side topic, and hands each record's document to a function.
type feed struct {
	topic string
	take  func(document *schemas.Event, record sources.Record)

	// reading is held for each catchUp, and guards the rest.
	reading  sync.Mutex
	next     map[int32]int64
	registry *registry.Reader
	plans    map[*schemas.Schema]*schemas.Plan
	// began is when the last read did that succeeded.
	began time.Time

	// unreadable is set if the last read found no topic, or none that it may read.
	unreadable atomic.Bool
}

func newFeed(topic string, client *registry.Client, take func(*schemas.Event, sources.Record)) *feed {
	return &feed{topic: topic, take: take, next: map[int32]int64{}, registry: client.Reader(), plans: map[*schemas.Schema]*schemas.Plan{}}
}

// catchUp reads what the topic had at a time, unless another call has.
func (f *feed) catchUp(ctx context.Context, reader sources.Reader, at time.Time) error {
	f.reading.Lock()
	defer f.reading.Unlock()
	if f.began.After(at) {
		return nil
	}
	began := time.Now()
	err := reader.Read(ctx, f.topic, f.next, func(record sources.Record) error {
		document, err := f.decode(ctx, &record)
		if _, down := errors.AsType[*registry.OutageError](err); down || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		// A record that does not decode is someone else's.
		if err == nil && document != nil && document.Document != nil {
			f.take(document, record)
		}
		return nil
	})
	f.unreadable.Store(errors.Is(err, sources.ErrUnreadable))
	if err == nil {
		f.began = began
	}
	return err
}

func (f *feed) decode(ctx context.Context, record *sources.Record) (*schemas.Event, error) {
	f.registry.SetTopic(f.topic)
	_, value, err := framing.Split(ctx, f.registry, record, framing.HasIDs(record.Headers))
	if err != nil || value.Schema == nil {
		return nil, err
	}
	plan := f.plans[value.Schema]
	if plan == nil {
		if plan, err = schemas.Compile(nil, value.Schema, schemas.Options{}); err != nil {
			return nil, err
		}
		f.plans[value.Schema] = plan
	}
	var event schemas.Event
	err = plan.Decode(nil, value.Body, new(schemas.Arena), &event)
	return &event, err
}
