package decide

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/sinks"
)

// Basis marks a table as a comparison begins, for control.Verification.Basis. The comparison
// can end only the doubts that it began with, and only if none has come up again since.
func Basis(state *catalog.State, progress *order.Progress) string {
	return fmt.Sprintf("%d/%d/%d/%d", state.Generation, state.Revision, state.Raised, progress.Doubted)
}

// SameGeneration reports whether a Basis is of the rows that the table has now.
func SameGeneration(basis string, state *catalog.State) bool {
	return strings.HasPrefix(basis, fmt.Sprint(state.Generation, "/"))
}

// verify takes in the result that a command brings, or leaves the command to the member's steward.
func (c command) verify() Decision {
	switch m := c.task.Command; {
	case m.Verification != nil:
		return Verified(c.Facts, *m.Verification, &c.task)
	case !c.HasSource || !c.HoldsRows:
		return c.refuse("the member that has " + c.Route.Table + " has no `source`; add it to its configuration, and restart it")
	case c.Orders.Held:
		return c.refuse(c.Route.Table + " is stopped; resume it first")
	}
	return need(NeedVerification)
}

// Verified stores a comparison's result, and answers the task that asked for it, if one did.
func Verified(f Facts, v control.Verification, task *control.Task) Decision {
	last := f.State.Audit.Last
	current := SameGeneration(v.Basis, f.State) && (last == nil || !v.At.Before(last.At))
	refutes := current && v.Result.IsEqual() && v.Basis == Basis(f.State, f.Progress)
	if refutes && f.Evidence.Tables == nil {
		return needTables(f.State.Tables)
	}
	d := f.change(f.State.Clone(), nil)
	if refutes {
		d.State, d.Steps = catalog.Confirm(catalog.Case{State: f.State, Live: f.Evidence.Tables, Dialect: f.Dialect})
		d.IfBlocked = func(*sinks.BlockedError) Decision { // A view reads a withheld column, so its doubt stays.
			v.Basis += "/blocked"
			return Verified(f, v, task)
		}
	}
	d.KeepsLayout = len(d.Steps) == 0
	if current {
		noteResult(d.State, v)
	}
	if task == nil || task.Command.Verification == nil {
		d.State.Audit.UnderWay = nil
	}
	d.Messages = f.report().Verified(f.State, d.State, v, task)
	return d
}

func noteResult(next *catalog.State, v control.Verification) {
	if v.Result == control.Unknown {
		next.Audit.Obstacle = v.Reason
		return
	}
	next.Audit.Last = &v
	next.Audit.Obstacle = ""
	if v.Server != "" {
		next.Audit.Trusted = v.Server
	}
	if v.Result.IsEqual() {
		next.End(catalog.Diverged.Text)
		return
	}
	raised := next.Raised // It is no news to a comparison that is under way.
	next.Raise(catalog.Diverged)
	next.Raised = raised
}

// Audit stores a change of the table's audit alone.
func Audit(f Facts, edit func(*catalog.Audit)) Decision {
	d := f.change(f.State.Clone(), nil)
	d.KeepsLayout = true
	if edit(&d.State.Audit); d.State.Same(f.State) {
		return Decision{}
	}
	return d
}

// BeginRepair notes that the table is about to get rows that its topics never had.
func BeginRepair(f Facts) Decision {
	if slices.Contains(f.State.Unlogged, catalog.RepairedRows) {
		return Decision{}
	}
	d := f.change(f.State.Clone(), nil)
	d.KeepsLayout = true
	d.State.AddUnlogged(catalog.RepairedRows)
	return d
}
