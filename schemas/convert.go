package schemas

import "github.com/driftgate/driftgate/schemas/internal/scalar"

// Converter returns a function that turns a Present value of one type into the
// same value of another. It never rounds, cuts or wraps: it fails instead, with
// an error that names the kind of value and not the value. Text converts only
// if Format would give the same text back, so "007" is no integer.
//
// Converter returns nil when values need neither a change nor a check.
func Converter(from, to Type) func(Value, *Arena) (Value, error) {
	source := from.scalar()
	target := to.scalar()
	if !scalar.NeedsConversion(source, target) {
		return nil
	}
	change := scalar.KindConverter(source, target)
	return func(v Value, arena *Arena) (Value, error) {
		changed, err := change(scalar.Value(v), (*scalar.Arena)(arena))
		if err != nil {
			return Value{}, err
		}
		changed, err = scalar.Fit(target, changed)
		return Value(changed), err
	}
}
