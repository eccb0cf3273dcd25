// Package cast gives values another type, as a warehouse does when a column is retyped. It works on their text.
package cast

import (
	"strings"

	"github.com/driftgate/driftgate/schemas"
)

// Exactly returns a value's text in another type, and reports whether it would come back the same.
func Exactly(text string, from, to schemas.Type) (string, bool) {
	if from.Kind == schemas.Text && to.Kind == schemas.Decimal && !showsScale(text, to) {
		return "", false
	}
	converted, err := Convert(text, from, to)
	if err != nil {
		return "", false
	}
	back, err := Convert(converted, to, from)
	return converted, err == nil && Normalize(from, back) == Normalize(from, text)
}

// showsScale reports whether a number is spelt as a warehouse prints that decimal, with all digits of its scale.
func showsScale(text string, decimal schemas.Type) bool {
	_, fraction, _ := strings.Cut(text, ".")
	return decimal.Size == 0 || len(fraction) == max(decimal.Scale, 0)
}

// Convert adds to schemas.Converter the casts that only a warehouse makes.
func Convert(text string, from, to schemas.Type) (string, error) {
	switch {
	case isTimestamp(from) && to.Kind == schemas.Date:
		day, _, _ := strings.Cut(text, "T")
		return Respell(day, to)
	case from.Kind == schemas.Decimal && to.Kind == schemas.Float:
		return Respell(text, to)
	case from.Kind == schemas.Float && (to.Kind == schemas.Decimal || to.Kind == schemas.Int):
		from = schemas.Type{Kind: schemas.Decimal, NaN: true}
	}
	v, err := schemas.Parse(from, text)
	if err != nil {
		return "", err
	}
	if change := schemas.Converter(from, to); change != nil {
		v, err = change(v, new(schemas.Arena))
	}
	return schemas.Format(to, v), err
}

// Respell returns the canonical text of a value that t holds.
func Respell(text string, t schemas.Type) (string, error) {
	v, err := schemas.Parse(t, text)
	return schemas.Format(t, v), err
}

func isTimestamp(t schemas.Type) bool {
	return t.Kind == schemas.Timestamp || t.Kind == schemas.TimestampTZ
}

// Normalize gives equal numbers one spelling.
func Normalize(t schemas.Type, text string) string {
	switch {
	case t.Kind == schemas.Decimal && strings.Contains(text, "."):
		return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	case t.Kind == schemas.Float && text == "-0":
		return "0"
	}
	return text
}
