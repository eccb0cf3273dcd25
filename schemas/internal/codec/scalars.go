package codec

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"strconv"

	"github.com/driftgate/driftgate/schemas/internal/avro"
	"github.com/driftgate/driftgate/schemas/internal/debezium"
	"github.com/driftgate/driftgate/schemas/internal/scalar"
)

func readLong(c *Cursor) scalar.Value { return scalar.IntValue(c.Long()) }

func readText(c *Cursor) scalar.Value { return scalar.BytesValue(c.Text()) }

func readBool(c *Cursor) scalar.Value { return scalar.BoolValue(c.Bool()) }

func intCodec(size int) Codec {
	return Codec{scalar.Type{Kind: scalar.Int, Size: size}, func(c *Cursor) scalar.Value {
		n := c.Long()
		c.Require(scalar.SignedBits(n) <= size, avro.ErrIntRange)
		return scalar.IntValue(n)
	}}
}

// readUnsigned undoes the wrapping of MySQL's BIGINT UNSIGNED.
func readUnsigned(c *Cursor) scalar.Value {
	return scalar.BytesValue(c.Arena.Keep(strconv.AppendUint(c.Arena.Buffer(), uint64(c.Long()), 10)))
}

func enumCodec(symbols []string) Codec {
	values := make([]scalar.Value, len(symbols))
	for i, symbol := range symbols {
		values[i] = scalar.BytesValue([]byte(symbol))
	}
	return Codec{scalar.Type{Kind: scalar.Text}, func(c *Cursor) scalar.Value {
		if i := c.Index(len(values), avro.ErrEnumIndex); i >= 0 {
			return values[i]
		}
		return scalar.Value{}
	}}
}

func parsedCodec(t scalar.Type) Codec {
	return Codec{t, func(c *Cursor) scalar.Value {
		v, err := scalar.ParseKind(t, c.Bytes(), c.Arena)
		c.Check(err)
		return v
	}}
}

func readBinaryUUID(c *Cursor) scalar.Value {
	raw := c.Fixed(16)
	if raw == nil {
		return scalar.Value{}
	}
	return scalar.BytesValue(c.Arena.Keep(scalar.AppendUUID(c.Arena.Buffer(), raw)))
}

func (c *Cursor) decimal(t scalar.Type, unscaled []byte, scale int) scalar.Value {
	grown, err := scalar.AppendUnscaled(c.Arena.Buffer(), unscaled, scale)
	c.Check(err)
	c.Spend(int64(max(scale, -scale)) / 16) // A scale is digits that cost the sender nothing.
	digits, err := scalar.FitDecimal(t, c.Arena.Keep(grown))
	c.Check(err)
	return scalar.BytesValue(digits)
}

func decimalCodec(n *avro.Node, precision, scale int) Codec {
	t := scalar.DecimalType(precision, scale)
	if n.Type == avro.Fixed {
		return Codec{t, func(c *Cursor) scalar.Value { return c.decimal(t, c.Fixed(n.Size), scale) }}
	}
	return Codec{t, func(c *Cursor) scalar.Value { return c.decimal(t, c.Bytes(), scale) }}
}

func variableDecimalCodec(n *avro.Node) (Codec, bool) {
	t := scalar.Type{Kind: scalar.Decimal}
	ok := len(n.Fields) == 2 && n.Fields[0].Node.Type == avro.Int && n.Fields[1].Node.Type == avro.Bytes
	return Codec{t, func(c *Cursor) scalar.Value {
		scale := c.Int()
		return c.decimal(t, c.Bytes(), int(scale))
	}}, ok
}

// readBigDecimal reads bytes that hold, in Avro again, the unscaled bytes and the scale.
func readBigDecimal(c *Cursor) scalar.Value {
	size := c.Long()
	start := c.Offset
	unscaled, scale := c.Bytes(), c.Int()
	c.Require(size == int64(c.Offset-start), avro.ErrLength)
	return c.decimal(scalar.Type{Kind: scalar.Decimal}, unscaled, int(scale))
}

var specialDecimals = map[string][]byte{
	"NAN": []byte("NaN"), "POSITIVE_INFINITY": []byte("Infinity"), "NEGATIVE_INFINITY": []byte("-Infinity"),
}

func textDecimalCodec(t scalar.Type) Codec {
	return Codec{t, func(c *Cursor) scalar.Value {
		text := c.Bytes()
		if !scalar.IsFinite(text) && specialDecimals[string(text)] != nil {
			return scalar.BytesValue(specialDecimals[string(text)])
		}
		v, err := scalar.ParseDecimal(text, c.Arena)
		c.Check(err)
		c.Spend(int64(len(v.Bytes())) / 16)
		v, err = scalar.Fit(t, v)
		c.Check(err)
		return v
	}}
}

var errLongBits = errors.New("a bit string is longer than its type")

// bitsCodec reads little-endian bits. Leading zeros are not sent, so they come back only where the length is fixed.
func bitsCodec(size int, fixedLength bool) Codec {
	return Codec{scalar.Type{Kind: scalar.Bits, Size: size}, func(c *Cursor) scalar.Value {
		raw := c.Bytes()
		for len(raw) > 0 && raw[len(raw)-1] == 0 {
			raw = raw[:len(raw)-1]
		}
		count := 0
		if len(raw) > 0 {
			count = 8*(len(raw)-1) + bits.Len8(raw[len(raw)-1])
		}
		c.Require(size == 0 || count <= size, errLongBits)
		padding := 1 - count
		if fixedLength && size > 0 {
			padding = size - count
		}
		if !c.Spend(int64(max(padding, 0)) / 16) {
			return scalar.Value{}
		}
		b := scalar.AppendZeros(c.Arena.Buffer(), padding)
		for i := count - 1; i >= 0; i-- {
			b = append(b, '0'+raw[i/8]>>(i%8)&1)
		}
		return scalar.BytesValue(c.Arena.Keep(b))
	}}
}

var errLongDuration = errors.New("a duration has more than 2^31 months or days")

func readDuration(c *Cursor) scalar.Value {
	raw := c.Fixed(12)
	if raw == nil {
		return scalar.Value{}
	}
	months, days := int32(binary.LittleEndian.Uint32(raw)), int32(binary.LittleEndian.Uint32(raw[4:]))
	c.Require(months >= 0 && days >= 0, errLongDuration)
	return scalar.IntervalValue(months, days, int64(binary.LittleEndian.Uint32(raw[8:]))*1000, 0)
}

var errBinaryMode = errors.New("the text is not in the configured binary encoding: compare the connector's binary.handling.mode")

func encodedBytesCodec(size int, mode debezium.BinaryMode) Codec {
	return Codec{scalar.Type{Kind: scalar.Bytes, Size: size}, func(c *Cursor) scalar.Value {
		grown, err := mode.Decode(c.Arena.Buffer(), c.Bytes())
		c.Require(err == nil, errBinaryMode)
		return scalar.BytesValue(c.Arena.Keep(grown))
	}}
}
