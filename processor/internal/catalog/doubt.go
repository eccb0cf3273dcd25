package catalog

import (
	"slices"

	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sinks"
)

// Doubt is a reason to think that a table differs from its source.
//
// It is open while State.Gaps has its Text, which is all that the first release
// reads. One that is about some rows rests while the table has none of them, and
// opens again if a late record brings one.
type Doubt struct {
	Text string `json:"text"`

	// Before, if set, limits the doubt to the rows that were last written before it, by Stream.
	Before *order.Mark `json:"before,omitempty"`
	Stream string      `json:"stream,omitempty"`
	// Unavailable limits it to the rows that lack a large value.
	Unavailable bool `json:"unavailable,omitempty"`

	// Columns are those whose values are in doubt, if only some are.
	Columns []SlotID `json:"columns,omitempty"`
	// Guess is what would mend the rows, if the likeliest cause is the true one.
	Guess Mending `json:"guess,omitzero"`
	// Advice is a way out that is no command.
	Advice string `json:"advice,omitempty"`
	// Lasting marks a doubt that reading the records again would not raise.
	Lasting bool `json:"lasting,omitempty"`
	// Standing marks one that equal rows do not refute, since its cause goes on.
	Standing bool `json:"standing,omitempty"`
	// Covers are the gaps that end with it, since every row is then from a later snapshot.
	Covers []string `json:"covers,omitempty"`
}

// The doubts whose words are always the same.
var (
	// LogOfChanges is raised by a change to a stored row of a table that has no key.
	LogOfChanges = Doubt{
		Text:     "it has no key, so its updates and deletes are appended, and it is a log and no mirror",
		Advice:   "give it a `key`, or set `write_mode: append` if a log is what you want",
		Standing: true,
	}
	// LacksLargeValues is raised by an update that leaves a large value unchanged which the table never got.
	LacksLargeValues = Doubt{Text: "some rows lack a large value that the source did not send; _dg_unavailable names the columns", Unavailable: true}
)

// OfRows reports whether the doubt is limited to some rows.
func (d Doubt) OfRows() bool { return d.Before != nil || d.Unavailable }

// Rows selects the rows that a doubt is about.
func (s *State) Rows(d Doubt) sinks.Selection {
	rows := sinks.Selection{Unavailable: d.Unavailable, Live: s.Mode() == policy.SoftDelete}
	if d.Before != nil {
		rows.Before = d.Before.Position.Append(nil)
	}
	if s.HasSource() {
		rows.Source = d.Stream
	}
	return rows
}

// IsOpen reports whether the table has a gap, or an open doubt, with this text.
func (s *State) IsOpen(text string) bool { return slices.Contains(s.Gaps, text) }

// Doubt returns what is known of a gap.
func (s *State) Doubt(text string) Doubt {
	if at := slices.IndexFunc(s.Doubts, func(d Doubt) bool { return d.Text == text }); at >= 0 {
		return s.Doubts[at]
	}
	return Doubt{Text: text}
}

// OpenDoubts lists all that makes the table incomplete, oldest first.
func (s *State) OpenDoubts() []Doubt {
	open := make([]Doubt, len(s.Gaps))
	for i, text := range s.Gaps {
		open[i] = s.Doubt(text)
	}
	return open
}

// Raise opens a doubt, in the place of one with the same text.
func (s *State) Raise(d Doubt) {
	s.Doubts = append(slices.DeleteFunc(s.Doubts, func(other Doubt) bool { return other.Text == d.Text }), d)
	s.AddGap(d.Text)
	s.Raised++
}

// Rest closes a doubt of which no row is left.
func (s *State) Rest(d Doubt) {
	s.Gaps = slices.DeleteFunc(s.Gaps, func(text string) bool { return text == d.Text })
	if !d.Lasting || !d.OfRows() {
		s.End(d.Text)
	}
	for _, text := range d.Covers {
		s.End(text)
	}
	if at := slices.IndexFunc(s.Doubts, func(other Doubt) bool { return other.Text == d.Text }); at >= 0 {
		s.Doubts[at].Covers = nil // Gaps with those words would now be later ones.
	}
}

// End forgets a gap or a doubt.
func (s *State) End(text string) {
	s.Gaps = slices.DeleteFunc(s.Gaps, func(other string) bool { return other == text })
	s.Doubts = slices.DeleteFunc(s.Doubts, func(d Doubt) bool { return d.Text == text })
}

// Woken returns a resting doubt that a stream's record at a mark would bring a row for, or nil.
func (s *State) Woken(stream string, at *order.Mark) *Doubt {
	for i := range s.Doubts {
		if d := &s.Doubts[i]; d.Before != nil && at.Before(d.Before) && d.Stream == stream && !s.IsOpen(d.Text) {
			return d
		}
	}
	return nil
}

// restAll is for a table that is about to be filled afresh.
func (s *State) restAll(fromSnapshot bool) {
	for _, d := range s.OpenDoubts() {
		if fromSnapshot || !d.Lasting || d.OfRows() {
			d.Covers = nil
			s.Rest(d)
		}
	}
}

// narrowDoubts is for three entries of which the second is new. It may show that a column came sooner than was known.
func (s *State) narrowDoubts(stream string, three []Entry) {
	for i, d := range s.Doubts {
		if len(d.Columns) == 1 && d.Stream == stream && *d.Before == three[2].From &&
			slices.Contains(three[1].Slots, d.Columns[0]) && !slices.Contains(three[0].Slots, d.Columns[0]) {
			s.Doubts[i].Before = new(three[1].From)
		}
	}
}

// beginEarlier moves the start of an entry, and with it the doubts about the rows from before that.
func (s *State) beginEarlier(stream string, entry int, seen Sighting) {
	e := &s.Histories[stream][entry]
	for i, d := range s.Doubts {
		if d.Columns != nil && d.Stream == stream && *d.Before == e.From {
			s.Doubts[i].Before = new(seen.At)
		}
	}
	e.From = seen.At
	e.Record = seen.Record
}
