package simulation

import (
	"context"
	"flag"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const usualSeeds = 2000

var (
	firstSeed = flag.Uint64("first-seed", 0, "the seed of the first run")
	seeds     = flag.Uint64("seeds", usualSeeds, "how many runs to make")
)

// live runs one life of the table. After each wave of events it must become green, and then equal the source.
func live(t *testing.T, c *connector, seed uint64, story *story) {
	const waves, acts = 2, 12
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := newSite(ctx, c, seed, story)
	s.open()
	defer s.close()
	for range waves {
		s.faults.setPercent(pick(s.random, 0, 3, 12))
		for range acts {
			s.act()
		}
		s.requireEqualOnceGreen(t)
	}
}

func (s *site) requireEqualOnceGreen(t *testing.T) {
	t.Helper()
	require.True(t, s.settle(), "seed %d never became green:\n%s", s.faults.seed, s.story)
	want, got := s.compared()
	require.Equal(t, want, got, "seed %d is green, and differs from its source:\n%s", s.faults.seed, s.story)
}

func TestTableEndsEqualToItsSource(t *testing.T) {
	const workers = 2
	if testing.Short() {
		*seeds = min(*seeds, usualSeeds/10)
	}
	var mu sync.Mutex
	seen := map[string]int{}
	t.Run("runs", func(t *testing.T) {
		for worker := range uint64(workers) {
			t.Run(fmt.Sprint(worker), func(t *testing.T) {
				t.Parallel()
				c := newConnector(t)
				for n := worker; n < *seeds; n += workers {
					story := &story{seen: map[string]int{}}
					synctest.Test(t, func(t *testing.T) { live(t, c, *firstSeed+n, story) })
					mu.Lock()
					for what, count := range story.seen {
						seen[what] += count
					}
					mu.Unlock()
				}
			})
		}
	})
	if t.Failed() || *seeds < usualSeeds {
		return
	}
	for _, what := range mustBeSeen() {
		assert.Positive(t, seen[what], "no run met this: %s", what)
	}
}

// mustBeSeen keeps the simulation from passing by leaving something out.
func mustBeSeen() []string {
	all := []string{
		"a commit was decoded ahead", "a commit was packed", "a row is refused", "the warehouse is restored", "the member is deposed, and does not know",
		"claiming -> unowned", "inspecting -> unowned", "inspecting -> halted", "halted -> unowned",
		"flowing -> stopped", "flowing -> recovering", "flowing -> unowned",
		"stopped -> recovering", "stopped -> unowned", "drain asked -> draining", "drained -> stopped", "drained -> recovering",
		"recovering -> recovering", "recovering -> flowing", "recovering -> unowned",
	}
	for _, call := range []string{"Claim", "Notes", "Describe", "Alter", "Begin", "Write", "Truncate", "Note", "Commit", "control", "dead letters", "handler"} {
		all = append(all, call+" fails, having taken effect: false", call+" fails, having taken effect: true")
	}
	return all
}
