package catalog

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/ddl"
	"github.com/driftgate/driftgate/processor/internal/mask"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
)

// The source's catalog is the present, and the stream may be hours behind it. So a table keeps what was seen there, and when.

// Observed is what the catalog has shown of a stream's source table. It is replaced, and never changed in place.
type Observed struct {
	// Server is the identity of the one that was looked at, and At its clock, in microseconds, when a change was last seen.
	Server string `json:"server"`
	At     int64  `json:"at"`
	// Name is the table's last known one, as schema.table.
	Name    string           `json:"name"`
	ID      string           `json:"id,omitempty"`
	Gone    bool             `json:"gone,omitempty"`
	Storage []string         `json:"storage,omitempty"`
	Columns []ObservedColumn `json:"columns,omitempty"`
	// Rename is the one by which the table left the stream, or came to it.
	Rename *TableRename `json:"rename,omitempty"`
	// Complaint is the doubt that was last raised for a table or a column that is not where its records put it.
	Complaint string `json:"complaint,omitempty"`
}

// TableRename stands in for the statement that PostgreSQL does not send.
type TableRename struct {
	Left  bool       `json:"left,omitempty"`
	Other string     `json:"other"`
	At    order.Mark `json:"at"`
}

// ObservedColumn is one column through its renames.
type ObservedColumn struct {
	// Names has the present one last.
	Names  []string     `json:"names"`
	ID     int          `json:"id,omitempty"`
	Native string       `json:"native"`
	Type   schemas.Type `json:"type"`
	Labels []string     `json:"labels,omitempty"`
	// Changed is when it was first seen, or last seen to have been renamed, retyped or dropped.
	Changed int64 `json:"changed"`
	// Added and Retyped say that this was seen to happen.
	Added   bool `json:"added,omitempty"`
	Retyped bool `json:"retyped,omitempty"`
	Gone    bool `json:"gone,omitempty"`
	// Fill is what the rows from before it hold, if that is known. Value goes with FilledWithDefault.
	Fill  ddl.Fill `json:"fill,omitempty"`
	Value string   `json:"value,omitempty"`
}

// Name returns the present one.
func (c ObservedColumn) Name() string { return c.Names[len(c.Names)-1] }

// These bound what is kept of the past.
const (
	mostNames       = 8
	mostGoneColumns = 32
)

// Look is what the source has of a stream's table now.
type Look struct {
	Server database.Server
	// Table is the one with the stream's name, or else the one that had that name, or nil.
	Table *database.Table
}

// SourceTable names a stream's table as its records do, or else as the fallback does.
func (s *State) SourceTable(stream, fallback string) string {
	source := s.Sources[stream]
	switch {
	case strings.Contains(source.Name, ".") && !source.InKey:
		return source.Name
	case source.InKey || strings.Contains(source.Record, ".") && !strings.Contains(source.String(), "/"):
		return source.Table()
	case source.Name != "":
		schema, _, _ := strings.Cut(fallback, ".")
		return schema + "." + source.Name
	case s.Setup.Sharded:
		return Source{Name: stream}.Table()
	}
	return fallback
}

// IsNamedAfter reports whether a stream's topic is named after its table, as it is unless a transform routes it.
func (s *State) IsNamedAfter(stream string) bool {
	return strings.HasSuffix(stream, "."+s.SourceTable(stream, "?"))
}

// LiveStreams lists those that still feed the table.
func (s *State) LiveStreams() []string { return slices.DeleteFunc(s.Streams(), s.isRetired) }

// Change is what a look shows that may have changed rows with no record.
type Change struct {
	// Rewritten is set if rows were replaced at once, as by a truncate or an ALTER.
	Rewritten bool
	// Others words the rest.
	Others []string
}

// Next takes in a look. It returns o itself if that shows nothing new, or is an older one. o may be nil.
func (o *Observed) Next(look Look) (*Observed, Change) {
	now, t := look.Server.Now.UnixMicro(), look.Table
	known := o != nil && o.Server == look.Server.Identity
	switch {
	case known && now < o.At, !known && t == nil:
		return o, Change{}
	case !known:
		first := &Observed{Server: look.Server.Identity, At: now, Name: t.String(), ID: t.ID, Storage: storageOf(t)}
		for _, c := range t.Columns {
			first.Columns = append(first.Columns, firstSeen(c, now))
		}
		if o != nil {
			first.Complaint = o.Complaint
		}
		return first, Change{}
	}
	next, change := *o, Change{}
	if next.Gone = t == nil; !next.Gone {
		change = next.follow(t, o.Gone, now)
	}
	if reflect.DeepEqual(&next, o) {
		return o, change
	}
	next.At = now
	return &next, change
}

func storageOf(t *database.Table) (parts []string) {
	for _, part := range t.Storage {
		parts = append(parts, part.ID)
	}
	return parts
}

func firstSeen(c database.Column, now int64) ObservedColumn {
	seen := ObservedColumn{Names: []string{c.Name}, ID: c.ID, Native: c.Native, Type: c.Type, Labels: c.Labels, Changed: now}
	if c.Missing != nil {
		seen.Fill = ddl.FilledWithDefault
		seen.Value = *c.Missing
	}
	return seen
}

// follow changes a copy of what was observed to what the table is now.
func (o *Observed) follow(t *database.Table, wasGone bool, now int64) (change Change) {
	storage := storageOf(t)
	change.Rewritten = slices.ContainsFunc(o.Storage, func(part string) bool { return !slices.Contains(storage, part) }) ||
		slices.ContainsFunc(t.Storage, func(part database.Part) bool { return !part.BornEmpty && !slices.Contains(o.Storage, part.ID) })
	columns := slices.Clone(o.Columns)
	if wasGone || t.ID != o.ID {
		change = Change{Others: []string{"the source has put another table in its place"}}
		for i := range columns {
			columns[i].ID = 0 // They go by their names.
		}
	}
	var present []ObservedColumn
	for _, c := range t.Columns {
		at := slices.IndexFunc(columns, func(old ObservedColumn) bool {
			return !old.Gone && (old.ID == c.ID && c.ID != 0 || old.ID == 0 && old.Name() == c.Name)
		})
		seen := firstSeen(c, now)
		if at >= 0 {
			seen = columns[at].follow(c, now, &change)
			columns = slices.Delete(columns, at, at+1)
		} else if seen.Added = true; seen.Fill == 0 && t.Fills && !change.Rewritten && t.ID == o.ID {
			seen.Fill = ddl.FilledWithNull
		}
		if t.ID == o.ID && slices.ContainsFunc(o.Columns, func(old ObservedColumn) bool { return !old.Gone && old.Name() == c.Name && old.ID != c.ID }) {
			change.Others = append(change.Others, fmt.Sprintf("another column has taken the name '%s' at the source", c.Name))
		}
		present = append(present, seen)
	}
	o.Name, o.ID, o.Storage, o.Columns = t.String(), t.ID, storage, append(present, asGone(columns, now)...)
	return change
}

func (c ObservedColumn) follow(now database.Column, at int64, change *Change) ObservedColumn {
	if c.Name() != now.Name {
		c.Names = append(slices.Clone(c.Names[max(len(c.Names)+1-mostNames, 0):]), now.Name)
		c.Changed = at
	}
	if c.Native != now.Native {
		if now.ID == 0 && !now.Type.Holds(c.Type) { // Where columns have ids, the storage tells.
			change.Others = append(change.Others, fmt.Sprintf("the source has converted the values of column '%s'", now.Name))
		}
		c.Changed = at
		c.Retyped = true
	}
	if slices.ContainsFunc(c.Labels, func(label string) bool { return now.Labels != nil && !slices.Contains(now.Labels, label) }) {
		change.Others = append(change.Others, fmt.Sprintf("the source has renamed or removed a label of column '%s'", now.Name))
	}
	c.ID, c.Native, c.Type, c.Labels = now.ID, now.Native, now.Type, now.Labels
	return c
}

// asGone marks columns as dropped, and keeps those that were so last.
func asGone(columns []ObservedColumn, now int64) []ObservedColumn {
	for i := range columns {
		if !columns[i].Gone {
			columns[i].Gone = true
			columns[i].Changed = now
		}
	}
	slices.SortStableFunc(columns, func(a, b ObservedColumn) int { return cmp.Compare(b.Changed, a.Changed) })
	return columns[:min(len(columns), mostGoneColumns)]
}

// only returns the one column that has ever had a name. If several have, the catalog does not prove which a record means.
func (o *Observed) only(name string) (found *ObservedColumn) {
	for i := range o.Columns {
		if slices.Contains(o.Columns[i].Names, name) {
			if found != nil {
				return nil
			}
			found = &o.Columns[i]
		}
	}
	return found
}

// between lists what the catalog proves of the columns that come and go from one shape to another. latest is the last record of the first.
func (o *Observed) between(from, to schemas.Shape, latest order.Mark) (changes []ddl.ColumnChange) {
	if o == nil || o.ID == "" {
		return nil
	}
	renamed := map[string]bool{}
	for _, old := range from.Columns {
		c := o.only(old.Name)
		if c == nil || c.ID == 0 || to.Index(old) >= 0 {
			continue
		}
		at := slices.IndexFunc(to.Columns, func(next schemas.Column) bool { return o.only(next.Name) == c })
		if at >= 0 {
			renamed[to.Columns[at].Name] = true
			changes = append(changes, ddl.ColumnChange{Old: strings.ToLower(old.Name), New: strings.ToLower(to.Columns[at].Name)})
		} else if c.Gone {
			changes = append(changes, ddl.ColumnChange{Old: strings.ToLower(old.Name)})
		}
	}
	// An old column has its missing value too. One may seem new after a rename that was not seen, or once the connector sends it.
	for _, next := range slices.Backward(to.Columns) {
		if from.Index(next) >= 0 || renamed[next.Name] {
			break
		}
		if c := o.only(next.Name); c != nil && latest.Time < c.Changed && c.fillsAs(next) && (c.Added || o.accountsFor(from, to)) {
			changes = append(changes, ddl.ColumnChange{New: strings.ToLower(next.Name), Fill: c.Fill})
		}
	}
	return changes
}

// fillsAs reports whether the earlier rows' value is known, for the type that the column has on the wire.
func (c *ObservedColumn) fillsAs(sent schemas.Column) bool {
	return c.Fill == ddl.FilledWithNull || c.Fill == ddl.FilledWithDefault && !c.Retyped && c.Type.Kind == mask.Clear(sent).Type.Kind && !sent.Masked
}

// accountsFor reports whether every column that one shape has and the next lacks was seen at the source.
func (o *Observed) accountsFor(from, to schemas.Shape) bool {
	return !slices.ContainsFunc(from.Columns, func(c schemas.Column) bool { return to.Index(c) < 0 && o.only(c.Name) == nil })
}
