package plan

import (
	"bytes"
	"slices"

	"github.com/driftgate/driftgate/schemas/internal/avro"
	"github.com/driftgate/driftgate/schemas/internal/codec"
	"github.com/driftgate/driftgate/schemas/internal/scalar"
)

type action uint8

const (
	nothing action = iota
	skipLong
	skipBytes
	skipValue
	readColumn
	readIntColumn
	readTextColumn
	readMetaLong
	readMetaBool
	readMetaText
	readRecord
	readArray
	readAfter
	findBefore
)

// step deals with one field.
type step struct {
	action   action
	optional avro.Nullability
	// slot is a place among the values, the metadata or the children.
	slot         int
	read         func(*codec.Cursor) scalar.Value
	placeholders [][]byte
	node         *avro.Node
	// steps reads a record's fields, or one element of an array.
	steps []step
	// width is the columns of an element, or the bits of an integer.
	width int
	label string
}

// readColumn makes s read a column of type n. Plain integers and text, being most of all values, go without the codec.
func (s *step) readColumn(slot int, n *avro.Node, c codec.Codec) {
	s.action, s.slot, s.read = readColumn, slot, c.Read
	switch {
	case c.Kind == scalar.Int && (n.Type == avro.Int || n.Type == avro.Long):
		s.action, s.width = readIntColumn, c.Size
	case c.Kind == scalar.Text && n.Type == avro.String:
		s.action = readTextColumn
	}
}

// run carries out the steps, and leaves alone the slot of a field that is null.
// All decoding passes through this loop, so it deals with the common cases itself, without a call.
func (p *Plan) run(steps []step, values []scalar.Value) {
	c := &p.cursor
	for i := range steps {
		s := &steps[i]
		action := s.action
		if s.optional.Branches == 2 && uint(c.Offset) < uint(len(c.Data)) && c.Data[c.Offset]&^2 == 0 {
			if c.Offset++; int64(c.Data[c.Offset-1]>>1) == s.optional.NullIndex {
				continue
			}
		} else if s.optional.Branches != 0 && !c.Present(s.optional) {
			action = nothing
		}
		switch action {
		case nothing:
		case skipLong:
			c.SkipLong()
		case skipBytes:
			c.Bytes()
		case readIntColumn:
			n := c.Long()
			c.Require(scalar.SignedBits(n) <= s.width, avro.ErrIntRange)
			values[s.slot].SetInt(n)
		case readTextColumn, readColumn:
			switch v := &values[s.slot]; {
			case s.placeholders != nil && p.takePlaceholder(s):
				v.SetState(scalar.Unchanged)
			case action == readTextColumn:
				*v = scalar.BytesValue(c.Text())
			default:
				*v = s.read(c)
			}
		case readMetaLong:
			p.meta[s.slot].Number, p.meta[s.slot].Present = c.Long(), true
		case readMetaText:
			p.meta[s.slot].Bytes, p.meta[s.slot].Present = c.Bytes(), true
		default:
			p.runOther(s, values)
		}
		if c.Err != nil {
			if p.failed == nil {
				p.failed = s
			}
			return
		}
	}
}

func (p *Plan) runOther(s *step, values []scalar.Value) {
	switch c := &p.cursor; s.action {
	case findBefore:
		p.beforeAt = c.Offset
		p.run(s.steps, nil)
	case readMetaBool:
		p.meta[s.slot].Number = scalar.BoolValue(c.Bool()).Int()
	case skipValue:
		c.Skip(s.node)
	case readArray:
		p.readElements(s, &p.event.Children[s.slot])
	default:
		p.hasAfter = p.hasAfter || s.action == readAfter
		p.run(s.steps, values)
	}
}

func (p *Plan) readElements(s *step, into *Elements) {
	if p.takePlaceholder(s) {
		into.State = scalar.Unchanged
		return
	}
	into.State = scalar.Present
	c := &p.cursor
	for place := (avro.Blocks{}); c.Next(&place) && c.Spend(int64(s.width)); {
		start := len(into.Values)
		into.Values = slices.Grow(into.Values, s.width)[:start+s.width]
		clear(into.Values[start:])
		p.run(s.steps, into.Values[start:])
	}
}

// takePlaceholder passes over a placeholder, if one comes next. It is only just small enough to be inlined in run.
func (p *Plan) takePlaceholder(s *step) bool {
	c := &p.cursor.Reader
	rest := c.Data[c.Offset:]
	for _, form := range s.placeholders {
		if len(rest) > 0 && rest[0] == form[0] && !p.ignorePlaceholders && bytes.HasPrefix(rest, form) {
			c.Offset += len(form)
			p.sawPlaceholder = true
			return true
		}
	}
	return false
}
