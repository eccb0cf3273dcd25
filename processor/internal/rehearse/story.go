package rehearse

import (
	"regexp"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/ddl"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/internal/sidetopics"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
)

// story is what a migration has really done to each table, whatever the stream will show of it.
type story struct {
	server database.Server
	// stages has the tables as they were at first, and then those of each of the migration's stages.
	stages [][]*version
	// events has, for each stage, what MySQL's statements did since the one before.
	events  [][]event
	journal *sidetopics.Journal
	// byName and byID have each table's versions, the oldest first.
	byName, byID map[string][]*version
	// cascading marks the tables that get a foreign key which changes rows.
	cascading map[string]bool
}

// event is one of MySQL's statements.
type event struct {
	at      order.Mark
	changes []ddl.Change
}

// version is a table at one stage.
type version struct {
	*database.Table
	stage int
	// earlier is the same table when it was last seen, or nil for a new one.
	earlier *version
	// lineage and fates are what MySQL's statements have done to it since.
	lineage ddl.Lineage
	fates   []sidetopics.Fate
	// statements are PostgreSQL's since, unless they are opaque.
	statements []string
	opaque     bool
	// named is set if one of them rewrites it by its own name.
	named bool
}

// A rehearsal has a clock of its own, and each stage an equal span of that.
const (
	stageSpan = 1 << 24
	// lookTick is when the source is looked at in that, after its statements, and recordTick when its records are written.
	lookTick   = stageSpan - 2
	recordTick = stageSpan - 1
)

func (s *story) mark(stage, tick int) order.Mark {
	at := int64(stage+1)*stageSpan + int64(tick)
	return order.Mark{Position: schemas.Position{Kind: s.server.Position.Kind, Words: [3]uint64{uint64(at)}}, Time: at}
}

func newStory(m database.Migration, scratchName string) *story {
	s := &story{server: m.Server, journal: sidetopics.NewJournal(), byName: map[string][]*version{}, byID: map[string][]*version{}, cascading: map[string]bool{}}
	stages := append([]database.Stage{{Tables: m.Before}}, m.Stages...)
	for i, stage := range stages {
		s.hear(i, stage.Statements, scratchName)
		var versions []*version
		for at := range stage.Tables {
			v := &version{Table: &stage.Tables[at], stage: i, opaque: stage.Opaque}
			if same := s.byID[v.ID]; v.ID == "" {
				s.trace(v)
			} else if len(same) > 0 {
				v.earlier = same[len(same)-1]
				v.attribute(stages[v.earlier.stage+1 : i+1])
			}
			versions = append(versions, v)
		}
		slices.SortFunc(versions, func(a, b *version) int { return strings.Compare(a.String(), b.String()) })
		for _, v := range versions {
			s.byName[v.String()], s.byID[v.ID] = append(s.byName[v.String()], v), append(s.byID[v.ID], v)
		}
		s.stages = append(s.stages, versions)
	}
	return s
}

// attribute finds the statements that may have changed a table of PostgreSQL.
func (v *version) attribute(stages []database.Stage) {
	var all []string
	for _, stage := range stages {
		all = append(all, stage.Statements...)
	}
	v.statements = naming(all, v.Name, v.earlier.Name)
	v.named = rewrites(v.statements)
	if !v.named && v.rewritten() { // through its parent, a partition, or code that the files do not spell out
		v.statements = all
	}
	v.opaque = v.opaque || v.rewritten() && (!rewrites(v.statements) || anyMatches(v.statements, `^(DO|CALL|SELECT)\b.*\bEXECUTE\b`))
}

var alteredTable = regexp.MustCompile("(?i)^\\s*ALTER\\s+TABLE\\s+(?:\\S+\\.)?`?([^\\s`]+)")

// hear reads MySQL's statements as the gate will, from the DDL topic.
func (s *story) hear(stage int, statements []string, scratchName string) {
	var events []event
	for i, text := range statements {
		if s.server.Position.Kind != schemas.BinlogPosition {
			break
		}
		changes, err := ddl.Parse(scratchName, text)
		if named := alteredTable.FindStringSubmatch(text); err != nil && named != nil {
			changes = ddl.Unread([]string{scratchName + "." + named[1]})
		}
		for at := range changes {
			c := &changes[at]
			for _, name := range []*string{&c.Table, &c.To} {
				if rest, own := strings.CutPrefix(*name, scratchName); own && (rest == "" || rest[0] == '.') {
					*name = s.server.Database + rest
				}
			}
			s.cascading[c.Table] = s.cascading[c.Table] || c.Cascades
		}
		events = append(events, event{s.mark(stage, i), changes})
		s.journal.Add(changes, s.mark(stage, i))
	}
	s.events = append(s.events, events)
}

// trace follows a MySQL table back through the statements, to where it was last seen.
func (s *story) trace(v *version) {
	var since []sidetopics.Statement
	name, until := v.String(), s.mark(v.stage, lookTick)
	statements, _ := s.journal.Statements(name)
	for {
		seen := s.lastBefore(name, until)
		last := len(statements) - 1
		if last < 0 || seen != nil && statements[last].At.Time < s.mark(seen.stage, lookTick).Time {
			v.earlier = seen
			break
		}
		statement := statements[last]
		if statements = statements[:last]; statement.Fate != sidetopics.Replaced {
			since = append(since, statement)
			continue
		}
		name, until = statement.Other, statement.At
		statements, _ = s.journal.Statements(name)
		statements = statements[:max(slices.IndexFunc(statements, func(left sidetopics.Statement) bool {
			return left.Fate == sidetopics.Left && left.At.Time == until.Time
		}), 0)]
	}
	for _, statement := range slices.Backward(since) {
		v.lineage.Apply(statement.Columns)
		v.fates = append(v.fates, statement.Fate)
	}
}

func (s *story) lastBefore(name string, until order.Mark) *version {
	for _, v := range slices.Backward(s.byName[name]) {
		if s.mark(v.stage, lookTick).Time < until.Time {
			return v
		}
	}
	return nil
}

// first returns the table as it was before the migration, or nil.
func (v *version) first() *version {
	for v != nil && v.stage > 0 {
		v = v.earlier
	}
	return v
}

// origin returns what a column was in the earlier version, or nil if it is new.
func (v *version) origin(c database.Column) *database.Column {
	if v.earlier == nil || v.lineage.Added(c.Name) != 0 {
		return nil
	}
	at := slices.IndexFunc(v.earlier.Columns, func(old database.Column) bool {
		if c.ID != 0 {
			return old.ID == c.ID
		}
		now, moved := v.lineage.Became(old.Name)
		return moved && strings.EqualFold(now, c.Name) || !moved && strings.EqualFold(old.Name, c.Name)
	})
	if at < 0 {
		return nil
	}
	return &v.earlier.Columns[at]
}

func has(t *database.Table, column string) bool {
	return slices.ContainsFunc(t.Columns, func(c database.Column) bool { return c.Name == column })
}

// rewritten reports whether PostgreSQL has replaced the storage of rows that the table still has.
func (v *version) rewritten() bool {
	return v.ID != "" && slices.ContainsFunc(v.earlier.Storage, func(old database.Part) bool {
		return slices.ContainsFunc(v.Storage, func(now database.Part) bool { return relationOf(now) == relationOf(old) && now.ID != old.ID })
	})
}

func relationOf(p database.Part) string {
	relation, _, _ := strings.Cut(p.ID, ":")
	return relation
}

// repartitioned reports whether rows have come or gone with a partition.
func (v *version) repartitioned() bool {
	lacks := func(parts []database.Part, p database.Part) bool {
		return !slices.ContainsFunc(parts, func(other database.Part) bool { return relationOf(other) == relationOf(p) })
	}
	return slices.Contains(v.fates, sidetopics.Thinned) || slices.Contains(v.fates, sidetopics.Changed) || v.truncatedInPart() || v.ID != "" &&
		(slices.ContainsFunc(v.earlier.Storage, func(p database.Part) bool { return lacks(v.Storage, p) }) ||
			slices.ContainsFunc(v.Storage, func(p database.Part) bool { return !p.BornEmpty && lacks(v.earlier.Storage, p) }))
}

func (v *version) partitioned() bool { return len(v.Storage) != 1 || relationOf(v.Storage[0]) != v.ID }

// truncatedInPart reports whether a partition is truncated, of which its parent's topic gets no record.
func (v *version) truncatedInPart() bool {
	return v.ID != "" && v.partitioned() && !v.named && v.rewritten() && truncates(v.statements)
}

// fill says what an added column holds in the rows that were there.
func (v *version) fill(c database.Column) ddl.Fill {
	switch {
	case v.ID == "":
		return v.lineage.Added(c.Name)
	case c.Missing != nil && c.Default != nil && catalog.SameValue(c.Type, *c.Missing, *c.Default):
		return ddl.FilledWithDefault
	case c.Missing == nil && !v.rewritten() && (v.Fills || c.Default == nil && !c.Computed):
		return ddl.FilledWithNull
	case c.Missing == nil && !v.opaque && c.Default == nil && !c.Computed && !defaults(v.statements, c.Name) && !computes(v.statements, c.Name):
		return ddl.FilledWithNull // The rewrite, which clears the catalog's value, was for another column.
	case c.Missing == nil && !v.opaque && c.Default != nil && !c.Computed && defaults(v.statements, c.Name) && !alters(v.statements, c.Name):
		return ddl.FilledWithDefault
	}
	return ddl.FilledOtherwise
}
