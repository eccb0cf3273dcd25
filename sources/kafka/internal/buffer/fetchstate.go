package buffer

import (
	"time"

	"github.com/driftgate/driftgate/sources/kafka/internal/recordbatch"
)

const (
	// maxFetchBytes is the most that one fetch asks of one partition, on the wire.
	maxFetchBytes = 1 << 20
	// retryDelay is how long a partition is left out after a fetch that failed.
	retryDelay = 250 * time.Millisecond
	// emptyTailAfter is how long fetches must come back empty before the rest of a log is taken to be only holes.
	emptyTailAfter = 3 * time.Second
	// recheckTailEvery is how often such a rest is asked for as a backlog again. Tiered storage that is too slow looks the same.
	recheckTailEvery = 20 * time.Second
)

// fetchState is what a partition's past fetches say about when to make the next, and how large.
type fetchState struct {
	fetching bool
	retryAt  time.Time
	err      error
	errSince time.Time

	// emptyFetches counts the fetches in a row that brought nothing of a known backlog.
	emptyFetches int
	// emptySince is the time of the first of those that was conclusive.
	emptySince time.Time
	// askedAt is when the last fetch of a backlog ended.
	askedAt time.Time

	// oversizedNext is the size of a chunk that was dropped for want of a loan, until a fetch is kept.
	oversizedNext int

	recordSize     int     // of one record in memory
	expansion      float64 // bytes in memory for each byte on the wire
	batchWireBytes int     // enough for one producer batch on the wire
}

// noteChunk updates the estimates after a fetch that moved the offset.
func (s *fetchState) noteChunk(c recordbatch.Chunk) {
	s.resetEmpty()
	s.oversizedNext = 0
	s.batchWireBytes = min(c.FirstBatchBytes/8*9, maxFetchBytes)
	if len(c.Records) > 0 {
		s.recordSize = c.Size / len(c.Records)
		s.expansion = max(float64(c.Size)/float64(max(c.WireBytes, 1)), 1)
	}
}

func (s *fetchState) noteFailure(err error, now time.Time) {
	if s.err == nil {
		s.errSince = now
	}
	s.err = err
	s.retryAt = now.Add(retryDelay)
}

// lastingErr returns the error of a partition that has been failing for a while.
func (s *fetchState) lastingErr(now time.Time) error {
	if now.Sub(s.errSince) > reportAfter {
		return s.err
	}
	return nil
}

// noteEmpty counts a fetch that brought nothing though the log goes on, and
// reports whether the rest of the log now counts as empty.
func (s *fetchState) noteEmpty(conclusive bool, now time.Time) (emptyTail bool) {
	s.emptyFetches++
	if !conclusive { // The next batch may be larger than was asked for.
		s.batchWireBytes = min(max(2*s.batchWireBytes, 16<<10), maxFetchBytes)
		return false
	}
	if s.emptySince.IsZero() {
		s.emptySince = now
	}
	s.retryAt = now.Add(min(time.Duration(s.emptyFetches)*10*time.Millisecond, retryDelay))
	if now.Sub(s.emptySince) < emptyTailAfter {
		return false
	}
	s.resetEmpty()
	s.oversizedNext = 0
	return true
}

func (s *fetchState) resetEmpty() {
	s.emptyFetches = 0
	s.emptySince = time.Time{}
}
