package plan

import (
	"bytes"

	"github.com/driftgate/driftgate/schemas/internal/avro"
	"github.com/driftgate/driftgate/schemas/internal/codec"
	"github.com/driftgate/driftgate/schemas/internal/connect"
	"github.com/driftgate/driftgate/schemas/internal/scalar"
)

// defaultOf counts a default that does not fit its type as none.
func (b *builder) defaultOf(f *avro.Field, c codec.Codec) (scalar.Value, bool) {
	if !f.Default.Exists() || f.Default.Raw == "null" {
		return scalar.Value{}, false
	}
	encode := connect.Default
	if b.encoding == AvroBinary {
		encode = connect.AvroDefault
	}
	encoded, err := encode(f)
	if err != nil {
		return scalar.Value{}, false
	}
	var in codec.Cursor
	in.Reset(encoded, new(scalar.Arena))
	v := c.Read(&in)
	return v, in.Err == nil && v.State() == scalar.Present
}

func isStandIn(t scalar.Type, v scalar.Value) bool {
	switch t.Kind {
	case scalar.Bool, scalar.JSON:
		return false
	case scalar.Decimal, scalar.UUID, scalar.Bits:
		return len(bytes.Trim(v.Bytes(), "0.-")) == 0
	case scalar.Text: // A number or a time may be here as text.
		return len(bytes.Trim(v.Bytes(), "0.")) == 0 || bytes.HasPrefix(v.Bytes(), []byte("1970-01-01T00:00:00"))
	}
	return len(v.Bytes()) == 0 && v.Int() == 0 && v.Nanos() == 0 && v.Months() == 0 && v.Days() == 0
}
