package order

import (
	"time"

	"github.com/driftgate/driftgate/schemas"
)

// Place says where a partition's next record stands in the source's order. It changes nothing.
func (s *Stream) Place(c *Cursor, e *schemas.Event, arrived time.Time) Mark {
	if e.Op == schemas.OpTombstone || e.Op == schemas.OpNone {
		return c.Last
	}
	m := Mark{Position: e.Position, Time: e.CommitTime}
	if m.Position.Kind == schemas.NoPosition {
		if m.Time == 0 {
			m.Time = arrived.UnixMicro()
		}
		m.Position.Kind = schemas.ClockPosition
		m.Position.Words = [3]uint64{uint64(max(m.Time, 0)), uint64(max(arrived.UnixMicro(), 0))}
	}
	if len(s.Epochs) == 0 {
		return m
	}
	// A partition that was idle through a reset cannot see it, so commit time picks the epoch too.
	m.Position.Epoch = c.High.Position.Epoch
	for epoch := int(m.Position.Epoch) + 1; epoch < len(s.Epochs); epoch++ {
		if s.Epochs[epoch].Start <= m.Time && s.Epochs[epoch].Kind == m.Position.Kind {
			m.Position.Epoch = uint32(epoch)
		}
	}
	otherKind := s.Epochs[m.Position.Epoch].Kind != m.Position.Kind
	switch {
	case e.Incremental && (otherKind || m.Before(&c.High)):
		// Such a row was read just now, whatever position it carries.
		if m.Position = c.High.Position; m.Before(&s.Latest) {
			m.Position = s.Latest.Position
		}
	case otherKind || !e.Incremental && (m.Contradicts(&c.High) || m.Contradicts(&s.Truncated)):
		m.Position.Epoch = s.nextEpoch(m.Position)
	}
	return m
}

// PlaceByTime gives a mark of no partition the epoch that its commit time falls in.
func (s *Stream) PlaceByTime(m Mark) Mark {
	m.Position.Epoch = 0
	for epoch, e := range s.Epochs {
		if e.Start <= m.Time && e.Kind == m.Position.Kind {
			m.Position.Epoch = uint32(epoch)
		}
	}
	return m
}

// Contradicts reports whether m has a lower position than other and yet a later
// commit time. Where other is known to be in order with m, positions started again.
func (m *Mark) Contradicts(other *Mark) bool {
	return m.Position.Epoch == other.Position.Epoch && m.Time > other.Time && m.Before(other)
}

// nextEpoch finds the epoch that another partition has begun already, or else numbers a new one.
func (s *Stream) nextEpoch(p schemas.Position) uint32 {
	epoch := int(p.Epoch) + 1
	for epoch < len(s.Epochs) && s.Epochs[epoch].Kind != p.Kind {
		epoch++
	}
	return uint32(epoch)
}

// Restart puts m, and all that was committed from then on, into a later epoch.
// It reports whether that epoch is new.
func (s *Stream) Restart(m Mark) bool {
	m.Position.Epoch = s.nextEpoch(m.Position)
	return s.Enter(m)
}

// Enter notes the epoch of a placed record, and reports whether the source's
// positions start again with it. Records placed before the call may then move.
func (s *Stream) Enter(m Mark) (reset bool) {
	epoch := int(m.Position.Epoch)
	switch {
	case m.Position.Kind == schemas.NoPosition:
	case epoch == len(s.Epochs):
		s.Epochs = append(s.Epochs, Epoch{Start: m.Time, Kind: m.Position.Kind})
		return epoch > 0
	case m.Time < s.Epochs[epoch].Start && epoch > 0:
		s.Epochs[epoch].Start = m.Time
	}
	return false
}

// NoteWritten takes in that a partition's next record is written over whatever its key had.
func (s *Stream) NoteWritten(c *Cursor, m *Mark) {
	if c.Added {
		s.Repartitioned = new(*m)
		for _, other := range s.Cursors {
			other.Added = false
		}
	}
}

// Overtaken reports whether a partition's next record is from before partitions were added, and a
// record from after that is written. That one may have the same key, and have come by another partition.
func (s *Stream) Overtaken(c *Cursor, m *Mark) bool {
	return s.Repartitioned != nil && m.Before(s.Repartitioned) && c.High.Before(m)
}

// Pass moves the cursor past a placed record.
func (c *Cursor) Pass(m *Mark, offset int64) {
	c.Next, c.Last = offset+1, *m
	if m.Position.Epoch > c.High.Position.Epoch {
		c.High = *m
	}
	if c.High.Before(m) {
		c.High.Position = m.Position
	}
	c.High.Time = max(c.High.Time, m.Time)
}
