package mirror

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	"github.com/driftgate/driftgate/processor/internal/wire"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// Key is a row's, as the destination holds it: for each column a length, and the value as text.
type Key string

// nullLength stands for a NULL, which only someone else's row has in its key.
const nullLength = math.MaxUint32

func appendKey(key []byte, t schemas.Type, v schemas.Value) []byte {
	if v.State() != schemas.Present {
		return binary.BigEndian.AppendUint32(key, nullLength)
	}
	at := len(key) + 4
	key = schemas.AppendFormat(append(key, 0, 0, 0, 0), t, v)
	if t.Kind == schemas.Decimal {
		key = key[:at+len(wire.Unpadded(key[at:]))]
	}
	binary.BigEndian.PutUint32(key[at-4:], uint32(len(key)-at))
	return key
}

// Texts returns the key's values as fold.Row.Key does, or nil if one is NULL.
func (k Key) Texts() (texts []string) {
	for k != "" {
		length := binary.BigEndian.Uint32([]byte(k[:4]))
		if length == nullLength {
			return nil
		}
		texts = append(texts, string(k[4:4+length]))
		k = k[4+length:]
	}
	return texts
}

// KeyColumns names those of the destination.
func (p *Plan) KeyColumns() (names []string) {
	for _, c := range p.key {
		names = append(names, c.Name)
	}
	return names
}

// valuesOf returns nil for a key that the destination cannot hold.
func (p *Plan) valuesOf(k Key) (values []schemas.Value) {
	for i, text := range k.Texts() {
		v, err := schemas.Parse(p.key[i].Type, text)
		if check := p.facts.Dialect.Check(p.key[i]); err != nil || check != nil && check(v) != nil {
			return nil
		}
		values = append(values, v)
	}
	return values
}

// Segment is the rows whose keys begin with a number or a UUID within a span, which every engine sorts alike.
// Its bounds are places: numbers that sort as those values do. From is included. A To of 0 is the end.
type Segment struct{ From, To uint64 }

// placeOf takes an Int or a UUID.
func placeOf(kind schemas.Kind, v schemas.Value) uint64 {
	if kind == schemas.Int {
		return uint64(v.Int()) ^ 1<<63
	}
	text := string(v.Bytes())
	place, _ := strconv.ParseUint(text[:8]+text[9:13]+text[14:18], 16, 64) // The source has checked it.
	return place
}

// boundAt is the lowest value with a place, or NULL for none.
func boundAt(kind schemas.Kind, place uint64) schemas.Value {
	switch {
	case place == 0:
		return schemas.Value{}
	case kind == schemas.Int:
		return schemas.IntValue(int64(place ^ 1<<63))
	}
	return schemas.BytesValue(fmt.Appendf(nil, "%08x-%04x-%04x-0000-000000000000", place>>32, place>>16&0xffff, place&0xffff))
}

// leading is the column that segments go by.
func (p *Plan) leading() sinks.Column { return p.key[0] }
