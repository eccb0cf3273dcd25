package assemble

import (
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/decode"
	"github.com/driftgate/driftgate/processor/internal/fold"
	"github.com/driftgate/driftgate/processor/internal/notes"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources"
)

// Txn is one transaction, assembled and not yet committed. Dropping it loses nothing.
type Txn struct {
	// From is the progress that it starts from, and To the one that it leads to.
	From, To *order.Progress
	// Rows must be released by whoever has the transaction last.
	Rows fold.Rows
	// Packed is set for one that a Packer has made.
	Packed bool
	// Truncations follow the rows.
	Truncations []sinks.Truncation
	// Letters and Messages must be published before the commit, so that none is lost in a crash.
	Letters  []sources.DeadLetter
	Messages []control.Message
	Notes    *notes.Changes

	// Records counts those that it deals with, in whatever way.
	Records int
	// Moves is set unless a commit would leave every offset as it is.
	Moves bool
	Stats Stats

	// End says why it has no more records. Blocker is set where that is Blocked, and Err where it is Interrupted.
	End     End
	Blocker *Blocker
	Err     error

	last control.Origin // of its last record
	// done counts, for each of the input's runs, the records up to its end.
	done []int
}

// End is why a transaction has no more records.
type End int

// The ends. After each, what was assembled is good to commit.
const (
	// Exhausted means that the input has no record left.
	Exhausted End = iota
	// Starved means that a partition has more to fetch, which may be earlier than what is left of the others.
	Starved
	// Full means that the next transaction can go straight on.
	Full
	// Blocked means that the next record needs a decision.
	Blocked
	// Interrupted means that the registry or the warehouse is out of reach.
	Interrupted
)

// OnlyRows reports whether the transaction changes nothing that the next is assembled from, but for the progress.
func (t *Txn) OnlyRows() bool {
	return t.End != Blocked && t.End != Interrupted && t.Truncations == nil && t.Notes.Empty()
}

// ChangesHealth reports whether the table's health must be worked out again after the commit.
func (t *Txn) ChangesHealth() bool {
	fills := t.To.SnapshotRows != nil && t.Stats.Events[schemas.OpSnapshot] > 0
	return fills || !t.Notes.Empty()
}

// Stats describes a transaction, for metrics.
type Stats struct {
	// Events counts the records that are written, by operation.
	Events  map[schemas.Op]int
	Skipped int
	// SourceTime is the source's commit time of the latest record, if it gave one.
	SourceTime time.Time
	Decoding   time.Duration
}

// Blocker is a record that no standing verdict covers.
type Blocker struct {
	// Seen has the record's place and, unless it is bad, its shape.
	Seen catalog.Sighting
	Op   schemas.Op
	// Fault is set for a bad record.
	Fault *Fault
	// TruncateRule is set for a truncate, to the rule that holds it.
	TruncateRule *policy.Rule
	// Notices are what its schema has that an operator should know.
	Notices []string
	// KeyHasNames is as in decode.Plan.
	KeyHasNames bool
	// Rival is set for a record that would overwrite the row of that stream.
	Rival string
	// Doubt is set for a record that raises one, and needs no other decision.
	Doubt *catalog.Doubt

	plan *decode.Plan
}

// Fault is what makes a record bad.
type Fault struct {
	// Cause is the same for the records that `resume --reject-all` takes together.
	Cause string
	Text  string
	// ReusedID is set when the fault is the registry's, and no policy may reject the record for it.
	ReusedID string
}

func undecodable(err error) *Fault { return &Fault{Cause: "it does not decode", Text: err.Error()} }

func unstorable(column, text string) *Fault {
	if column == "" {
		return &Fault{Cause: "the destination refuses it", Text: text}
	}
	return &Fault{Cause: "column '" + column + "' cannot hold its value", Text: text}
}

// Refused is the fault of a record that the warehouse has refused.
func Refused(err *sinks.DataError) *Fault {
	return unstorable(err.Column, "the destination refuses it: "+err.Reason)
}

// Search finds the record that a warehouse refuses, by halving the transaction
// that holds it. The zero Search is not looking for any.
type Search struct {
	// limit, if not 0, bounds a transaction.
	limit int
	// fault, if set, is that of the record that was found.
	fault  *Fault
	record control.Origin
}

// Halving reports whether transactions are being kept small.
func (s *Search) Halving() bool { return s.limit > 0 }

// Narrow takes in that a transaction was refused. It reports false if no record of it can be to blame.
func (s *Search) Narrow(t *Txn, refused *sinks.DataError) bool {
	if t.Records == 0 || s.fault != nil && s.record == t.last {
		return false
	}
	s.limit = t.Records / 2
	if t.Records == 1 {
		s.fault = Refused(refused)
		s.record = t.last
	}
	return true
}
