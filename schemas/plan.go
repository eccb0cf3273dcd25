package schemas

import (
	"slices"
	"unsafe"

	"github.com/driftgate/driftgate/schemas/internal/plan"
	"github.com/driftgate/driftgate/schemas/internal/scalar"
)

// Plan decodes the records of one pair of schemas. One goroutine at a time may use it.
type Plan struct {
	compiled *plan.Plan
	shape    Shape
	// decoded borrows the slices of the caller's Event for each call of Decode, so no value is copied.
	decoded plan.Event
}

// Shape returns the columns that Decode gives. The caller must not change it.
func (p *Plan) Shape() Shape { return p.shape }

// Notices tells of types that are unknown, each once.
func (p *Plan) Notices() []string { return p.compiled.Notices() }

// Rows is false for heartbeats, transaction markers, notifications, logical
// messages and DDL. For those Decode gives OpNone and no values.
func (p *Plan) Rows() bool { return p.compiled.Rows() }

// Debezium reports whether the records are Debezium's, in an envelope or flattened.
func (p *Plan) Debezium() bool { return p.compiled.Debezium() }

// NamedAfter returns the schema.table that Debezium has named the schemas after, or is empty.
func (p *Plan) NamedAfter() string { return p.compiled.NamedAfter() }

// StatesOps reports whether each record says what it does. One that does not is given as an OpUpdate.
func (p *Plan) StatesOps() bool { return p.compiled.StatesOps() }

// StatesSnapshots reports whether a snapshot's row says if that is an incremental one.
func (p *Plan) StatesSnapshots() bool { return p.compiled.StatesSnapshots() }

// Decode reads a record's key and value, without their framing, into an event.
// The event points into them and into the arena, which Decode never resets.
// Columns that a delete or truncate does not speak of are Absent. After an
// error, which names a column and never a value, the event means nothing.
func (p *Plan) Decode(key, value []byte, arena *Arena, into *Event) error {
	e := &p.decoded
	into.Values = resized(into.Values, len(p.shape.Columns))
	into.Children = resized(into.Children, len(e.Children))
	e.Values = asScalars(into.Values)
	for i, child := range into.Children {
		e.Children[i].Values = asScalars(child.Values)
	}

	err := p.compiled.Decode(key, value, (*scalar.Arena)(arena), e)

	for i, child := range e.Children {
		into.Children[i] = Elements{State: State(child.State), Values: asValues(child.Values)}
	}
	into.Op = Op(e.Op)
	into.Position = Position{Kind: PositionKind(e.Source.Position.Kind), Words: e.Source.Position.Words}
	into.CommitTime = e.Source.CommitTime
	into.Incremental = e.Source.Incremental
	into.Database = e.Source.Database
	into.Schema = e.Source.Schema
	into.Table = e.Source.Table
	into.Server = e.Source.Server
	into.Removed = append(into.Removed[:0], e.Removed...)
	into.Document = e.Document
	if len(key)+len(value) > largeRecord {
		p.decoded = plan.Event{Children: e.Children}
		clear(e.Children)
		p.compiled.Release()
	}
	return err
}

// DecodeOld is Decode for a record's old row, on a plan that was compiled with
// no key. It reports false if the record has none. PostgreSQL sends only the
// columns of the table's replica identity, and Debezium makes the others up.
func (p *Plan) DecodeOld(value []byte, arena *Arena, into *Event) (found bool, err error) {
	p.compiled.WantOld(true)
	defer p.compiled.WantOld(false)
	err = p.Decode(nil, value, arena, into)
	return into.Op == OpDelete || p.compiled.HadOld(), err
}

// largeRecord is the size from which a plan lets go of a record. Otherwise each idle table would keep its last one alive.
const largeRecord = 64 << 10

func resized[T Value | Elements](s []T, length int) []T { return slices.Grow(s[:0], length)[:length] }

// asScalars and asValues give one slice the other's element type. Go converts a
// pointer between the two, which proves that they are laid out alike, but not a slice.
func asScalars(values []Value) []scalar.Value {
	return unsafe.Slice((*scalar.Value)(unsafe.SliceData(values)), cap(values))[:len(values)]
}

func asValues(values []scalar.Value) []Value {
	return unsafe.Slice((*Value)(unsafe.SliceData(values)), cap(values))[:len(values)]
}
