//go:build stack

package bench

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/released"
)

// BenchmarkRelease has the working tree and the last release take turns at the same backlogs.
func BenchmarkRelease(b *testing.B) {
	release, err := released.Build("../..")
	require.NoError(b, err)
	s := open(b)
	for _, tables := range []int{1, 500} {
		w := s.workload(b, shape{events: *events, tables: tables, width: baseWidth})
		peaks := map[string]float64{}
		catchUpWith := func(program string) func() float64 {
			return func() float64 {
				db, drop := s.newWarehouse(b)
				defer drop()
				c := s.catchUpWith(b, contender{program: program}, w, db)
				peaks[program] = max(peaks[program], c.peak)
				return c.rate(0, 10)
			}
		}
		rates := sideBySide(catchUpWith(s.program), catchUpWith(release.Binary))
		report(fmt.Sprintf("PostgreSQL, against the last release (tables: %d)", tables), fmt.Sprintf("%.0f%%", 100*rates[0]/rates[1]),
			"%.0f and %.0f events/s; at most %.0f and %.0f MB", rates[0], rates[1], peaks[s.program], peaks[release.Binary])
		if tables > 1 {
			s.discard(b, w)
		}
	}
}
