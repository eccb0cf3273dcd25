package edit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"

	"github.com/driftgate/driftgate/internal/cast"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/coltype"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/index"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/snapshot"
)

// rewrite replaces the selected rows. It reads them with the fields that the schema had, which are in the
// same places. The change gets a row as it was, and a copy to change.
func (e Editor) rewrite(ctx context.Context, by filter, had []iceberg.NestedField, change func(was, next []schemas.Value) error) error {
	next := make([]schemas.Value, len(had))
	_, err := e.Append(func(add func([]schemas.Value) error) error {
		return e.each(ctx, by, func(f *snapshot.File, picked *roaring.Bitmap) error {
			e.DeleteAll(f, picked)
			return e.Read(ctx, f, had, picked, func(_ uint32, was []schemas.Value) error {
				copy(next, was)
				if err := change(was, next); err != nil {
					return err
				}
				return add(next)
			})
		})
	})
	return err
}

// assignment gives the value at a place, from a row as it was.
type assignment struct {
	place int
	value func(was []schemas.Value) (schemas.Value, error)
}

// Update makes assignments in the selected rows. A *sinks.BlockedError or sinks.ErrStale means that they do not suit the table.
func (e Editor) Update(ctx context.Context, rows sinks.Selection, set []sinks.Assignment) error {
	by, err := e.filterOf(rows)
	if err != nil || len(set) == 0 {
		return err
	}
	var assignments []assignment
	for _, a := range set {
		made, err := e.assignment(a)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(assignments, func(earlier assignment) bool { return earlier.place == made.place }) {
			return e.misfit(a.Column.Name, errors.New("it is assigned twice"))
		}
		assignments = append(assignments, made)
	}
	return e.rewrite(ctx, by, e.Schema().Fields(), func(was, next []schemas.Value) (err error) {
		for _, a := range assignments {
			if next[a.place], err = a.value(was); err != nil {
				return e.misfit(e.Schema().Field(a.place).Name, err)
			}
		}
		return nil
	})
}

func (e Editor) misfit(column string, cause error) error {
	return &sinks.BlockedError{Column: column, Reason: fmt.Sprintf("column %q of %s cannot be set: %v", column, e.Table.Name, cause)}
}

func (e Editor) assignment(a sinks.Assignment) (assignment, error) {
	place, from := e.place(a.Column.Name), e.place(a.From)
	if place < 0 || a.From != "" && from < 0 {
		return assignment{}, e.stale()
	}
	stored := coltype.Of(e.Schema().Field(place).Type)
	if a.From == "" {
		v, err := parse(stored, a.Value)
		if err != nil {
			return assignment{}, e.misfit(a.Column.Name, err)
		}
		return assignment{place, func([]schemas.Value) (schemas.Value, error) { return v, nil }}, nil
	}
	convert := schemas.Converter(coltype.Of(e.Schema().Field(from).Type), stored)
	return assignment{place, func(was []schemas.Value) (schemas.Value, error) {
		if convert == nil || was[from].State() != schemas.Present {
			return was[from], nil
		}
		return convert(was[from], new(schemas.Arena))
	}}, nil
}

// parse reads a value that a column of the stored type can hold.
func parse(stored schemas.Type, text string) (schemas.Value, error) {
	v, err := schemas.Parse(stored, text)
	if check := coltype.Check(stored); err == nil && check != nil {
		err = check(v)
	}
	return v, err
}

// Convert rewrites all rows under a schema in which the field at a place is a new one. The types are what
// the column means before and after. It fails with a *sinks.BlockedError if a value would not come back the same.
func (e Editor) Convert(ctx context.Context, next *iceberg.Schema, place int, from, to schemas.Type) error {
	had := e.Schema().Fields()
	before, after := coltype.Of(had[place].Type), coltype.Of(next.Field(place).Type)
	e.SetSchema(next)
	return e.rewrite(ctx, filter{}, had, func(was, next []schemas.Value) (err error) {
		if was[place].State() != schemas.Present {
			return nil
		}
		text, exact := cast.Exactly(schemas.Format(before, was[place]), from, to)
		if next[place], err = parse(after, text); !exact || err != nil {
			name := had[place].Name
			return &sinks.BlockedError{Column: name, Lossy: true, Reason: fmt.Sprintf("column %q of %s has a value that would not come back the same from %s", name, e.Table.Name, to)}
		}
		return nil
	})
}

// CheckKey fails with a *sinks.BlockedError if stored rows collide or hold NULL under a key.
func (e Editor) CheckKey(ctx context.Context, key []iceberg.NestedField) error {
	lossy := func(column, fault string) error {
		return &sinks.BlockedError{Column: column, Lossy: true, Reason: fmt.Sprintf("%s cannot have that key, since stored rows %s", e.Table.Name, fault)}
	}
	hasher, seen := index.NewHasher(key), &index.Set{}
	defer seen.Clear()
	return e.each(ctx, filter{}, func(f *snapshot.File, live *roaring.Bitmap) error {
		return e.Read(ctx, f, key, live, func(_ uint32, values []schemas.Value) error {
			if at := slices.IndexFunc(values, func(v schemas.Value) bool { return v.State() != schemas.Present }); at >= 0 {
				return lossy(key[at].Name, fmt.Sprintf("hold NULL in %q", key[at].Name))
			}
			if isNew, err := seen.Add(hasher.Sum(values)); isNew || err != nil {
				return err
			}
			return lossy("", "would share one")
		})
	})
}
