package catalog

import (
	"slices"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/sinks"
)

// Audit is what comparing the table with its source has shown.
type Audit struct {
	// Last is the last comparison that had a result, and Obstacle why the one after it had none.
	Last     *control.Verification `json:"last,omitempty"`
	Obstacle string                `json:"obstacle,omitempty"`
	// Trusted is the identity of the server that was found to be the connector's.
	Trusted string `json:"trusted,omitempty"`
	// UnderWay lets any later owner go on with a long comparison.
	UnderWay *Cursor `json:"under_way,omitempty"`
}

// Cursor is how far a comparison has got.
type Cursor struct {
	// Command is the offset of the one that asked for it, if any did.
	Command *int64 `json:"command,omitempty"`
	Repair  bool   `json:"repair,omitempty"`
	// Next is the place among the keys from which the rows are still to compare.
	Next  uint64               `json:"next"`
	SoFar control.Verification `json:"so_far"`
	// Expected is an estimate of the table's rows.
	Expected int64     `json:"expected,omitempty"`
	At       time.Time `json:"at"`
}

// Diverged is the doubt that a comparison has made a fact. Being a doubt, it shows under the first release too, and ends as one does.
var Diverged = Doubt{Text: "it differs from its source", Lasting: true}

// These are among a table's unlogged rows, where it has such.
const (
	AdoptedRows  = "the rows that it had when it was adopted"
	RepairedRows = "the rows that a repair has written"
)

// Unverified lists the open doubts that a comparison can end.
func (s *State) Unverified() []Doubt {
	return slices.DeleteFunc(s.OpenDoubts(), func(d Doubt) bool { return d.Standing || d.Unavailable })
}

// Confirm plans the end of every doubt that equal rows refute.
func Confirm(c Case) (*State, []sinks.Step) {
	d := mender{newDraft(c)}
	for _, doubt := range append(d.next.OpenDoubts(), d.next.Doubts...) {
		if !doubt.Standing && !doubt.Unavailable {
			d.next.End(doubt.Text)
		}
	}
	clear(d.next.Streamed)
	d.dropUnneeded()
	return d.next, d.steps
}
