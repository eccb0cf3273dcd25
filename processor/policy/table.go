package policy

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schemas"
)

// Table is the effective policy of one table, with nothing left to inherit.
type Table struct {
	Name        string                      `json:"name"`
	Mode        Mode                        `json:"schema_drift_mode"`
	Rules       map[schemas.ChangeKind]Rule `json:"rules"`
	OnBadRecord Action                      `json:"on_bad_record"`
	PauseScope  Scope                       `json:"pause_scope"`
	Destination string                      `json:"destination"`
	WriteMode   WriteMode                   `json:"write_mode"`
	Nested      Nested                      `json:"nested"`
	Locked      bool                        `json:"lock_policy"`
	Excluded    []string                    `json:"exclude_columns,omitempty"`
	Masked      []string                    `json:"mask_columns,omitempty"`
	SyncedAt    *bool                       `json:"synced_at,omitempty"`
	Renames     map[string]string           `json:"renames,omitempty"`
	Shards      string                      `json:"shards,omitempty"`
	Key         []string                    `json:"key,omitempty"`
}

// Rule is an action and the setting that gave it.
type Rule struct {
	Action Action `json:"action"`
	Source string `json:"source"`
}

// For works out a table's policy, for a Policy that has passed Validate. A
// table's rules come before its mode, and both before the pipeline's.
func (p Policy) For(table string) Table {
	t := Table{
		Name: table, Rules: map[schemas.ChangeKind]Rule{}, Renames: map[string]string{},
		OnBadRecord: Pause, PauseScope: ScopePipeline, Destination: "{schema}.{table}", WriteMode: Upsert,
		Nested: Nested{Objects: Preserve, Arrays: Preserve, Fields: map[string]Layout{}},
	}
	t.overlay(Settings{Mode: ModePause}, "default ")
	t.overlay(p.Settings, "")
	for _, name := range matching(p.Tables, table) {
		override := p.Tables[name]
		t.overlay(override.Settings, "tables."+name+".")
		t.Shards = cmp.Or(override.Shards, t.Shards)
		if len(override.Key) > 0 {
			t.Key = override.Key
		}
		maps.Copy(t.Renames, override.Renames)
	}
	t.Excluded, t.Masked = columnsOf(p.ExcludeColumns, table), columnsOf(p.MaskColumns, table)
	return t
}

func columnsOf(byTable map[string][]string, table string) (columns []string) {
	for _, pattern := range slices.Sorted(maps.Keys(byTable)) {
		if excludesFrom(pattern, table) {
			columns = append(columns, byTable[pattern]...)
		}
	}
	return columns
}

// excludesFrom reports whether a name under exclude_columns or mask_columns means a table. A near
// miss would let a secret through, so letter case does not count and the schema may be left off.
func excludesFrom(pattern, table string) bool {
	_, bare, qualified := strings.Cut(table, ".")
	return matchAnyCase(pattern, table) || qualified && matchAnyCase(pattern, bare)
}

func matchAnyCase(pattern, name string) bool {
	return Match(strings.ToLower(pattern), strings.ToLower(name))
}

// Unmatched lists the names under tables, exclude_columns and mask_columns that mean none of these tables.
func (p Policy) Unmatched(tables []string) (settings []string) {
	look := func(key string, patterns []string, means func(pattern, table string) bool) {
		for _, pattern := range patterns {
			if !slices.ContainsFunc(tables, func(table string) bool { return means(pattern, table) }) {
				settings = append(settings, key+"."+pattern)
			}
		}
	}
	look("tables", slices.Sorted(maps.Keys(p.Tables)), Match)
	look("exclude_columns", slices.Sorted(maps.Keys(p.ExcludeColumns)), excludesFrom)
	look("mask_columns", slices.Sorted(maps.Keys(p.MaskColumns)), excludesFrom)
	return settings
}

func (t *Table) overlay(s Settings, origin string) {
	if slices.Contains(Modes(), s.Mode) {
		t.Mode = s.Mode
		for _, kind := range Kinds() {
			t.Rules[kind] = Rule{s.Mode.action(kind), fmt.Sprintf("%sschema_drift_mode: %s", origin, s.Mode)}
		}
	}
	for kind, action := range s.Rules {
		t.Rules[kind] = Rule{action, fmt.Sprintf("%srules.%s: %s", origin, kind, action)}
	}
	t.OnBadRecord = cmp.Or(s.OnBadRecord, t.OnBadRecord)
	t.PauseScope = cmp.Or(s.PauseScope, t.PauseScope)
	t.Destination = cmp.Or(s.Destination, t.Destination)
	t.WriteMode = cmp.Or(s.WriteMode, t.WriteMode)
	t.Nested.Objects = cmp.Or(s.Nested.Objects, t.Nested.Objects)
	t.Nested.Arrays = cmp.Or(s.Nested.Arrays, t.Nested.Arrays)
	maps.Copy(t.Nested.Fields, s.Nested.Fields)
	t.SyncedAt = cmp.Or(s.SyncedAt, t.SyncedAt)
	if s.LockPolicy != nil {
		t.Locked = *s.LockPolicy
	}
}

// Decide gives the verdict on one change, taken alone.
func (t Table) Decide(c schemas.Change) Rule {
	rule, governed := t.Rules[c.Kind]
	switch {
	case !governed:
		return Rule{Action: Log}
	case c.Replaces != "" && rule.Action != Fail:
		return Rule{Pause, fmt.Sprintf("it may be the excluded or masked column '%s' under a new name", c.Replaces)}
	case c.Kind == schemas.TypeChanged && rule.Action == Apply && c.Old.Type.Kind == schemas.Text && isNumber(c.New.Type):
		return Rule{Reject, rule.Source + ", but no policy turns text into a number"}
	}
	return rule
}

func isNumber(t schemas.Type) bool {
	return t.Kind == schemas.Int || t.Kind == schemas.Float || t.Kind == schemas.Decimal
}

// Excludes reports whether a column is to be left out, in whatever letter case.
func (t Table) Excludes(column string) bool {
	return slices.ContainsFunc(t.Excluded, func(pattern string) bool { return matchAnyCase(pattern, column) })
}

// Expands reports whether a nested field is to be flattened or normalized.
func (t Table) Expands(field string, array bool) bool {
	if array {
		return cmp.Or(t.Nested.Fields[field], t.Nested.Arrays) == Normalize
	}
	return cmp.Or(t.Nested.Fields[field], t.Nested.Objects) == Flatten
}

// Match reports whether a name is the pattern or matches it as a glob.
func Match(pattern, name string) bool {
	// A slash is a character like any other in a table's or a column's name.
	hide := strings.NewReplacer("/", "\x00")
	matched, _ := path.Match(hide.Replace(pattern), hide.Replace(name))
	return matched || pattern == name
}

// matching returns the keys that match a table, the least exact first.
func matching[V any](byPattern map[string]V, table string) []string {
	exactness := func(pattern string) int {
		if pattern == table {
			return len(table) + 1
		}
		return min(len(table), len(pattern)-strings.Count(pattern, "*")-strings.Count(pattern, "?"))
	}
	patterns := slices.DeleteFunc(slices.Sorted(maps.Keys(byPattern)), func(p string) bool { return !Match(p, table) })
	slices.SortStableFunc(patterns, func(a, b string) int { return cmp.Compare(exactness(a), exactness(b)) })
	return patterns
}
