package catalog

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// An exclusion or a mask that matches nothing lets the value through, and nobody looks. What is here stops the table first.

// Named is what the configuration says of a table by its own name, and not by a glob.
type Named struct {
	Masked []string
	// Strays has the exclusions and masks under each name that is a slip of the hand for the table's, and is no other table's.
	Strays map[string][]string
}

// Unguarded is the rule of such a finding.
const Unguarded = "the setting cannot take effect"

// findUnguarded adds a finding for each of them.
func (j *judge) findUnguarded() {
	if j.Seen.Partial || j.findingOf(schemas.TableAdded, "").Action == policy.Ignore {
		return
	}
	for setting, patterns := range [...][]string{j.Policy.Excluded, j.Policy.Masked} {
		key := [...]string{"exclude_columns", "mask_columns"}[setting]
		for _, pattern := range patterns {
			if why := j.partOfWhole(pattern); why != "" {
				j.unguarded(pattern, key, why, false)
			} else if near := j.nearMiss(pattern); near != "" {
				j.unguarded(pattern, key, fmt.Sprintf("it names no column; did you mean '%s'?", near), true)
			}
		}
	}
	for _, pattern := range j.Named.Masked {
		if !j.State.Exists() && !slices.ContainsFunc(j.Named.Masked, j.hasMet) {
			j.unguarded(pattern, "mask_columns", "it names no column", true)
		}
	}
	for _, table := range slices.Sorted(maps.Keys(j.Named.Strays)) {
		for _, pattern := range j.Named.Strays[table] {
			if !j.State.Exists() && slices.ContainsFunc(j.inTheClear(), func(c schemas.Column) bool { return means(pattern, c, j.Seen.Expanded) }) {
				j.unguarded(pattern, table, fmt.Sprintf("which names no table, it has no effect; did you mean %s?", j.Policy.Name), true)
			}
		}
	}
}

// unguarded lets an operator go on with a name that may be of a column to come.
func (j *judge) unguarded(pattern, key, why string, mayCome bool) {
	f := Finding{
		Change: schemas.Change{Kind: schemas.DescriptionChanged, New: &schemas.Column{Name: pattern}, Detail: "under " + key + ", " + why},
		Rule:   policy.Rule{Action: policy.Pause, Source: Unguarded}, MayCome: mayCome,
	}
	switch {
	case mayCome && slices.Contains(j.State.ToCome, pattern), slices.ContainsFunc(j.findings, func(other Finding) bool { return other.Source == Unguarded && other.Column() == pattern }):
		return
	case mayCome && j.Resolution != nil && slices.Contains(j.Resolution.Keep, pattern):
		f.Rule = policy.Rule{Action: policy.Log, Source: "resume --keep"}
		j.next.ToCome = append(j.next.ToCome, pattern)
	}
	j.findings = append(j.findings, f)
}

// inTheClear lists the columns whose values land as they are.
func (j *judge) inTheClear() []schemas.Column {
	return slices.DeleteFunc(slices.Clone(j.shape.Columns), func(c schemas.Column) bool {
		id, known := j.base.SlotOf(c)
		return c.Clear != nil || known && id == 0 || j.findingOf(schemas.ColumnAdded, c.Name).Action == policy.Ignore
	})
}

// partOfWhole finds a column that is stored whole, and that a pattern names a part of.
func (j *judge) partOfWhole(pattern string) string {
	for _, c := range j.inTheClear() {
		for end, letter := range pattern {
			field := pattern[:end]
			flattened := letter == '_' && c.Type.Kind == schemas.JSON && c.Element == nil && strings.EqualFold(field, c.Name) && j.Policy.Expands(c.Name, false)
			dotted := letter == '.' && means(field, c, nil) && (c.Type.Kind == schemas.JSON || !strings.ContainsAny(field, "*?["))
			if dotted || flattened && !j.hasMet(pattern) {
				return fmt.Sprintf("it is a part of '%s', which is one value of type %s and cannot be taken apart; name all of that", c.Name, c.Type)
			}
		}
	}
	return ""
}

// hasMet reports whether a pattern names a column that the table has, or has had.
func (j *judge) hasMet(pattern string) bool {
	in := func(s schemas.Shape) bool {
		return slices.ContainsFunc(s.Excluded, func(name string) bool { return means(pattern, schemas.Column{Name: name}, nil) }) ||
			slices.ContainsFunc(s.Columns, func(c schemas.Column) bool { return means(pattern, c, j.Seen.Expanded) })
	}
	for _, history := range j.State.Histories {
		if slices.ContainsFunc(history, func(e Entry) bool { return in(e.Shape) }) {
			return true
		}
	}
	return in(j.shape)
}

var notALetter = regexp.MustCompile(`[\s_.-]`)

// nearMiss finds the new column that a pattern which names none is a slip of the hand for.
func (j *judge) nearMiss(pattern string) string {
	if strings.ContainsAny(pattern, "*?[") || j.hasMet(pattern) {
		return ""
	}
	for _, c := range j.inTheClear() {
		if _, stored := j.base.SlotOf(c); !stored && IsSlip(pattern, c.Name) {
			return c.Name
		}
	}
	return ""
}

// IsSlip reports whether one name may be a slip of the hand for another. Names that differ in a last number are none.
func IsSlip(typed, actual string) bool {
	typed, actual = notALetter.ReplaceAllString(strings.ToLower(typed), ""), notALetter.ReplaceAllString(strings.ToLower(actual), "")
	distance := levenshtein.ComputeDistance(typed, actual)
	numbered := strings.TrimRight(typed, "0123456789") == strings.TrimRight(actual, "0123456789")
	swapped := distance == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(typed))), slices.Sorted(slices.Values([]byte(actual))))
	return distance == 0 || !numbered && (swapped || distance == 1 && len(typed) > 3)
}
