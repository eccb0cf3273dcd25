package policy

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schemas"
)

// Error is one fault in a Policy.
type Error struct {
	// Path holds the configuration keys that lead to the fault.
	Path    []string
	Problem string
	// Word is the wrong word and Valid lists the right ones, where there is such a list.
	Word  string
	Valid []string
}

func (e *Error) Error() string {
	text := strings.Join(e.Path, ".") + ": " + e.Problem
	if len(e.Valid) > 0 {
		text += "; use one of " + strings.Join(e.Valid, ", ")
	}
	return text
}

// Validate returns every fault in p, each an *Error, joined.
func (p Policy) Validate() error {
	var v validator
	v.settings(nil, p.Settings)
	for _, name := range p.ExcludeTables {
		v.table(p, []string{"exclude_tables"}, name)
	}
	for _, name := range slices.Sorted(maps.Keys(p.ExcludeColumns)) {
		v.private(p, "exclude_columns", name, p.ExcludeColumns[name])
	}
	for _, name := range slices.Sorted(maps.Keys(p.MaskColumns)) {
		v.private(p, "mask_columns", name, p.MaskColumns[name])
	}
	for _, name := range slices.Sorted(maps.Keys(p.Tables)) {
		v.override(p, name)
	}
	return errors.Join(v.faults...)
}

type validator struct{ faults []error }

func (v *validator) refuse(at []string, problem string) {
	v.faults = append(v.faults, &Error{Path: at, Problem: problem})
}

func under(at []string, keys ...string) []string { return slices.Concat(at, keys) }

// oneOf refuses a word that is set and not among the valid ones.
func oneOf[T ~string](v *validator, at []string, what string, word T, valid ...T) bool {
	if word == "" || slices.Contains(valid, word) {
		return true
	}
	fault := &Error{Path: at, Word: string(word), Problem: fmt.Sprintf("%q is not %s", word, what)}
	for _, w := range valid {
		fault.Valid = append(fault.Valid, string(w))
	}
	v.faults = append(v.faults, fault)
	return false
}

func (v *validator) settings(at []string, s Settings) {
	oneOf(v, under(at, "schema_drift_mode"), "a mode", s.Mode, Modes()...)
	oneOf(v, under(at, "on_bad_record"), "an action for bad records", s.OnBadRecord, Pause, Reject, Fail)
	oneOf(v, under(at, "pause_scope"), "a scope", s.PauseScope, ScopePipeline, ScopeTable)
	oneOf(v, under(at, "write_mode"), "a write mode", s.WriteMode, Upsert, SoftDelete, Append)
	oneOf(v, under(at, "nested", "objects"), "a layout for objects", s.Nested.Objects, Preserve, Flatten)
	oneOf(v, under(at, "nested", "arrays"), "a layout for arrays", s.Nested.Arrays, Preserve, Normalize, Native)
	for _, field := range slices.Sorted(maps.Keys(s.Nested.Fields)) {
		oneOf(v, under(at, "nested", "fields", field), "a layout", s.Nested.Fields[field], Preserve, Flatten, Normalize, Native)
	}
	for _, kind := range slices.Sorted(maps.Keys(s.Rules)) {
		v.rule(under(at, "rules", string(kind)), kind, s.Rules[kind])
	}
	v.destination(under(at, "destination"), s.Destination)
}

func (v *validator) rule(at []string, kind schemas.ChangeKind, action Action) {
	switch {
	case kind == "" || action == "":
		v.refuse(at, "a rule needs a kind of change and an action, as in column_dropped: keep")
	case oneOf(v, at, "a kind of change", kind, Kinds()...):
		oneOf(v, at, "an action for "+string(kind), action, Actions(kind)...)
	}
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

func (v *validator) destination(at []string, template string) {
	for _, word := range placeholder.FindAllString(template, -1) {
		oneOf(v, at, "a placeholder", word, "{schema}", "{table}", "{db}", "{topic}")
	}
	if parts := strings.Split(template, "."); template != "" && (len(parts) > 2 || slices.Contains(parts, "")) {
		v.refuse(at, fmt.Sprintf("%q is not a destination; write TABLE or SCHEMA.TABLE", template))
	}
}

func (v *validator) glob(at []string, pattern string) {
	if _, err := path.Match(pattern, ""); err != nil {
		v.refuse(at, fmt.Sprintf("%q is not a valid glob; close its [ or put \\ before it", pattern))
	}
}

// table refuses a topic's name where a table's belongs, since it would match nothing.
func (v *validator) table(p Policy, at []string, pattern string) {
	v.glob(at, pattern)
	sharded := slices.ContainsFunc(slices.Collect(maps.Keys(p.Tables)), func(name string) bool {
		return p.Tables[name].Shards != "" && Match(pattern, name)
	})
	if parts := strings.Split(pattern, "."); len(parts) > 2 && !sharded {
		v.refuse(at, fmt.Sprintf("%q matches no table, since tables are named SCHEMA.TABLE; write %q", pattern, strings.Join(parts[len(parts)-2:], ".")))
	}
}

// private refuses a path into a field that is stored whole, which would let the value through.
func (v *validator) private(p Policy, key, name string, columns []string) {
	at, t := []string{key, name}, p.For(name)
	v.table(p, at, name)
	for _, column := range columns {
		v.glob(at, column)
		for end, letter := range column {
			if field := column[:end]; letter == '.' && !t.Expands(field, false) && !t.Expands(field, true) {
				v.refuse(at, fmt.Sprintf("%q cannot be singled out of %q, which is stored whole; name all of that, or flatten or normalize it under nested", column, field))
				break
			}
		}
	}
}

func (v *validator) override(p Policy, name string) {
	at, override := []string{"tables", name}, p.Tables[name]
	v.table(p, at, name)
	v.settings(at, override.Settings)
	isGlob := strings.ContainsAny(name, "*?[")
	if !isGlob && p.excludesTable(name) {
		v.refuse(at, "the table is also under exclude_tables; remove it from one of the two")
	}
	if override.Shards != "" {
		if _, err := regexp.Compile(override.Shards); err != nil {
			v.refuse(under(at, "shards"), "not a regular expression: "+err.Error())
		} else if isGlob {
			v.refuse(under(at, "shards"), "shards feed one table; name it without a glob")
		}
	}
	excluded := p.For(name)
	for i, column := range override.Key {
		switch {
		case column == "" || slices.Contains(override.Key[:i], column):
			v.refuse(under(at, "key"), "name each of the key's columns once")
		case excluded.Excludes(column):
			v.refuse(under(at, "key"), fmt.Sprintf("%q is under exclude_columns, and a key's column cannot be left out", column))
		}
	}
	for _, from := range slices.Sorted(maps.Keys(override.Renames)) {
		switch to := override.Renames[from]; {
		case to == "" || to == from:
			v.refuse(under(at, "renames", from), "give the column's new name")
		case excluded.Excludes(from) != excluded.Excludes(to):
			v.refuse(under(at, "renames", from), fmt.Sprintf("only one of %q and %q is under exclude_columns; exclude both or neither", from, to))
		}
	}
}
