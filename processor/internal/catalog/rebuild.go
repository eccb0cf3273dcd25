package catalog

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// Rebuild is the filling of a new copy, which State.Tables names meanwhile.
type Rebuild struct {
	// Final is the name that the copy takes at the swap.
	Final sinks.Name `json:"final"`
	// FromSnapshot fills the copy from the topic's end on, until Debezium or an operator says that it is whole.
	FromSnapshot bool `json:"from_snapshot,omitempty"`
	// Snapshot is set with FromSnapshot, unless an earlier release began the rebuild.
	Snapshot *Snapshot `json:"snapshot,omitempty"`
	// Ends are the topic's end offsets when the filling began, or else when the snapshot had ended, by topic and partition.
	Ends map[string]map[int32]int64 `json:"ends,omitempty"`
	// Held is set where the table was stopped at a change, so that its snapshot may be in
	// the topic already. Late is set if the table has read some of what follows that change.
	Held bool `json:"held,omitempty"`
	Late bool `json:"late,omitempty"`
	// Answer is held back until Ends is set. A snapshot that began before then would be skipped in part.
	Answer *control.Message `json:"answer,omitempty"`
}

// Snapshot is what a rebuild knows of the snapshot that it waits for.
type Snapshot struct {
	// Signal is the id that the operator was told to give it, and Asked the time of that.
	Signal string    `json:"signal,omitempty"`
	Asked  time.Time `json:"asked"`
	// OldRows counts the rows of the old copy, or is -1 where the sink cannot.
	OldRows int64 `json:"old_rows"`
	Ended   bool  `json:"ended,omitempty"`
}

// Imagine returns the destination as the state remembers it, for when there is no warehouse to ask.
func (s *State) Imagine(dialect sinks.Dialect) map[string]*sinks.Table {
	d := s.recreate(s.Tables, dialect)
	tables := map[string]*sinks.Table{}
	for child, columns := range d.columns {
		tables[child] = &sinks.Table{Name: s.Tables[child], Columns: columns}
	}
	return tables
}

// recreate drafts empty tables with the state's columns.
func (s *State) recreate(names map[string]sinks.Name, dialect sinks.Dialect) *draft {
	d := &draft{next: s.Clone(), dialect: dialect, names: names, columns: map[string][]sinks.Column{}, created: map[string]int{}}
	for _, slot := range s.Slots {
		if !slot.Gone {
			d.addColumn(slot.Child, sinks.Column{Name: slot.Name, Type: slot.Stored})
		}
	}
	d.finish()
	return d
}

// StartRebuild plans a new, empty copy under today's policy. The history stays,
// so that old records meet no old stop again. The drift that the table is
// stopped at, if the Case has one, is settled by taking the source's side.
func StartRebuild(c Case, fromSnapshot bool) (*State, []sinks.Step, error) {
	next := c.State.Clone()
	next.Setup = SetupOf(c.Policy, next.Setup.Origin)
	next.Rebuild = &Rebuild{Final: Destination(c.Policy, next.Setup.Origin, c.Dialect), FromSnapshot: fromSnapshot}
	if c.MaskKey == nil && len(c.Policy.Masked) > 0 {
		return nil, nil, errors.New("it has masked columns; give the pipeline a mask_key first")
	}
	next.dropExcluded(c.Policy)
	unfilled := next.remask(c)
	if len(c.Seen.Shape.Columns) > 0 {
		c.State, c.Live, c.Resolution = next, next.Imagine(c.Dialect), nil
		findings := Judge(c).Findings
		c.Resolution = followSource(findings)
		v := Judge(c)
		// Taken for a drop and an add, a rename would leave the topic's earlier rows with no value under the new name.
		mayBeRename := slices.ContainsFunc(findings, func(f Finding) bool { return f.RenamedTo != "" && !f.Renamed })
		if v.Next == nil || mayBeRename && !fromSnapshot {
			return nil, nil, errors.New("the open drift needs a decision of its own; resume it first")
		}
		next = v.Next
		next.Rebuild.Held = fromSnapshot
		next.Rebuild.Late = fromSnapshot && v.Late
	}
	if !fromSnapshot && next.Mode() != policy.Append && next.hadOtherKey() {
		return nil, nil, errors.New("the topic holds records under an earlier key; add --from-snapshot")
	}
	next.Generation++
	next.Audit = Audit{Trusted: next.Audit.Trusted}
	next.restAll(fromSnapshot)
	for _, what := range unfilled {
		if !fromSnapshot {
			next.AddGap("it was rebuilt without " + what)
		}
	}
	if p := next.Pending; p != nil && p.Collision { // No row of the new copy is from before its source tables were told apart.
		next.Sharing = Apart
	}
	if !next.Setup.Sharded || fromSnapshot {
		clear(next.Mixed)
	}
	if fromSnapshot {
		clear(next.Streamed)
	}
	next.Pending = nil
	next.Unlogged = next.UnloggedRows()
	delete(next.Histories, FileStream)
	names := next.namesUnder(sinks.Name{
		Schema: next.Rebuild.Final.Schema,
		Table:  c.Dialect.Identifier(fmt.Sprintf("%snew_%s_%d", reservedPrefix, next.Rebuild.Final.Table, next.Generation)),
	}, c.Dialect)
	var steps []sinks.Step
	for _, child := range slices.Sorted(maps.Keys(names)) {
		if c.State.Rebuild != nil && isReserved(c.State.Tables[child].Table) {
			steps = append(steps, sinks.Step{Kind: sinks.DropTable, Table: c.State.Tables[child]}) // an unfinished copy
		}
	}
	d := next.recreate(names, c.Dialect)
	return d.next, append(steps, d.steps...), nil
}

// dropExcluded keeps a column that is now excluded from a new copy, under all the names that it has had.
func (s *State) dropExcluded(p policy.Table) {
	for id, columns := range s.feeders() {
		name := columns[len(columns)-1].Name
		if !p.Excludes(name) || slices.Contains(s.Key, id) {
			continue
		}
		s.Slot(id).Gone = true
		for stream := range s.Histories {
			if last := s.Last(stream); slices.Contains(last.Slots, id) {
				last.leaveOut(slices.Index(last.Slots, id))
			}
		}
	}
}

// leaveOut makes an entry say of a column that it was excluded.
func (e *Entry) leaveOut(at int) {
	e.Shape = schemas.Shape{
		Columns:  slices.Delete(slices.Clone(e.Shape.Columns), at, at+1),
		Key:      e.Shape.Key,
		Excluded: append(slices.Clip(e.Shape.Excluded), e.Shape.Columns[at].Name),
	}
	e.Slots = slices.Delete(e.Slots, at, at+1)
}

func followSource(findings []Finding) *control.Resolution {
	r := &control.Resolution{Accept: true, Rekey: true}
	for _, f := range findings {
		if isTypeChange(f.Kind) {
			r.Retype = append(r.Retype, f.Column())
		}
	}
	return r
}

func (s *State) hadOtherKey() bool {
	for stream, history := range s.Histories {
		if stream != FileStream && slices.ContainsFunc(history, func(e Entry) bool { return !SameSlots(e.KeySlots(), s.Key) }) {
			return true
		}
	}
	return false
}

func (s *State) namesUnder(main sinks.Name, dialect sinks.Dialect) map[string]sinks.Name {
	names := map[string]sinks.Name{"": main}
	for child := range s.Tables {
		if child != "" {
			names[child] = childName(main, child, dialect)
		}
	}
	return names
}

// Visible returns the name under which readers find the destination, during a rebuild too.
func (s *State) Visible() sinks.Name {
	if s.Rebuild != nil {
		return s.Rebuild.Final
	}
	return s.Tables[""]
}

// FinalNames returns the names that the tables of a rebuild take at the swap.
func (s *State) FinalNames(dialect sinks.Dialect) map[string]sinks.Name {
	return s.namesUnder(s.Rebuild.Final, dialect)
}

// foreignCopies is how many old copies are looked for beyond a table's own. A pipeline that had it before may have left them.
const foreignCopies = 10

// oldCopy names the nth of a table.
func oldCopy(of sinks.Name, n int, dialect sinks.Dialect) sinks.Name {
	return sinks.Name{Schema: of.Schema, Table: dialect.Identifier(fmt.Sprint(asidePrefix, of.Table, "_", n))}
}

// SwapNames returns FinalNames and, under keys that are no child's, the names that the old copy may get.
func (s *State) SwapNames(dialect sinks.Dialect) map[string]sinks.Name {
	names := s.FinalNames(dialect)
	for n := s.Generation; n < s.Generation+foreignCopies; n++ {
		names[fmt.Sprint("\x00", n)] = oldCopy(s.Rebuild.Final, n, dialect)
	}
	return names
}

// FinishRebuild plans the swap, given those of SwapNames that exist. The tables that have the final names now are kept aside.
func (s *State) FinishRebuild(taken map[string]*sinks.Table, dialect sinks.Dialect) (*State, []sinks.Step) {
	next := s.Clone()
	next.Tables, next.Rebuild = s.FinalNames(dialect), nil
	if s.Rebuild.FromSnapshot { // Otherwise the next rebuild from the topic would lack the same rows, and not say so.
		next.Unlogged = nil
	}
	for taken[fmt.Sprint("\x00", next.Generation)] != nil {
		next.Generation++
	}
	var steps []sinks.Step
	for _, child := range slices.Sorted(maps.Keys(next.Tables)) {
		final := next.Tables[child]
		if taken[child] != nil {
			steps = append(steps, sinks.Step{Kind: sinks.RenameTable, Table: final, NewName: oldCopy(final, next.Generation, dialect).Table})
		}
		steps = append(steps, sinks.Step{Kind: sinks.RenameTable, Table: s.Tables[child], NewName: final.Table})
	}
	return next, steps
}

// Ignored lists the source columns whose values a standing decision keeps from the destination.
func (s *State) Ignored() []string {
	names := slices.Clone(s.Hidden)
	for stream := range s.Histories {
		last := s.Last(stream)
		for i, id := range last.Slots {
			if id == 0 && stream != FileStream {
				names = append(names, last.Shape.Columns[i].Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Unignore takes back the ignoring of a column, which is then judged as added when it is next seen.
func (s *State) Unignore(column string) {
	s.Hidden = slices.DeleteFunc(s.Hidden, func(name string) bool { return name == column })
	for stream := range s.Histories {
		last := s.Last(stream)
		if at := last.Shape.Find(column); at >= 0 && last.Slots[at] == 0 {
			last.leaveOut(at)
		}
	}
}
