package tally

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDifferencesAreTheSameInMemoryAndSpilled(t *testing.T) {
	for _, held := range []int{heldBytes, 4 << 10} {
		t.Run(fmt.Sprint(held), func(t *testing.T) {
			dir := t.TempDir()
			t.Setenv("TMPDIR", dir)
			defer func(usual int) { heldBytes = usual }(heldBytes)
			heldBytes = held

			var a, b Tally
			defer a.Close()
			defer b.Close()
			random := rand.New(rand.NewPCG(1, 0))
			want := map[string]uint64{}
			keyOf := func(n int) string { return strings.Repeat("k", n%200) + fmt.Sprint(n) }
			for n := range 3000 {
				if n%101 != 1 {
					require.NoError(t, a.Add([]byte(keyOf(n)), uint64(n+10)))
				}
			}
			for _, n := range random.Perm(3000) {
				switch n % 101 {
				case 0: // Only a has it.
					want[keyOf(n)] = uint64(n + 10)
					continue
				case 1:
					want[keyOf(n)] = 0
				case 2:
					want[keyOf(n)] = uint64(n + 10)
					require.NoError(t, b.Add([]byte(keyOf(n)), 1))
				}
				require.NoError(t, b.Add([]byte(keyOf(n)), 3))
				require.NoError(t, b.Add([]byte(keyOf(n)), uint64(n+7)))
			}

			got := map[string]uint64{}
			require.NoError(t, Differences(&a, &b, func(key string, sum uint64) error {
				got[strings.Clone(key)] = sum
				return nil
			}))
			assert.Equal(t, want, got)
			assert.Equal(t, held < 1<<20, a.file != nil)
			left, err := os.ReadDir(dir)
			require.NoError(t, err)
			assert.Empty(t, left, "a kill would leave no file")
		})
	}
}
