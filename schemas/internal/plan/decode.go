package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/schemas/internal/avro"
	"github.com/driftgate/driftgate/schemas/internal/codec"
	"github.com/driftgate/driftgate/schemas/internal/connect"
	"github.com/driftgate/driftgate/schemas/internal/debezium"
	"github.com/driftgate/driftgate/schemas/internal/scalar"
)

// Plan decodes the records of one pair of schemas. One goroutine at a time may use it.
type Plan struct {
	shape      Shape
	notices    []string
	children   int
	rows       bool
	enveloped  bool
	flattened  bool
	key, value body
	before     []step
	// metadataOnly reads only the metadata of a flattened value.
	metadataOnly []step
	// document reads a record with no row as JSON.
	document func(*codec.Cursor) scalar.Value

	// The rest is the state of one call of Decode.
	cursor codec.Cursor
	event  *Event
	meta   debezium.Metadata
	// failed is the innermost step that has failed.
	failed *step
	// beforeAt is where the old row begins, or -1.
	beforeAt int
	hasAfter bool
	// wantOld makes an update give its old row, if it has one.
	wantOld bool
	// ignorePlaceholders turns placeholders off, and sawPlaceholder says that one was found.
	ignorePlaceholders, sawPlaceholder bool
}

// body is the way to read a key or a value.
type body struct {
	schema     *Schema
	optional   avro.Nullability
	steps      []step
	transcoder connect.Transcoder
}

var (
	errNoRow = errors.New("the record has no row image")
	errNoKey = errors.New("it is null within its encoding")
)

// Shape returns the columns that Decode gives. The caller must not change it.
func (p *Plan) Shape() Shape { return p.shape }

// Notices tells of types that are unknown, each once.
func (p *Plan) Notices() []string { return p.notices }

// Children counts the normalized arrays.
func (p *Plan) Children() int { return p.children }

// Rows is false for heartbeats, transaction markers, notifications, logical
// messages and DDL. For those Decode gives OpNone and no values.
func (p *Plan) Rows() bool { return p.rows }

// Debezium reports whether the records are Debezium's, in an envelope or flattened.
func (p *Plan) Debezium() bool { return p.enveloped || p.flattened }

// NamedAfter goes by the key where there is one, since a tombstone has no more.
func (p *Plan) NamedAfter() string {
	if schema := cmp.Or(p.key.schema, p.value.schema); schema != nil {
		return debezium.NamedAfter(schema.Root.Required())
	}
	return ""
}

// StatesOps reports whether each record says what it does.
func (p *Plan) StatesOps() bool {
	return p.enveloped || slices.ContainsFunc(p.value.steps, func(s step) bool { return s.action == readMetaText && s.slot == debezium.SlotOp })
}

// StatesSnapshots reports whether a snapshot's row says if that is an incremental one.
func (p *Plan) StatesSnapshots() bool {
	return p.enveloped || slices.ContainsFunc(p.value.steps, func(s step) bool { return s.action == readMetaText && s.slot == debezium.SlotSnapshot })
}

// Decode reads a record's key and value, without their framing, into an event.
// The event points into them and into the arena, which Decode never resets.
// Columns that a delete or truncate does not speak of are Absent. After an
// error, which names a column and never a value, the event means nothing.
func (p *Plan) Decode(key, value []byte, arena *scalar.Arena, into *Event) error {
	p.begin(into)
	var err error
	switch {
	case !p.rows:
		return p.decodeSide(value, arena)
	case p.value.schema == nil:
		into.Op = debezium.OpTombstone
	default:
		err = p.decodeValue(value, arena)
	}
	if err != nil || p.key.schema == nil || into.Op == debezium.OpTruncate || into.Op == debezium.OpNone {
		return err
	}
	if key, err = p.key.asAvro(key, arena); err != nil {
		return fmt.Errorf("the key: %w", err)
	}
	p.cursor.Reset(key, arena)
	p.cursor.Require(p.cursor.Present(p.key.optional), errNoKey)
	p.run(p.key.steps, into.Values)
	return p.finish("the key")
}

// WantOld says whether Decode is to give an update's old row, and not its new one. The plan must have no key.
func (p *Plan) WantOld(want bool) { p.wantOld = want }

// HadOld reports whether the last record was an envelope with an old row.
func (p *Plan) HadOld() bool { return p.enveloped && p.beforeAt >= 0 }

// Release drops all that points into the last record, and the buffers that grew for it.
func (p *Plan) Release() {
	p.cursor = codec.Cursor{}
	p.meta = debezium.Metadata{}
	p.key.transcoder.Release()
	p.value.transcoder.Release()
}

func (p *Plan) begin(e *Event) {
	e.Op = debezium.OpNone
	e.Source = debezium.Source{}
	e.Removed = e.Removed[:0]
	e.Document = nil
	p.event = e
	p.failed = nil
	p.ignorePlaceholders = false
	p.sawPlaceholder = false
	p.clearRow(scalar.Null)
}

func (p *Plan) clearRow(state scalar.State) {
	e := p.event
	clear(e.Values)
	for i := 0; state != scalar.Null && i < len(e.Values); i++ {
		e.Values[i].SetState(state)
	}
	for i := range e.Children {
		e.Children[i] = Elements{Values: e.Children[i].Values[:0]}
	}
}

func (b *body) asAvro(data []byte, arena *scalar.Arena) ([]byte, error) {
	switch b.schema.Encoding {
	case RawText:
		return arena.Keep(avro.AppendSized(arena.Buffer(), data)), nil
	case ConnectJSON:
		data, err := b.transcoder.Payload(b.schema.Root, data)
		return arena.Copy(data), err
	}
	return data, nil
}

// finish reports how the reading of a key or value has ended.
func (p *Plan) finish(what string) error {
	c := &p.cursor
	c.Require(c.Offset == len(c.Data), avro.ErrLeftOver)
	if c.Err == nil {
		return nil
	}
	if p.failed != nil {
		what = p.failed.label
	}
	return fmt.Errorf("%s: %w", what, c.Err)
}

func (p *Plan) decodeSide(value []byte, arena *scalar.Arena) error {
	if p.document == nil {
		return nil
	}
	value, err := p.value.asAvro(value, arena)
	if err != nil {
		return err
	}
	p.cursor.Reset(value, arena)
	if _, optional := p.value.schema.Root.Unwrap(); p.cursor.Present(optional) {
		p.event.Document = p.document(&p.cursor).Bytes()
		p.event.Removed = debezium.AppendDropped(p.event.Removed, p.event.Document)
		debezium.PlaceStatement(p.event.Document, &p.event.Source)
	}
	return p.finish("the value")
}

func (p *Plan) decodeValue(value []byte, arena *scalar.Arena) error {
	value, err := p.value.asAvro(value, arena)
	if err != nil {
		return err
	}
	if err := p.readValue(p.value.steps, value, arena); err != nil && !p.isKeyedDelete(value, arena) {
		return err
	}
	e, fallback := p.event, debezium.OpUpdate
	if p.enveloped {
		fallback = 0
	}
	if e.Op, err = p.meta.Op(fallback); err != nil {
		return err
	}
	switch {
	case e.Op == debezium.OpTruncate, e.Op == debezium.OpNone, e.Op == debezium.OpDelete && p.key.schema != nil:
		p.clearRow(scalar.Absent)
	case e.Op == debezium.OpDelete && p.enveloped, p.wantOld && p.HadOld():
		err = p.readBefore()
	case p.enveloped && !p.hasAfter:
		err = errNoRow
	case e.Op == debezium.OpSnapshot && p.sawPlaceholder: // A snapshot sends every value, so this one is data.
		p.ignorePlaceholders = true
		p.clearRow(scalar.Null)
		err = p.readValue(p.value.steps, value, arena)
	}
	if err != nil {
		return err
	}
	return p.meta.ReadSource(&e.Source)
}

// isKeyedDelete looks again at a flattened value whose columns do not read. In
// a delete they are filler, such as an empty string for a UUID, and of no use.
func (p *Plan) isKeyedDelete(value []byte, arena *scalar.Arena) bool {
	if p.metadataOnly == nil || p.readValue(p.metadataOnly, value, arena) != nil {
		return false
	}
	op, err := p.meta.Op(debezium.OpUpdate)
	return err == nil && op == debezium.OpDelete
}

func (p *Plan) readValue(steps []step, value []byte, arena *scalar.Arena) error {
	p.meta, p.beforeAt, p.hasAfter = debezium.Metadata{}, -1, false
	c := &p.cursor
	c.Reset(value, arena)
	if c.Present(p.value.optional) {
		p.run(steps, p.event.Values)
	} else {
		c.Fail(errNoRow)
	}
	return p.finish("the value")
}

func (p *Plan) readBefore() error {
	if p.beforeAt < 0 {
		return errNoRow
	}
	c := &p.cursor
	p.clearRow(scalar.Null)
	c.Reset(c.Data[p.beforeAt:], c.Arena)
	p.run(p.before, p.event.Values)
	c.Offset = len(c.Data) // What follows has been read.
	return p.finish("the old row")
}
