package decide

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sinks"
)

// Raise stores a doubt.
func Raise(f Facts, doubt catalog.Doubt) Decision {
	d := f.change(f.State.Clone(), nil)
	d.State.Raise(doubt)
	d.KeepsLayout = true
	return d
}

// raiseAt stores a record's doubt. One about another stream's rows rests if there are none, since this record brings none.
func (f Facts) raiseAt(b *assemble.Blocker) Decision {
	doubt := *b.Doubt
	ofOthers := f.SelectsRows && doubt.Lasting && doubt.Before != nil && doubt.Stream != b.Seen.StreamID()
	if ofOthers && f.Evidence.HasRows == nil {
		return Decision{Kind: Undecided, Need: NeedRows, Selections: []sinks.Selection{f.State.Rows(doubt)}}
	}
	d := Raise(f, doubt)
	if ofOthers && !f.Evidence.HasRows[0] {
		d.State.Rest(doubt)
	}
	return d
}

// Mirrors reports whether the table is meant to equal its source, and is no log of it.
func Mirrors(f Facts) bool { return f.Policy.WriteMode != policy.Append }

// AwaitsReview reports whether the table has a doubt that can end as its rows are written again.
func AwaitsReview(f Facts) bool {
	return f.SelectsRows && f.State.Exists() && slices.ContainsFunc(f.State.Doubts, func(d catalog.Doubt) bool { return d.OfRows() && f.State.IsOpen(d.Text) })
}

// Review closes the doubts of which no row is left.
func Review(f Facts) Decision {
	doubts := slices.DeleteFunc(f.State.OpenDoubts(), func(d catalog.Doubt) bool { return !d.OfRows() })
	if f.Evidence.HasRows == nil {
		d := need(NeedRows)
		for _, doubt := range doubts {
			d.Selections = append(d.Selections, f.State.Rows(doubt))
		}
		return d
	}
	if !slices.Contains(f.Evidence.HasRows, false) {
		return Decision{}
	}
	d := f.change(f.State.Clone(), nil)
	d.KeepsLayout = true
	for i, doubt := range doubts {
		if !f.Evidence.HasRows[i] {
			d.State.Rest(doubt)
		}
	}
	return d
}

// accept ends doubts on an operator's word.
func (c command) accept() Decision {
	m := c.task.Command
	mending := catalog.Mending{Fill: m.Fill, Rename: m.Rename, Prune: m.Prune}
	switch {
	case !c.HoldsRows || !c.State.Exists() && !mending.IsZero():
		return c.refuse(c.Route.Table + " has no destination")
	case !mending.IsZero() && !c.SelectsRows:
		return c.refuse("this sink cannot change stored rows; " + c.report().Mending(c.State))
	case c.Evidence.Tables == nil:
		return needTables(c.State.Tables)
	case c.Evidence.Tables[""] == nil && c.State.Exists():
		return c.refuse(fmt.Sprintf("its destination %s is gone", c.State.Tables[""]))
	}
	next, steps, err := catalog.Accept(catalog.Case{State: c.State, Live: c.Evidence.Tables, Dialect: c.Dialect}, mending)
	if err != nil {
		return c.refuse(strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	ended := slices.DeleteFunc(slices.Clone(c.State.Gaps), next.IsOpen)
	summary := "accepted: " + strings.Join(ended, "; ")
	if len(ended) == 0 {
		summary = "no doubt was open about that"
	}
	if len(next.Gaps) > 0 {
		summary += "; still in doubt: " + strings.Join(next.Gaps, "; ")
	}
	d := c.conclude(next, steps, summary)
	if d.Progress != nil && slices.ContainsFunc(steps, func(s sinks.Step) bool { return s.Kind == sinks.RemoveRows }) {
		d.Progress.Occupied = false // The next write or probe tells.
	}
	return d
}
