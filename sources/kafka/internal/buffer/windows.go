package buffer

import (
	"slices"
	"time"
)

const (
	// maxCatchingUp is how many long backlogs are read at once. More would only make batches smaller.
	maxCatchingUp = 8
	// turnLength is how long a table keeps its window while others wait for one.
	turnLength = 2 * time.Second
)

func (b *Buffer) pool() int { return b.capacity / 4 * 3 }

// floor is what each table may hold whatever the others do.
func (b *Buffer) floor() int { return max(b.capacity/5/max(len(b.feeds), 16), 1) }

// slack is what one partition may take beyond the room that its fetch was sized for.
func (b *Buffer) slack() int { return max(b.pool()-b.usage.Current-b.reserved, 0) / 4 }

// batchLimit leaves half of a window for fetching the next batch while one is written.
func (b *Buffer) batchLimit() int { return b.maxWindow / 2 }

// assignWindows sets every table's window.
func (b *Buffer) assignWindows(now time.Time) {
	var behind []*Feed
	var stalledBytes, usedBytes int
	for _, f := range b.feeds {
		if f.stalledFor(evictAfter, now) {
			f.rewind()
		}
		f.reviewLoan(now)
		switch {
		case f.stalled(now):
			f.leaveLine()
			stalledBytes += f.budgeted()
		case !f.behind() || f.loan.waiting:
			f.leaveLine()
			usedBytes += max(f.budgeted()-b.floor(), 0)
		default:
			turnIsOver := f.window > 0 && b.exhausted && now.Sub(f.turnSince) > turnLength
			if f.turnSince.IsZero() || turnIsOver {
				f.joinLine(now)
			}
			behind = append(behind, f)
			usedBytes += max(f.budgeted(), f.window) + f.pinned()
		}
	}
	// Stalled memory counts for half as much again, so that a stall of every table stops well short of the budget.
	b.reserved = stalledBytes / 2
	available := max(b.pool()-stalledBytes-b.reserved, 0) / 3 * 2
	catchingUp := min(max(len(behind), 1), maxCatchingUp)
	b.maxWindow = min(max(available/catchingUp, b.floor()), 2*b.batchBytes)
	b.grantWindows(behind, available-usedBytes, now)
}

// grantWindows serves the tables in the order that they joined the line.
func (b *Buffer) grantWindows(behind []*Feed, room int, now time.Time) {
	slices.SortStableFunc(behind, func(x, y *Feed) int { return x.turnSince.Compare(y.turnSince) })
	refused := false
	for _, f := range behind {
		want := int(min(f.windowNeeded(), int64(f.maxWindow())))
		extra := max(f.budgeted(), want) - max(f.budgeted(), f.window)
		entitled := want <= max(f.window, b.floor())
		fits := extra <= room || extra == 0
		switch {
		case entitled || fits && !refused:
			if f.window == 0 {
				f.turnSince = now
			}
			f.window = want
			room -= extra
		case f.window == 0 && f.loan.granted(): // Others are waiting for the loan.
			f.window = b.floor()
		case f.window == 0:
			refused = true
			if f.sentAt.IsZero() && !f.ready() {
				f.rewind() // Records that cannot be sent must not keep the others waiting.
			}
		}
		b.reserved += max(f.window-f.size, 0)
	}
	b.exhausted = refused || room < 0
}

// joinLine gives up the table's window, and makes it the last to get one.
func (f *Feed) joinLine(now time.Time) {
	f.window = 0
	f.turnSince = now
}

// leaveLine gives up the table's window, and its claim to one.
func (f *Feed) leaveLine() {
	f.window = 0
	f.turnSince = time.Time{}
}

func (f *Feed) behind() bool { return slices.ContainsFunc(f.queues, (*queue).behind) }

// share is the part of the window for each partition that needs one.
func (f *Feed) share() int { return f.window / max(f.activePartitions(), 1) }

func (f *Feed) activePartitions() (active int) {
	for _, q := range f.queues {
		if q.size > 0 || q.behind() {
			active++
		}
	}
	return active
}

// budgeted is the size of what the table holds, but for what it has borrowed.
func (f *Feed) budgeted() (bytes int) {
	for _, q := range f.queues {
		bytes += q.budgeted()
	}
	return bytes
}

// windowNeeded is a window that would take all of the backlog, with room for a bad estimate.
func (f *Feed) windowNeeded() int64 {
	var largest, active int64
	for _, q := range f.queues {
		if pending := q.pendingBytes(); pending > 0 {
			largest = max(largest, pending)
			active++
		}
	}
	return 2 * largest * active
}

func (f *Feed) rewind() {
	for _, q := range f.queues {
		q.rewind()
	}
}
