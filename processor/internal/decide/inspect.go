package decide

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources"
)

// Inspect compares what is stored with the configuration, the warehouse and the
// logs. Its decision is a Stop unless the table may be read.
func Inspect(stored Facts) Decision {
	if stored.Evidence.Logs == nil {
		return need(NeedLogs)
	}
	f := inspection{Facts: stored}
	f.State = stored.State.Clone()
	f.Progress = stored.Progress.Successor()
	f.State.Waived = ""
	var notices []control.Message
	for p := f.firstProblem(); p != nil; p = f.firstProblem() {
		if p.reason != stored.State.Waived || p.waive == nil {
			return f.with(f.stopAtProblem(p, stored.State.Waived != "", notices))
		}
		notices = append(notices, f.report().Notice(p.reason, "went on by an operator's choice: "+p.summary, strconv.Itoa(f.State.Revision)))
		p.waive(&f)
	}
	f.Progress.Control = f.Orders.Identity
	isLog := !Mirrors(f.Facts) && f.State.IsOpen(catalog.LogOfChanges.Text)
	if isLog { // The configuration now says that it is meant to be.
		f.State.Rest(catalog.LogOfChanges)
	}
	f.addPartitions()
	for _, log := range f.Logs {
		// With no sink the group's offsets are the ones that last, unless a waiver has just replaced them.
		if !f.HoldsRows && log.Committed >= 0 && len(notices) == 0 {
			f.Progress.Stream(log.Partition.Topic).Cursor(log.Partition.Number).JumpTo(log.Committed)
		}
		f.startReading(log)
	}
	if stored.State.Waived == "" && !isLog && bytes.Equal(f.Progress.Encode(), stored.Progress.Successor().Encode()) {
		return Decision{}
	}
	return f.with(f.change(f.State, nil, notices...))
}

// Conform gives a stored table the column of times, or takes that away, as the configuration says.
func Conform(f Facts) Decision {
	wanted := f.Policy.SyncedAt
	if wanted == nil || *wanted == f.State.SyncedAt || f.Live[""] == nil {
		return Decision{}
	}
	next, steps := catalog.SetSyncedAt(f.caseOfTable(), *wanted)
	next.Revision++
	notice := f.report().Notice(control.ReasonReconfigured, fmt.Sprintf("%s now has synced_at: %t", f.Route.Table, *wanted), strconv.Itoa(next.Revision))
	notice.DDL = f.Dialect.Statements(steps)
	d := f.change(next, steps, notice)
	d.IfBlocked = func(blocked *sinks.BlockedError) Decision {
		return f.stopAtProblem(&problem{reason: control.ReasonConfig, summary: fmt.Sprintf("it cannot be given synced_at: %t, since %s", *wanted, blocked.Reason)}, false, nil)
	}
	return d
}

// with adds to a decision what the waivers need.
func (f inspection) with(d Decision) Decision {
	d.Steps = f.steps
	d.ClearNotes = f.clearNotes
	return d
}

// stopAtProblem stores nothing if the stop is open already, unless a waiver was used up.
func (f Facts) stopAtProblem(p *problem, waiverUsed bool, notices []control.Message) Decision {
	open := slices.ContainsFunc(f.Orders.Stops, func(stop control.Message) bool { return stop.Reason == p.reason })
	if open && len(notices) == 0 {
		var d Decision
		if waiverUsed {
			d = f.change(f.State, nil)
		}
		d.Kind = Stop
		return d
	}
	r := f.report()
	about := control.Message{Reason: p.reason, Action: policy.Pause, Summary: f.Route.Table + ": " + p.summary}
	switch p.reason {
	case control.ReasonDataGap:
		about.Choices = []control.Choice{r.Offer(control.Resolution{AcceptGap: true}, "go on without those records; the table is then incomplete until it is rebuilt")}
	case control.ReasonStateLost:
		about.Choices = []control.Choice{r.Offer(control.Resolution{Restart: true}, "read again what Kafka has, wherever the stored offsets no longer hold")}
		if f.State.Exists() && f.Live[""] == nil {
			about.Choices = append(about.Choices, r.OfferRemoval())
		}
	default:
		about.Choices = []control.Choice{
			r.Offer(control.Resolution{}, "go on, once the members run with a configuration that fits"),
			{Command: r.RebuildCommand(), Effect: "fill a new copy under the present configuration"},
		}
		if p.waive != nil {
			about.Choices = slices.Insert(about.Choices, 0, r.Offer(control.Resolution{Accept: true}, "go on with the later topic, in the rows of the earlier"))
		}
	}
	return f.stop(about, nil, notices...)
}

// addPartitions gives a cursor to each partition that a topic has gained. All its records are new to the table, whatever start_from says.
func (f *Facts) addPartitions() {
	for _, log := range f.Logs {
		if cursors := f.Progress.Peek(log.Partition.Topic).Cursors; len(cursors) > 0 && cursors[log.Partition.Number] == nil {
			cursors[log.Partition.Number] = &order.Cursor{Next: log.Start, Added: true}
		}
	}
}

// startReading gives a partition a cursor if it has none.
func (f *Facts) startReading(log sources.Log) {
	stream := f.Progress.Stream(log.Partition.Topic)
	stream.TopicID = log.TopicID
	switch {
	case stream.Cursors[log.Partition.Number] != nil:
	case !f.HoldsRows && log.Committed >= 0:
		stream.Cursor(log.Partition.Number).Next = log.Committed
	default:
		stream.Cursor(log.Partition.Number).Next = log.Initial
		stream.Partial = stream.Partial || log.Initial > 0
	}
}

// AwaitsInspection reports whether a command has left work that an inspection must do, with fresh logs.
func AwaitsInspection(f Facts) bool {
	return f.State.Waived != "" || (f.RebuildPhase() == RebuildAsked || f.closingScan() != nil) && len(f.Logs) > 0
}

// FitToWrite reports whether the last inspection still holds.
func FitToWrite(f Facts) bool {
	return !AwaitsInspection(f) && f.ownProblem() == nil && !f.mayMissTombstones()
}

// mayMissTombstones reports whether the table has stood still, for whatever reason, long
// enough to be looked at afresh. Compaction leaves no trace in what is fetched.
func (f Facts) mayMissTombstones() bool {
	const grace = time.Second // so that a table can start on a topic that keeps tombstones for no time
	still := min(f.Now.Sub(f.Progress.At), f.Now.Sub(f.LogsAt)-grace)
	return slices.ContainsFunc(f.Logs, func(log sources.Log) bool { return log.TombstoneLife > 0 && still > log.TombstoneLife })
}
