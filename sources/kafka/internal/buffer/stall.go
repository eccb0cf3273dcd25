package buffer

import "time"

const (
	// A table's patience is between these two.
	minPatience = 2 * time.Second
	maxPatience = time.Minute
	// evictAfter is how long a table is stalled before it gives up what was fetched ahead.
	evictAfter = 8 * time.Second
	firstWait  = time.Second
)

// patience is how long a batch may be in flight before the table counts as stalled, and its
// memory is no longer expected back. It is longer where commits are slow, or need not be frequent.
func (f *Feed) patience() time.Duration {
	return min(max(minPatience, f.flushInterval, 2*f.lastFlight), maxPatience)
}

// costly reports that commits are slow or rationed, so that a full batch is worth a wait for the broker.
// The first is worth a short wait, as it may then take all of a small table's backlog.
func (f *Feed) costly() bool {
	return f.patience() > minPatience || f.lastFlight == 0 && time.Since(f.arrivedAt) < firstWait
}

func (f *Feed) stalled(now time.Time) bool { return f.stalledFor(0, now) }

func (f *Feed) stalledFor(d time.Duration, now time.Time) bool {
	return !f.sentAt.IsZero() && now.Sub(f.sentAt) > f.patience()+d
}

// land ends the flight of a batch.
func (f *Feed) land(now time.Time) {
	wasStalled := f.stalled(now)
	f.lastFlight = now.Sub(f.sentAt)
	f.sentAt = time.Time{}
	if wasStalled { // The windows have shrunk for it, and so would its next batch.
		f.buffer.assignWindows(now)
	}
}
