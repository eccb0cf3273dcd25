package decide

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources"
)

// problem is a reason not to read a table at all.
type problem struct {
	reason  control.Reason
	summary string
	// waive, where an operator may go past the problem, changes the state and the progress so that it is gone.
	waive func(*inspection)
}

// inspection is facts with a state and a progress of their own, and what else must be stored with those.
type inspection struct {
	Facts
	steps      []sinks.Step
	clearNotes bool
}

func (f Facts) firstProblem() *problem {
	if p := f.ownProblem(); p != nil {
		return p
	}
	if p := f.sharedDestination(); p != nil {
		return p
	}
	for _, log := range f.Logs {
		if p := f.lostOffset(log); p != nil {
			return p
		}
	}
	return f.gap()
}

// ownProblem finds a problem that shows without a look at the topic.
func (f Facts) ownProblem() *problem {
	if f.State.Exists() && f.Live[""] == nil {
		return &problem{control.ReasonStateLost, fmt.Sprintf("its destination %s is gone", f.State.Tables[""]), (*inspection).restart}
	}
	// A rebuild that is asked for already is the way out of this one.
	if f.Emptied && f.Progress.Occupied && !slices.ContainsFunc(f.Orders.Tasks, func(t control.Task) bool { return t.Command.Type == control.Rebuild }) {
		return &problem{control.ReasonStateLost, fmt.Sprintf("its destination %s has lost all its rows", f.State.Tables[""]), (*inspection).refill}
	}
	if conflict := f.Conflict(); conflict != "" {
		return &problem{reason: control.ReasonConfig, summary: conflict}
	}
	if was, now := f.Progress.Control, f.Orders.Identity; was != "" && now != "" && was != now {
		return &problem{control.ReasonStateLost, "the control topic was recreated or cut, so open stops may be lost", func(f *inspection) {
			f.Progress.Control = ""
		}}
	}
	return nil
}

// restart begins a table again whose destination is gone. If that was a rebuild's copy, the rebuild begins again.
func (f *inspection) restart() {
	lost := slices.Concat(f.State.UnloggedRows(), f.expiredRecords())
	f.clearNotes = true // what is still rejected comes again
	f.Progress.Occupied = false
	if rebuild := f.State.Rebuild; rebuild != nil {
		if next, steps, err := catalog.StartRebuild(f.caseOfTable(), rebuild.FromSnapshot); err == nil {
			f.State = next
			f.steps = steps
			f.Live = next.Imagine(f.Dialect)
			if !rebuild.FromSnapshot {
				f.noteLost(lost)
			}
			return
		}
	}
	f.State = f.State.Restarted()
	f.noteLost(lost)
	clear(f.Progress.Streams)
	for _, log := range f.Logs {
		f.startReading(log)
	}
}

// refill reads the topics again into a destination that was emptied. The history stays, so that old records meet no old stop.
func (f *inspection) refill() {
	f.clearNotes = true
	f.State.Generation++
	f.noteLost(slices.Concat(f.State.UnloggedRows(), f.expiredRecords()))
	f.Progress.Occupied = false
	for _, topic := range f.topics() {
		f.readFromStart(topic)
	}
}

// noteLost marks a table that begins again without some of what it had.
func (f *Facts) noteLost(lost []string) {
	for _, what := range lost {
		f.State.AddGap("it was filled again without " + what)
	}
}

// expiredRecords lists what the topics once had and no longer do.
func (f Facts) expiredRecords() (lost []string) {
	for _, topic := range f.State.Topics() {
		if len(f.Logs) > 0 && !slices.Contains(f.topics(), topic) {
			lost = append(lost, "the rows of "+topic+", which is gone")
		}
	}
	for _, log := range f.Logs {
		if log.Start > 0 {
			lost = append(lost, agedOut(log.Partition.Topic))
		} else if log.TombstoneLife > 0 {
			lost = append(lost, fmt.Sprintf("the history and the unchanged large values that compaction has removed from %s", log.Partition.Topic))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(lost)))
}

func agedOut(topic string) string { return "the first records of " + topic + ", which have aged out" }

func (f Facts) topics() (topics []string) {
	for _, log := range f.Logs {
		topics = append(topics, log.Partition.Topic)
	}
	return slices.Compact(slices.Sorted(slices.Values(topics)))
}

// lostOffset finds that the stored offset says nothing of the partition as it is.
func (f Facts) lostOffset(log sources.Log) *problem {
	topic, number := log.Partition.Topic, log.Partition.Number
	stream := f.Progress.Peek(topic)
	cursor := stream.Cursors[number]
	switch {
	case len(stream.Cursors) == 0 && log.Committed > log.Initial && f.HoldsRows:
		return &problem{control.ReasonStateLost, fmt.Sprintf("the consumer group has offsets in %s, and the warehouse has none", topic), func(f *inspection) {
			f.State.Generation++
			for _, log := range f.Logs {
				if log.Partition.Topic == topic {
					f.startReading(log)
				}
			}
		}}
	case cursor == nil:
		return nil
	case stream.TopicID != "" && log.TopicID != "" && stream.TopicID != log.TopicID:
		return f.recreated(topic)
	}
	end, known := f.Evidence.Logs.EpochEnds[log.Partition]
	switch {
	case known && cursor.LeaderEpoch != nil && 0 <= end && end < cursor.Next:
		summary := fmt.Sprintf("%s partition %d was cut short: it lost offsets %d to %d, which the table had read", topic, number, end, cursor.Next-1)
		return &problem{control.ReasonStateLost, summary, func(f *inspection) {
			f.State.Generation++
			f.State.AddGap(fmt.Sprintf("the topic %s was cut short, and what was unread in its tail is lost", topic))
			f.State.AddUnlogged(fmt.Sprintf("the changes that %s lost when it was cut short", topic))
			f.Progress.Stream(topic).Cursor(number).JumpTo(max(end, log.Start))
		}}
	case cursor.Next > log.End: // with no word on where, or if, the old records end
		return f.recreated(topic)
	}
	return nil
}

func (f Facts) recreated(topic string) *problem {
	return &problem{control.ReasonStateLost, fmt.Sprintf("the topic %s was recreated or cut short", topic), func(f *inspection) {
		f.State.Generation++
		f.State.AddGap(fmt.Sprintf("the topic %s was recreated, and what was unread in it is lost", topic))
		f.State.AddUnlogged(fmt.Sprintf("the rows that came from %s before it was recreated", topic))
		f.Progress.Stream(topic).ForgetLatest()
		f.readFromStart(topic)
	}}
}

// readFromStart makes the table read all that a topic has.
func (f *Facts) readFromStart(topic string) {
	stream := f.Progress.Stream(topic)
	stream.Rewind()
	for _, log := range f.Logs {
		if log.Partition.Topic == topic {
			stream.TopicID = log.TopicID
			stream.Cursors[log.Partition.Number] = &order.Cursor{Next: log.Start}
		}
	}
}

// firstUnread returns the record that a partition is to be read from. It reports false for a topic that was never read.
func (f Facts) firstUnread(log sources.Log) (control.Origin, bool) {
	p := log.Partition
	next := control.Origin{Topic: p.Topic, Partition: p.Number, Offset: f.Progress.Next(p.Topic, p.Number)}
	if !f.HoldsRows {
		next.Offset = max(next.Offset, log.Committed)
	}
	return next, len(f.Progress.Peek(p.Topic).Cursors) > 0
}

// SuspectRecord returns a partition's first unread record, if the table has
// stood still for longer than the partition keeps tombstones.
func (f Facts) SuspectRecord(log sources.Log) (control.Origin, bool) {
	next, read := f.firstUnread(log)
	stoodStill := !f.Progress.At.IsZero() && f.Now.Sub(f.Progress.At) >= log.TombstoneLife
	return next, read && f.HoldsRows && log.TombstoneLife > 0 && stoodStill && log.Start <= next.Offset && next.Offset < log.End
}

func (f Facts) outlivedTombstones(log sources.Log) bool {
	next, suspect := f.SuspectRecord(log)
	oldest := f.Evidence.Logs.Timestamps[next]
	return suspect && !oldest.IsZero() && f.Now.Sub(oldest) > log.TombstoneLife
}

// gap finds records that are gone unread, to retention or to compaction.
func (f Facts) gap() *problem {
	var ranges []string
	var expired []sources.Log
	for _, log := range f.Logs {
		next, read := f.firstUnread(log)
		where := fmt.Sprintf("%s partition %d", next.Topic, next.Partition)
		switch {
		case read && next.Offset < log.Start:
			ranges = append(ranges, fmt.Sprintf("retention removed offsets %d to %d of %s", next.Offset, log.Start-1, where))
			expired = append(expired, log)
		case f.outlivedTombstones(log):
			ranges = append(ranges, fmt.Sprintf("compaction may have removed deletes from offset %d of %s, which keeps them for %s", next.Offset, where, log.TombstoneLife))
		}
	}
	if len(ranges) == 0 {
		return nil
	}
	summary := strings.Join(ranges, "; ")
	return &problem{control.ReasonDataGap, summary, func(f *inspection) {
		f.State.AddGap(summary)
		for _, log := range expired {
			f.Progress.Stream(log.Partition.Topic).Cursor(log.Partition.Number).JumpTo(log.Start)
		}
		f.Progress.At = f.Now.UTC() // or the same standstill would stop the table again
	}}
}
