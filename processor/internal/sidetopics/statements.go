package sidetopics

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/driftgate/driftgate/internal/ddl"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/schemas"
)

// Fate is what a statement means for a table's name.
type Fate int

// The fates.
const (
	// Altered has Columns. The copy and swap of an online schema change is one too.
	Altered Fate = iota + 1
	// Reused gives the Column's name to another column.
	Reused
	// Left takes the table to the Other name.
	Left
	// Replaced puts another table under the name: a new one, or that of the Other name.
	Replaced
	// Emptied removes all rows, Thinned some, and Changed may do anything. None of them sends a row.
	Emptied
	Thinned
	Changed
)

// Statement is one statement's part in the life of a table's name.
type Statement struct {
	Fate Fate
	// At has no epoch. The last word of its position numbers the parts of one statement.
	At order.Mark
	// Seen is when this member read it.
	Seen    time.Time
	Other   string
	Column  string
	Columns []ddl.ColumnChange
}

// Journal is what one connector's DDL topic has said. The slices that it gives out are never changed.
type Journal struct {
	tables map[string]*life
	// dropped has the databases that were, with tables that may not be known yet.
	dropped map[string]bool
	last    order.Mark
	// atLast has the texts of the statements at that position, by which a connector's repeats are known.
	atLast []string
}

// life is what is known of one name.
type life struct {
	statements []Statement
	// vacant is set while no table has the name, and made once one was created under it.
	vacant, made bool
	// freed has the names of columns that were dropped or renamed, each with the name that its column has now.
	freed map[string]string
}

// NewJournal returns an empty one.
func NewJournal() *Journal { return &Journal{tables: map[string]*life{}, dropped: map[string]bool{}} }

func (j *Journal) of(table string) *life {
	if j.tables[table] == nil {
		database, _, _ := strings.Cut(table, ".")
		j.tables[table] = &life{vacant: j.dropped[database], freed: map[string]string{}}
	}
	return j.tables[table]
}

// take reads a record of the topic, and reports whether it was news.
func (j *Journal) take(document []byte, at order.Mark) bool {
	record := gjson.ParseBytes(document)
	text, snapshot := record.Get("ddl").Str, record.Get("source.snapshot").String()
	repeated := at.Position == j.last.Position && slices.Contains(j.atLast, text) || at.Before(&j.last) && at.Time <= j.last.Time
	if at.Position.Kind != schemas.BinlogPosition || snapshot != "" && snapshot != "false" || repeated {
		return false
	}
	if at.Position != j.last.Position {
		j.atLast = nil
	}
	j.atLast = append(j.atLast, text)
	changes, err := ddl.Parse(record.Get("databaseName").Str, text)
	if err != nil {
		changes = ddl.Unread(namedIn(record))
	}
	j.Add(changes, at)
	return true
}

// Add takes in the changes of the next statement.
func (j *Journal) Add(changes []ddl.Change, at order.Mark) {
	j.last = at
	for _, change := range changes {
		j.apply(change)
	}
}

// Statements is Watcher.Statements. The journal may be nil.
func (j *Journal) Statements(table string) (statements []Statement, made bool) {
	if j == nil || j.tables[table] == nil {
		return nil, false
	}
	return slices.Clip(j.tables[table].statements), j.tables[table].made
}

// namedIn lists the tables that Debezium says a statement is about.
func namedIn(record gjson.Result) (tables []string) {
	for table := range strings.SplitSeq(record.Get("source.table").Str, ",") {
		if table != "" {
			tables = append(tables, record.Get("source.db").Str+"."+table)
		}
	}
	return tables
}

func (j *Journal) apply(c ddl.Change) {
	l := j.of(c.Table)
	switch c.Kind {
	case ddl.Dropped:
		l.vacant = true
	case ddl.DatabaseDropped:
		j.dropped[c.Table] = true
		for name, table := range j.tables {
			table.vacant = table.vacant || strings.HasPrefix(name, c.Table+".")
		}
	case ddl.Created:
		if l.vacant {
			j.add(c.Table, Statement{Fate: Replaced})
		}
		l.vacant = false
		l.made = true
	case ddl.Renamed:
		j.rename(c.Table, c.To)
	case ddl.Truncated:
		j.add(c.Table, Statement{Fate: Emptied})
	case ddl.LostPartition:
		j.add(c.Table, Statement{Fate: Thinned})
	case ddl.Exchanged:
		j.add(c.Table, Statement{Fate: Changed})
	case ddl.Altered:
		j.alter(c.Table, c.Columns)
	}
}

func (j *Journal) add(table string, s Statement) {
	l := j.of(table)
	s.At = j.last
	s.At.Position.Words[2] = 0
	s.Seen = time.Now()
	if n := len(l.statements); n > 0 && !l.statements[n-1].At.Before(&s.At) && l.statements[n-1].At.Time == s.At.Time {
		s.At.Position.Words[2] = l.statements[n-1].At.Position.Words[2] + 1
	}
	l.statements = append(l.statements, s)
}

func (j *Journal) alter(table string, columns []ddl.ColumnChange) {
	if len(columns) == 0 {
		return
	}
	j.add(table, Statement{Fate: Altered, Columns: columns})
	freed := j.of(table).freed
	for name, now := range freed {
		if at := slices.IndexFunc(columns, func(c ddl.ColumnChange) bool { return c.Old == now }); at >= 0 && now != "" {
			freed[name] = columns[at].New
		}
	}
	for _, c := range columns {
		if c.Old != c.New && c.Old != "" {
			freed[c.Old] = c.New
		}
	}
	for _, c := range columns {
		if now, wasFree := freed[c.New]; c.Old != c.New && wasFree {
			delete(freed, c.New)
			if now != c.New { // Otherwise its own column has got it back.
				j.add(table, Statement{Fate: Reused, Column: c.New})
			}
		}
	}
}

func (j *Journal) rename(from, to string) {
	source, target := j.of(from), j.of(to)
	source.vacant = true
	target.vacant = false
	if base, shadow := ddl.ShadowOf(from); shadow && base == to {
		j.swapIn(source, to)
		return
	}
	if base, shadow := ddl.ShadowOf(to); shadow && base == from {
		target.made = true
		return
	}
	// One statement may take a table through a third name, as it does to swap two.
	if n := len(source.statements) - 1; n >= 0 && j.isOfLast(source.statements[n]) && source.statements[n].Fate == Replaced && source.statements[n].Other != "" {
		first := j.of(source.statements[n].Other)
		first.statements = slices.Clone(first.statements)
		if at := slices.IndexFunc(first.statements, func(s Statement) bool { return j.isOfLast(s) && s.Fate == Left && s.Other == from }); at >= 0 {
			first.statements[at].Other = to
		}
		j.add(to, Statement{Fate: Replaced, Other: source.statements[n].Other})
		source.statements = slices.Clip(source.statements[:n])
		return
	}
	j.add(from, Statement{Fate: Left, Other: to})
	j.add(to, Statement{Fate: Replaced, Other: from})
}

func (j *Journal) isOfLast(s Statement) bool {
	return s.At.Time == j.last.Time && [2]uint64(s.At.Position.Words[:2]) == [2]uint64(j.last.Position.Words[:2])
}

// swapIn takes what was done to a shadow since it was made as done to its table.
func (j *Journal) swapIn(shadow *life, table string) {
	made := 0
	for i, s := range shadow.statements {
		if s.Fate == Replaced {
			made = i
		}
	}
	for _, s := range shadow.statements[made:] {
		j.alter(table, s.Columns)
	}
	shadow.statements = nil
}
