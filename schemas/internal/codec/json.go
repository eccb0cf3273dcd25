package codec

import (
	"encoding/base64"
	"fmt"
	"math"

	"github.com/driftgate/driftgate/schemas/internal/avro"
	"github.com/driftgate/driftgate/schemas/internal/debezium"
	"github.com/driftgate/driftgate/schemas/internal/scalar"
)

var errHugeValue = fmt.Errorf("a value would take more than %d MiB", avro.MaxValueBytes>>20)

// renderer reads a value and appends it as JSON.
type renderer func(c *Cursor, b []byte) []byte

// JSON makes one JSON value of a record, array, map or union.
func (t *Chooser) JSON(n *avro.Node, o debezium.Origin) Codec {
	render := t.renderer(n, o)
	return Codec{scalar.Type{Kind: scalar.JSON}, func(c *Cursor) scalar.Value {
		c.scratch = render(c, c.scratch[:0]) // The arena is busy with the parts.
		if n.Type == avro.Union && string(c.scratch) == "null" {
			return scalar.Value{}
		}
		return scalar.BytesValue(c.Arena.Copy(c.scratch))
	}}
}

func (t *Chooser) renderer(n *avro.Node, o debezium.Origin) renderer {
	if leaf, ok := t.scalar(n, o); ok {
		return func(c *Cursor, b []byte) []byte { return appendJSON(b, leaf.Type, leaf.Read(c)) }
	}
	switch n.Type {
	case avro.Union:
		return t.unionRenderer(n, o)
	case avro.Record:
		return t.recordRenderer(n)
	}
	return itemsRenderer(t.renderer(n.Item, o.Element()), n.Type == avro.Map)
}

func (t *Chooser) unionRenderer(n *avro.Node, o debezium.Origin) renderer {
	branches := make([]renderer, len(n.Branches))
	for i, branch := range n.Branches {
		branches[i] = t.renderer(branch, o)
	}
	return func(c *Cursor, b []byte) []byte {
		if i := c.Index(len(branches), avro.ErrUnionIndex); i >= 0 {
			return branches[i](c, b)
		}
		return b
	}
}

func (t *Chooser) recordRenderer(n *avro.Node) renderer {
	if known := t.renderers[n]; known != nil {
		return known
	}
	labels, fields := make([][]byte, len(n.Fields)), make([]renderer, len(n.Fields))
	render := renderer(func(c *Cursor, b []byte) []byte {
		c.Require(len(b) <= avro.MaxValueBytes, errHugeValue)
		b = append(b, '{')
		if c.Enter(len(fields)) {
			for i, field := range fields {
				b = field(c, append(b, labels[i]...))
			}
		}
		c.Leave()
		return append(b, '}')
	})
	t.renderers[n] = render // The fields may lead back here.
	for i, f := range n.Fields {
		if i > 0 {
			labels[i] = []byte(",")
		}
		labels[i] = append(scalar.AppendQuoted(labels[i], []byte(f.Name)), ':')
		fields[i] = t.renderer(f.Node, debezium.OriginOf(f))
	}
	return render
}

func itemsRenderer(item renderer, keyed bool) renderer {
	brackets := "[]"
	if keyed {
		brackets = "{}"
	}
	return func(c *Cursor, b []byte) []byte {
		c.Enter(0)
		b = append(b, brackets[0])
		var place avro.Blocks
		for first := true; c.Next(&place); first = false {
			if !first {
				b = append(b, ',')
			}
			if keyed {
				b = append(scalar.AppendQuoted(b, c.Text()), ':')
			}
			b = item(c, b)
			c.Require(len(b) <= avro.MaxValueBytes, errHugeValue)
		}
		c.Leave()
		return append(b, brackets[1])
	}
}

func appendJSON(b []byte, t scalar.Type, v scalar.Value) []byte {
	switch {
	case v.State() != scalar.Present:
		return append(b, "null"...)
	case t.Kind == scalar.Text:
		return scalar.AppendQuoted(b, v.Bytes())
	case t.Kind == scalar.Bytes:
		return append(base64.StdEncoding.AppendEncode(append(b, '"'), v.Bytes()), '"')
	case t.Kind == scalar.Bool, t.Kind == scalar.Int, t.Kind == scalar.JSON, t.Kind == scalar.Decimal && scalar.IsFinite(v.Bytes()),
		t.Kind == scalar.Float && math.Abs(v.Float()) <= math.MaxFloat64:
		return scalar.AppendFormat(b, t, v)
	}
	return append(scalar.AppendFormat(append(b, '"'), t, v), '"')
}
