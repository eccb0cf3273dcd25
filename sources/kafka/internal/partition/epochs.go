package partition

import (
	"errors"
	"slices"

	"github.com/driftgate/driftgate/sources"
)

// NoEpoch stands for a leader epoch that is not known.
const NoEpoch int32 = -1

// ErrDiverged means that a log no longer has records that were read from it, and may have others at their offsets.
var ErrDiverged = errors.New("its log has lost records that were already read")

// Epochs says which leader wrote each offset of a stretch of a log, in ascending
// order. Its methods never change an element, so values may share memory.
//
// A hole belongs to the epoch that follows it. The earlier epoch may have ended
// within the hole, and a reader that stood there would seem to be past its end.
type Epochs []sources.LeaderEpoch

// With adds a term that begins after all the others, unless it only continues the last.
func (e Epochs) With(term sources.LeaderEpoch) Epochs {
	if term.Epoch == e.Before(term.From+1) {
		return e
	}
	return append(slices.Clip(e), term)
}

// UpTo returns the terms that begin before an offset.
func (e Epochs) UpTo(offset int64) Epochs {
	n := len(e)
	for n > 0 && e[n-1].From >= offset {
		n--
	}
	return e[:n:n]
}

// Since drops the terms that neither the offset before this one nor a later one is in.
func (e Epochs) Since(offset int64) Epochs {
	return e[max(len(e.UpTo(offset))-1, 0):]
}

// Before returns the epoch of the offset before this one, or NoEpoch.
func (e Epochs) Before(offset int64) int32 {
	earlier := e.UpTo(offset)
	if len(earlier) == 0 {
		return NoEpoch
	}
	return earlier[len(earlier)-1].Epoch
}
