package assemble

import (
	"bytes"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/decode"
	"github.com/driftgate/driftgate/schemas"
)

// naming is what a record says of its table, as the bytes that it came in.
type naming struct {
	plan                           *decode.Plan
	database, schema, table, inKey []byte
}

// identify finds the stream of a record that was just decoded. Most have that of the one before.
func (h *head) identify(b *builder) {
	e, last := &h.Event, &h.named
	var inKey []byte
	if h.Plan.TableInKey >= 0 {
		inKey = e.Values[h.Plan.TableInKey].Bytes()
	}
	if last.plan == h.Plan && bytes.Equal(last.table, e.Table) && bytes.Equal(last.schema, e.Schema) &&
		bytes.Equal(last.database, e.Database) && bytes.Equal(last.inKey, inKey) {
		return
	}
	*last = naming{h.Plan, e.Database, e.Schema, e.Table, inKey}
	h.from = sourceOf(h.Plan, e, inKey)
	h.enter(b, b.State.StreamOf(h.run.Partition.Topic, h.from))
	h.bindings = b.bindings.byPlan[bindingKey{h.Plan, h.from}]
}

func (h *head) enter(b *builder, stream string) {
	h.source = stream
	h.track = h.stream.TrackOf(stream)
	h.barrier = b.Barriers[stream]
	h.sampled = b.State.Streamed[stream]
}

func sourceOf(plan *decode.Plan, e *schemas.Event, inKey []byte) catalog.Source {
	if !plan.Rows() || !plan.Debezium() && plan.Value != nil {
		return catalog.Source{}
	}
	s := catalog.Source{Name: string(e.Table), Record: plan.NamedAfter(), InKey: len(inKey) > 0}
	schema := e.Schema
	if len(schema) == 0 {
		schema = e.Database
	}
	switch {
	case s.InKey:
		s.Name = string(inKey)
	case s.Name != "" && len(schema) > 0:
		s.Name = string(schema) + "." + s.Name
	}
	if e.Position.Kind == schemas.BinlogPosition {
		s.Server = string(e.Server)
	}
	return s
}
