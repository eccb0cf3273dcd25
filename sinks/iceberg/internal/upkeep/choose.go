package upkeep

import (
	"cmp"
	"slices"

	"github.com/driftgate/driftgate/sinks/iceberg/internal/snapshot"
)

// standard says how untidy a table may be.
type standard struct {
	// merge is the fewest files of like size that are worth merging.
	merge int
	// deleted is the share of a file's rows from which it is worth rewriting.
	deleted float64
}

var (
	// A backlog comes first.
	catchingUp = standard{merge: 64, deleted: 0.6}
	// While rows flow, each is rewritten only a few times.
	flowing = standard{merge: 8, deleted: 0.25}
	// A table at rest is left about as quick to read as one that was written at once.
	resting = standard{merge: 2, deleted: 0.001}
)

// tinyFile is the size below which files count as alike.
const tinyFile = 256 << 10

func liveSize(f *snapshot.File) int64 { return f.Size * f.LiveRows() / max(1, int64(f.Rows)) }

// choose returns the files to rewrite as one, or none.
func (s standard) choose(files []*snapshot.File, target int64) (chosen []*snapshot.File) {
	files = slices.SortedFunc(slices.Values(files), func(a, b *snapshot.File) int { return cmp.Compare(liveSize(a), liveSize(b)) })
	// A file joins a merge only with half its size in smaller ones, so each rewrite makes it half as large again.
	var sum int64
	alike := 0
	for i, f := range files {
		if sum+liveSize(f) > target || liveSize(f) > target/2 {
			break
		}
		if liveSize(f) <= max(2*sum, tinyFile) {
			alike = i + 1
		}
		sum += liveSize(f)
	}
	if alike < s.merge {
		alike = 0
	}
	sum = 0
	for i, f := range files {
		worn := float64(f.Deleted.GetCardinality()) >= s.deleted*float64(f.Rows)
		if i < alike || worn && (len(chosen) == 0 || sum+liveSize(f) <= target) {
			chosen, sum = append(chosen, f), sum+liveSize(f)
		}
	}
	return chosen
}
