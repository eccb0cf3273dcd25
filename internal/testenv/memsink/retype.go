package memsink

import (
	"strings"

	"github.com/driftgate/driftgate/schemas"
)

// retype returns a value's text in another type, and reports whether it would come back the same.
func retype(text string, from, to schemas.Type) (string, bool) {
	if from.Kind == schemas.Text && to.Kind == schemas.Decimal && !showsScale(text, to) {
		return "", false
	}
	converted, err := convert(text, from, to)
	if err != nil {
		return "", false
	}
	back, err := convert(converted, to, from)
	return converted, err == nil && normalize(from, back) == normalize(from, text)
}

// showsScale reports whether a number is spelt as a warehouse prints that decimal, with all digits of its scale.
func showsScale(text string, decimal schemas.Type) bool {
	_, fraction, _ := strings.Cut(text, ".")
	return decimal.Size == 0 || len(fraction) == max(decimal.Scale, 0)
}

// convert adds to schemas.Converter the casts that only a warehouse makes.
func convert(text string, from, to schemas.Type) (string, error) {
	switch {
	case isTimestamp(from) && to.Kind == schemas.Date:
		day, _, _ := strings.Cut(text, "T")
		return respell(day, to)
	case from.Kind == schemas.Decimal && to.Kind == schemas.Float:
		return respell(text, to)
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

func respell(text string, t schemas.Type) (string, error) {
	v, err := schemas.Parse(t, text)
	return schemas.Format(t, v), err
}

func isTimestamp(t schemas.Type) bool {
	return t.Kind == schemas.Timestamp || t.Kind == schemas.TimestampTZ
}
