package scalar

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"
)

var (
	errNotUTF8 = errors.New("the text is not valid UTF-8")
	errNotJSON = errors.New("the text is not valid JSON")
	errNotUUID = errors.New("the text is not a UUID")
)

// Parse reads what Format writes, and a few other spellings: an exponent in a
// decimal, capitals in a UUID, a space for a timestamp's T, a zone's offset.
// It refuses a value that t does not hold. Its errors never quote the text.
func Parse(t Type, text string) (Value, error) {
	v, err := ParseKind(t, []byte(text), new(Arena))
	if err != nil {
		return Value{}, err
	}
	return Fit(t, v)
}

// ParseKind reads a value of t's kind, whatever its size.
func ParseKind(t Type, text []byte, arena *Arena) (Value, error) {
	switch t.Kind {
	case Decimal:
		return ParseDecimal(text, arena)
	case UUID:
		return parseUUID(text, arena)
	case Text, Other, JSON:
		return BytesValue(text), checkText(t.Kind, text)
	}
	v, ok := parseFixedForm(t, text, arena)
	if !ok {
		return Value{}, fmt.Errorf("the text is not a value of type %s", t)
	}
	return v, nil
}

func parseFixedForm(t Type, text []byte, arena *Arena) (Value, bool) {
	switch t.Kind {
	case Bool:
		return BoolValue(string(text) == "true"), string(text) == "true" || string(text) == "false"
	case Int:
		n, err := strconv.ParseInt(string(text), 10, 64)
		return IntValue(n), err == nil
	case Float:
		f, err := strconv.ParseFloat(string(text), t.Size)
		return FloatValue(f), err == nil
	case Bytes:
		digits, ok := bytes.CutPrefix(text, []byte(`\x`))
		grown, err := hex.AppendDecode(arena.buf, digits)
		return BytesValue(arena.Keep(grown)), ok && err == nil
	case Bits:
		return BytesValue(text), len(bytes.Trim(text, "01")) == 0
	case Date, Time, TimeTZ, Timestamp, TimestampTZ, Interval:
		return ParseTemporal(t.Kind, text)
	}
	return Value{}, false
}

func checkText(kind Kind, text []byte) error {
	switch {
	case !utf8.Valid(text):
		return errNotUTF8
	case kind == JSON && !json.Valid(text):
		return errNotJSON
	}
	return nil
}

// ParseDecimal reads a decimal of any size, NaN or an infinity.
func ParseDecimal(text []byte, arena *Arena) (Value, error) {
	switch string(text) {
	case "NaN", "Infinity", "-Infinity":
		return BytesValue(text), nil
	}
	grown, err := AppendPlainDecimal(arena.buf, text)
	return BytesValue(arena.Keep(grown)), err
}

func parseUUID(text []byte, arena *Arena) (Value, error) {
	if len(text) != 36 {
		return Value{}, errNotUUID
	}
	copied := false
	for i, c := range text {
		switch dash := i == 8 || i == 13 || i == 18 || i == 23; {
		case dash != (c == '-'):
			return Value{}, errNotUUID
		case dash || isDigit(c) || c >= 'a' && c <= 'f':
		case c >= 'A' && c <= 'F':
			if !copied {
				text, copied = arena.Copy(text), true
			}
			text[i] = c - 'A' + 'a'
		default:
			return Value{}, errNotUUID
		}
	}
	return BytesValue(text), nil
}
