// Package decide is the gate's judgement. The facts of a table and a blocker or a
// command go in; out comes a Decision: go on, change, stop or refuse. It does no
// I/O and changes nothing that it is given.
//
// Where a decision depends on something that costs I/O, the answer is a Need.
// The caller adds that to Facts.Evidence and asks again.
package decide

import (
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/sinks"
)

// Kind is the sort of a decision.
type Kind int

// The kinds.
const (
	// GoOn stores nothing.
	GoOn Kind = iota
	// Change stores a next state.
	Change
	// Stop holds the table. It stores a next state, unless the stop is open already.
	Stop
	// Refuse answers a command or a load, and stores nothing.
	Refuse
	// Undecided has a Need.
	Undecided
)

// Decision is what is to be done. The zero Decision is to go on.
type Decision struct {
	Kind Kind
	// Messages are stored with State where there is one, and then published.
	Messages []control.Message

	// State, Progress and Steps are stored together, unless State is nil.
	State    *catalog.State
	Progress *order.Progress
	Steps    []sinks.Step
	// ClearNotes forgets the table's dead letters first.
	ClearNotes bool
	// KeepsLayout marks a change of descriptions alone, under which the fates of other schemas hold.
	KeepsLayout bool
	// IfBlocked, if set, is the decision in this one's place when the warehouse refuses the Steps.
	IfBlocked func(*sinks.BlockedError) Decision

	// Fate, if set, is that of the blocker's schema from now on.
	Fate *assemble.Fate
	// Verdict, if set, reports the change of shape. Once that is stored, the next handler is shown it.
	Verdict *control.Message

	Need Need
	// Why says what NeedPatience waits for, and Server whose DDL topic NeedStatements is about.
	Why, Server string
	// Names are the tables that NeedTables is about, by child.
	Names map[string]sinks.Name
	// Counted are the tables that NeedCounts is about, and CountUpTo is as in sinks.RowCounter.
	Counted   []sinks.Name
	CountUpTo int64
	// Selections are the rows of the destination that NeedRows is about.
	Selections []sinks.Selection
}

// Need is what an Undecided decision lacks.
type Need int

// The needs. Those up to NeedDrain are met by the field of Evidence with the like name.
const (
	// NeedTables asks for a fresh look at some tables.
	NeedTables Need = iota + 1
	// NeedCounts asks how many rows some tables have.
	NeedCounts
	// NeedRows asks whether the destination has some rows.
	NeedRows
	// NeedPeers asks what the pipeline's other tables have stored.
	NeedPeers
	// NeedStatements asks for a DDL topic to be read to its end.
	NeedStatements
	// NeedLogs asks the broker about the places that the partitions are to be read from.
	NeedLogs
	// NeedFreshLogs asks for Facts.Logs to be fetched again, after the command.
	NeedFreshLogs
	// NeedTrial asks whether the record that the table stopped at is still bad.
	NeedTrial
	// NeedReplay asks for the dead letters to be tried.
	NeedReplay
	// NeedDrain asks for the records before a stop that reached Kafka only after it to be written.
	NeedDrain
	// NeedSettledBatch asks the source to make sure that no partition holds an earlier record.
	NeedSettledBatch
	// NeedInspection asks for the table to be inspected first.
	NeedInspection
	// NeedRecords asks for more of the stream to be written first.
	NeedRecords
	// NeedVerification asks for the table to be compared with its source, which the member's steward does.
	NeedVerification
	// NeedPatience asks to be asked again in a while.
	NeedPatience
)

func need(n Need) Decision { return Decision{Kind: Undecided, Need: n} }

func needTables(names map[string]sinks.Name) Decision {
	return Decision{Kind: Undecided, Need: NeedTables, Names: names}
}

func needCounts(upTo int64, names ...sinks.Name) Decision {
	return Decision{Kind: Undecided, Need: NeedCounts, Counted: names, CountUpTo: upTo}
}

func goOn(fate assemble.Fate, messages ...control.Message) Decision {
	return Decision{Fate: &fate, Messages: messages}
}

// change stores a next state at the present progress.
func (f Facts) change(next *catalog.State, steps []sinks.Step, messages ...control.Message) Decision {
	return Decision{Kind: Change, State: next, Progress: f.Progress.Successor(), Steps: steps, Messages: messages}
}
