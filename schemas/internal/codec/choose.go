package codec

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/driftgate/driftgate/schemas/internal/avro"
	"github.com/driftgate/driftgate/schemas/internal/debezium"
	"github.com/driftgate/driftgate/schemas/internal/scalar"
)

// Chooser chooses the codecs of one table's columns.
type Chooser struct {
	Connector debezium.Connector
	Binary    debezium.BinaryMode
	// Notices tells of the unknown types that were met, each once.
	Notices   []string
	renderers map[*avro.Node]renderer
}

// NewChooser returns a Chooser for a connector's records.
func NewChooser(from debezium.Connector, binary debezium.BinaryMode) Chooser {
	return Chooser{Connector: from, Binary: binary, renderers: map[*avro.Node]renderer{}}
}

// Choose returns the codec for a type whose nullable union has been taken off.
func (t *Chooser) Choose(n *avro.Node, o debezium.Origin) Codec {
	if c, ok := t.scalar(n, o); ok {
		return c
	}
	return t.JSON(n, o)
}

// scalar finds a codec for anything but a record, array, map or union that is only that.
func (t *Chooser) scalar(n *avro.Node, o debezium.Origin) (Codec, bool) {
	if c, ok := t.temporal(n, o); ok {
		return c, true
	}
	if c, ok := t.named(n, o); ok {
		return c, true
	}
	t.noteUnknown(n)
	if c, ok := logicalCodec(n); ok {
		return c, true
	}
	return t.physical(n, o)
}

func (t *Chooser) named(n *avro.Node, o debezium.Origin) (Codec, bool) {
	is := func(name string, w avro.Type) bool { return n.Name == name && n.Type == w }
	if precision, scale, ok := n.Decimal(); ok {
		if precision == 0 && o.Is("MONEY") {
			precision = 19 // It is a 64-bit count of cents.
		}
		return decimalCodec(n, precision, scale), true
	}
	switch {
	case is(debezium.DataPrefix+"VariableScaleDecimal", avro.Record):
		return variableDecimalCodec(n)
	case is(debezium.DataPrefix+"Json", avro.String):
		verbatim := t.Connector != debezium.MySQL && !o.Is("JSONB", "HSTORE")
		return parsedCodec(scalar.Type{Kind: scalar.JSON, Verbatim: verbatim}), true
	case is(debezium.DataPrefix+"Uuid", avro.String):
		return parsedCodec(scalar.Type{Kind: scalar.UUID}), true
	case is(debezium.DataPrefix+"Bits", avro.Bytes):
		length, _ := strconv.Atoi(n.Parameters["length"]) // Without one there is no bound.
		return bitsCodec(debezium.SizeOf(length), !o.Is("VARBIT")), true
	case is(debezium.TimePrefix+"Year", avro.Int):
		return intCodec(16), true
	}
	return Codec{}, false
}

// storedAsSent lists the logical types that their physical type, or JSON, holds well.
var storedAsSent = []string{
	"Xml", "Ltree", "Tsvector", "Enum", "EnumSet", "DoubleVector", "FloatVector", "SparseDoubleVector", "SparseVector",
	"geometry.Point", "geometry.Geometry", "geometry.Geography", "geometry.Circle", "geometry.Line",
}

func (t *Chooser) noteUnknown(n *avro.Node) {
	short, isData := strings.CutPrefix(n.Name, debezium.DataPrefix)
	switch {
	case n.Name == "", isData && slices.Contains(storedAsSent, short):
	case n.Type >= avro.Fixed && !debezium.IsLogicalType(n): // Such a name is only a name.
	default:
		notice := fmt.Sprintf("the type %.200q is unknown, so its values are stored as they are on the wire", n.Name)
		if !slices.Contains(t.Notices, notice) {
			t.Notices = append(t.Notices, notice)
		}
	}
}

func logicalCodec(n *avro.Node) (Codec, bool) {
	switch {
	case n.LogicalType == "uuid" && n.Type == avro.String:
		return parsedCodec(scalar.Type{Kind: scalar.UUID}), true
	case n.LogicalType == "uuid" && n.Type == avro.Fixed && n.Size == 16:
		return Codec{scalar.Type{Kind: scalar.UUID}, readBinaryUUID}, true
	case n.LogicalType == "duration" && n.Type == avro.Fixed && n.Size == 12:
		return Codec{scalar.Type{Kind: scalar.Interval, Scale: 3}, readDuration}, true
	case n.LogicalType == "big-decimal" && n.Type == avro.Bytes:
		return Codec{scalar.Type{Kind: scalar.Decimal}, readBigDecimal}, true
	}
	return Codec{}, false
}

func (t *Chooser) physical(n *avro.Node, o debezium.Origin) (Codec, bool) {
	switch n.Type {
	case avro.Null:
		return Codec{scalar.Type{Kind: scalar.Text}, func(*Cursor) scalar.Value { return scalar.Value{} }}, true
	case avro.Boolean:
		return Codec{scalar.Type{Kind: scalar.Bool}, readBool}, true
	case avro.Int, avro.Long:
		return t.integer(n, o), true
	case avro.Float:
		return Codec{scalar.Type{Kind: scalar.Float, Size: 32}, func(c *Cursor) scalar.Value { return scalar.FloatValue(float64(math.Float32frombits(c.Uint32()))) }}, true
	case avro.Double:
		return Codec{scalar.Type{Kind: scalar.Float, Size: 64}, func(c *Cursor) scalar.Value { return scalar.FloatValue(c.Double()) }}, true
	case avro.Bytes:
		return Codec{scalar.Type{Kind: scalar.Bytes, Size: o.BytesSize()}, func(c *Cursor) scalar.Value { return scalar.BytesValue(c.Bytes()) }}, true
	case avro.Fixed:
		return Codec{scalar.Type{Kind: scalar.Bytes, Size: n.Size}, func(c *Cursor) scalar.Value { return scalar.BytesValue(c.Fixed(n.Size)) }}, true
	case avro.Enum:
		return enumCodec(n.Symbols), true
	case avro.String:
		return t.string(n, o), true
	}
	return Codec{}, false
}

func (t *Chooser) integer(n *avro.Node, o debezium.Origin) Codec {
	switch {
	case n.Type == avro.Long && o.IsUnsignedBigint():
		return Codec{scalar.Type{Kind: scalar.Decimal, Size: 20}, readUnsigned}
	case n.Type == avro.Long:
		return Codec{scalar.Type{Kind: scalar.Int, Size: 64}, readLong}
	case t.Connector == debezium.MySQL && o.TypeName == "TINYINT": // Its width on the wire depends on Debezium's version.
		return intCodec(8)
	case n.Size > 0:
		return intCodec(n.Size)
	}
	return intCodec(32)
}

func (t *Chooser) string(n *avro.Node, o debezium.Origin) Codec {
	switch {
	case n.Name == "" && o.IsDecimal():
		return textDecimalCodec(o.DecimalType(t.Connector))
	case n.Name == "" && o.IsBinary() && t.Binary.Decode != nil:
		return encodedBytesCodec(o.BytesSize(), t.Binary)
	}
	return Codec{scalar.Type{Kind: scalar.Text, Size: o.TextSize()}, readText}
}
