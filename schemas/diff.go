package schemas

import (
	"fmt"
	"slices"
	"strings"
)

// ChangeKind is a kind of difference between two shapes: a row of the drift policy.
type ChangeKind string

// The kinds of change.
const (
	TableAdded      ChangeKind = "table_added"
	ColumnAdded     ChangeKind = "column_added"
	ColumnDropped   ChangeKind = "column_dropped"
	TypeWidened     ChangeKind = "type_widened"
	PrecisionRaised ChangeKind = "precision_raised"
	TypeNarrowed    ChangeKind = "type_narrowed"
	TypeChanged     ChangeKind = "type_changed"
	KeyChanged      ChangeKind = "key_changed"
	TableTruncated  ChangeKind = "table_truncated"
	// TableRenamed, TableReplaced and ColumnRenamed are what the source's own statements show. Diff never gives them.
	TableRenamed  ChangeKind = "table_renamed"
	TableReplaced ChangeKind = "table_replaced"
	ColumnRenamed ChangeKind = "column_renamed"
	// TableRemoved and DescriptionChanged are logged and never block.
	TableRemoved       ChangeKind = "table_removed"
	DescriptionChanged ChangeKind = "description_changed"
)

// Change is one difference between two shapes.
type Change struct {
	Kind ChangeKind
	// Old and New are the column on each side that has it.
	Old, New *Column
	// Detail says what a DescriptionChanged or KeyChanged change is about.
	Detail string
	// RenamedTo names an added column whose type and place suggest that this dropped one was renamed.
	RenamedTo string
	// Replaces names an excluded or masked column that vanished just as this one appeared.
	Replaces string
}

// Column names the column that changed, or is empty for a change of the whole table.
func (c Change) Column() string {
	switch {
	case c.New != nil:
		return c.New.Name
	case c.Old != nil:
		return c.Old.Name
	}
	return ""
}

// Diff lists what changed from one shape to the next: drops first, then
// additions and changes in the new shape's order, then the key.
func Diff(from, to Shape) []Change {
	var changes []Change
	for i := range from.Columns {
		old := &from.Columns[i]
		switch {
		case to.Index(*old) >= 0:
		case slices.Contains(to.Excluded, old.Name):
			changes = append(changes, Change{Kind: DescriptionChanged, Old: old, Detail: "now excluded"})
		default:
			changes = append(changes, Change{Kind: ColumnDropped, Old: old, RenamedTo: likelyRename(from, to, i)})
		}
	}
	var order []int
	for i := range to.Columns {
		column := &to.Columns[i]
		at := from.Index(*column)
		if at < 0 {
			changes = append(changes, Change{Kind: ColumnAdded, New: column, Replaces: vanishedSecret(from, to, column)})
			continue
		}
		order = append(order, at)
		if change, ok := diffColumn(&from.Columns[at], column); ok {
			changes = append(changes, change)
		}
	}
	if !slices.IsSorted(order) {
		changes = append(changes, Change{Kind: DescriptionChanged, Detail: "column order"})
	}
	if !sameKey(from, to) {
		detail := fmt.Sprintf("(%s) to (%s)", strings.Join(from.Key, ", "), strings.Join(to.Key, ", "))
		changes = append(changes, Change{Kind: KeyChanged, Detail: detail})
	}
	return changes
}

// TypeChange names the change from one type to a different one.
func TypeChange(from, to Type) ChangeKind {
	switch {
	case from.Of != "" && to.Of != "":
		return TypeChange(from.Element(), to.Element())
	case from.Kind != to.Kind || from.Of != to.Of:
		return TypeChanged
	case to.Holds(from) && (from.Kind == Decimal || from.scalar().HasSeconds()):
		return PrecisionRaised
	case to.Holds(from):
		return TypeWidened
	case from.Holds(to):
		return TypeNarrowed
	}
	return TypeChanged
}

func diffColumn(old, column *Column) (Change, bool) {
	change := Change{Kind: DescriptionChanged, Old: old, New: column}
	var details []string
	if !old.Type.Same(column.Type) {
		from, to := comparableTypes(old, column)
		if !from.Same(to) {
			change.Kind = TypeChange(from, to)
			return change, true
		}
		details = append(details, "type's description")
	}
	note := func(differs bool, what string) {
		if differs {
			details = append(details, what)
		}
	}
	note(old.Clear != nil && column.Clear != nil && !old.sentType().Same(column.sentType()), "type before the mask")
	note(old.Name != column.Name, "name's spelling")
	note(old.Nullable != column.Nullable, "nullability")
	note((old.Default == nil) != (column.Default == nil) || old.Default != nil && *old.Default != *column.Default, "default")
	note(old.Labels != column.Labels, "enum labels")
	note(old.Comment != column.Comment, "comment")
	note(old.Masked != column.Masked, "the connector's masking")
	change.Detail = strings.Join(details, ", ")
	return change, len(details) > 0
}

// comparableTypes sets aside what only one of the two descriptions could show.
func comparableTypes(old, column *Column) (from, to Type) {
	switch {
	case old.MaybeBool && column.MaybeBool && (old.Type.Kind == Bool || column.Type.Kind == Bool):
		return old.Type, old.Type
	case old.Bare != nil && column.Bare == nil && !old.readsOtherwise():
		return *old.Bare, column.Type
	case old.Bare == nil && column.Bare != nil && !column.readsOtherwise():
		return old.Type, *column.Bare
	}
	return old.Type, column.Type
}

// readsOtherwise reports whether the propagated type gives the same bytes another
// value: an unsigned integer for a wrapped one, or binary for its encoded text.
func (c *Column) readsOtherwise() bool {
	return c.Bare.Kind == Int && c.Type.Kind == Decimal || c.Bare.Kind == Text && c.Type.Kind == Bytes
}

// likelyRename finds a new column of the same type in the dropped one's place,
// counted among its neighbours that are still there.
func likelyRename(from, to Shape, dropped int) string {
	place := func(s, other Shape, i int) (kept, sinceKept int) {
		for _, c := range s.Columns[:i] {
			if sinceKept++; other.Index(c) >= 0 {
				kept, sinceKept = kept+1, 0
			}
		}
		return kept, sinceKept
	}
	old := from.Columns[dropped]
	wantKept, wantSince := place(from, to, dropped)
	for i, c := range to.Columns {
		if c.Child != old.Child || !c.sentType().Same(old.sentType()) || c.Clear != nil && old.Clear == nil || from.Index(c) >= 0 {
			continue
		}
		if kept, since := place(to, from, i); kept == wantKept && since == wantSince {
			return c.Name
		}
	}
	return ""
}

func vanishedSecret(from, to Shape, added *Column) string {
	if slices.Contains(from.Excluded, added.Name) {
		return ""
	}
	for _, name := range from.Excluded {
		if !slices.Contains(to.Excluded, name) && to.Find(name) < 0 {
			return name
		}
	}
	for _, c := range from.Columns {
		if c.Clear != nil && added.Clear == nil && to.Index(c) < 0 && !slices.Contains(to.Excluded, c.Name) {
			return c.Name
		}
	}
	return ""
}

func sameKey(from, to Shape) bool {
	if len(from.Key) != len(to.Key) {
		return false
	}
	for _, name := range to.Key {
		if at := to.Find(name); at >= 0 {
			if i := from.Index(to.Columns[at]); i >= 0 {
				name = from.Columns[i].Name
			}
		}
		if !slices.Contains(from.Key, name) {
			return false
		}
	}
	return true
}
