package decode

import (
	"context"

	"github.com/driftgate/driftgate/internal/framing"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources"
)

// runHeader changes whenever Debezium's connector starts.
const runHeader = "__debezium.context.runId"

// IDs remembers what each schema id has stood for in a topic.
type IDs interface {
	// Remembers notes an id's schema, and reports false if the id once stood for another.
	Remembers(id, digest string) bool
}

// ReusedIDError means that the registry has given one of a record's schema ids to
// another schema, under which the record might well decode, into wrong values.
type ReusedIDError struct{ ID string }

func (e *ReusedIDError) Error() string {
	return "the registry now gives another schema for " + e.ID + " than it did, as after a wipe"
}

// Record is a decoded record.
type Record struct {
	// Plan is nil until a record has had one.
	Plan  *Plan
	Event schemas.Event
	// Key is the record's key without its framing.
	Key   []byte
	value []byte
}

// Reader decodes consecutive records of one topic. While they keep their schemas it allocates nothing.
type Reader struct {
	decoder *Decoder
	topic   string
	state   *catalog.State
	ids     IDs

	// headers is the first of the headers that were last looked through. Neighbouring records mostly share theirs.
	headers      *sources.Header
	idsInHeaders bool
}

// Reader returns a reader of a topic's records.
func (d *Decoder) Reader(topic string, state *catalog.State, ids IDs) Reader {
	return Reader{decoder: d, topic: topic, state: state, ids: ids}
}

// Decode decodes in into out, which holds the reader's previous record, with its
// values in the arena. A *registry.OutageError is worth another try. Any other
// error, unless ctx has ended, makes the record a bad one.
func (r *Reader) Decode(ctx context.Context, in *sources.Record, arena *schemas.Arena, out *Record) error {
	r.decoder.registry.SetTopic(r.topic)
	key, value, err := framing.Split(ctx, r.decoder.registry, in, r.readHeaders(in.Headers))
	out.Key = key.Body
	out.value = value.Body
	if err != nil {
		return err
	}
	if key.Schema == nil && value.Schema == nil { // the tombstone of a table with no key
		out.Event.Op = schemas.OpNone
		out.Event.Removed = nil
		return nil
	}
	if p := out.Plan; p == nil || p.Key != key.Schema || p.Value != value.Schema {
		if out.Plan, err = r.planFor(key.Schema, value.Schema); err != nil {
			return err
		}
	}
	if out.Plan.OwnKey && value.Schema == nil {
		out.Event.Op = schemas.OpNone
		out.Event.Removed = nil
		return nil
	}
	return out.Plan.Decode(key.Body, value.Body, arena, &out.Event)
}

// readHeaders reports whether the headers name a schema.
func (r *Reader) readHeaders(headers []sources.Header) bool {
	if len(headers) == 0 {
		return false
	}
	if r.headers != &headers[0] {
		r.headers = &headers[0]
		r.idsInHeaders = framing.HasIDs(headers)
		for _, h := range headers {
			if h.Key == runHeader {
				r.decoder.meetConnectorRun(h.Value)
			}
		}
	}
	return r.idsInHeaders
}

func (r *Reader) planFor(key, value *schemas.Schema) (*Plan, error) {
	for i, schema := range []*schemas.Schema{key, value} {
		id, digest := r.decoder.registry.Last(i == 0)
		if schema != nil && schema != schemas.RawKey && id != "" && !r.ids.Remembers(id, digest) {
			return nil, &ReusedIDError{id}
		}
	}
	plan, err := r.decoder.Compile(r.state, PlanKey{Topic: r.topic, Key: key, Value: value})
	if err != nil {
		return nil, err
	}
	id, _ := r.decoder.registry.Last(true)
	plan.KeyHasNames = key != nil && key != schemas.RawKey && id == ""
	return plan, nil
}
