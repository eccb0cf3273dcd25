//go:build stack

package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/internal/testenv/binary"
)

var (
	faultCount = flag.Int("faults", 40, "how many faults must hit")
	seed       = flag.Uint64("seed", 1, "the seed of the source and of the order of faults")
	prebuilt   = flag.String("program", "", "the driftgate program to try, if not one built from this tree")
)

const (
	// overlap is how many faults may be under way at once.
	overlap = 3
	// roundSize is how many faults come between two checks. A later kill or update must not hide what went wrong.
	roundSize = 40
)

var binaries string

func TestMain(m *testing.M) {
	var err error
	if binaries, err = os.MkdirTemp("", "driftgate-chaos-bin-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binaries)
	m.Run()
}

var build = sync.OnceValues(func() (string, error) { return binary.Build(binaries) })

func program(t *testing.T) string {
	if *prebuilt != "" {
		return *prebuilt
	}
	path, err := build()
	require.NoError(t, err)
	return path
}

// campaign deals out faults in a seeded order, and counts those that hit.
type campaign struct {
	site *site

	mu           sync.Mutex
	random       *rand.Rand
	deck         []fault
	hits, misses map[string]int
	spent        map[string]time.Duration
}

// draw takes the next fault. The first deck has each kind once, and later ones go by weight.
func (c *campaign) draw() (fault, *rand.Rand) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.deck) == 0 {
		for _, f := range faults {
			c.deck = append(c.deck, slices.Repeat([]fault{f}, f.weight)...)
		}
	}
	at := c.random.IntN(len(c.deck))
	f := c.deck[at]
	c.deck = slices.Delete(c.deck, at, at+1)
	return f, rand.New(rand.NewPCG(c.random.Uint64(), 0))
}

// land tries one fault until it hits. One that never can has met a pipeline that is stuck.
func (c *campaign) land() {
	f, random := c.draw()
	for began := time.Now(); retry.Sleep(c.site.ctx, time.Duration(50+random.IntN(400))*time.Millisecond); {
		hit := f.inject(c.site, random)
		c.mu.Lock()
		if hit {
			c.hits[f.name]++
			c.spent[f.name] += time.Since(began)
		} else {
			c.misses[f.name]++
		}
		c.mu.Unlock()
		if hit {
			return
		}
		if time.Since(began) > patience {
			c.site.fail("stuck: %q found no moment to strike; %v", f.name, c.site.caughtUp())
		}
	}
}

func (c *campaign) round(size int) {
	var running sync.WaitGroup
	turns := make(chan struct{}, overlap)
	for range size {
		turns <- struct{}{}
		running.Go(func() {
			c.land()
			<-turns
		})
	}
	running.Wait()
	for _, m := range c.site.members {
		m.mustBeAlive()
	}
}

func TestCampaign(t *testing.T) {
	s := newSite(t, *seed)
	c := &campaign{site: s, random: rand.New(rand.NewPCG(*seed, 2)), deck: slices.Clone(faults), hits: map[string]int{}, misses: map[string]int{},
		spent: map[string]time.Duration{}}
	defer func() {
		for _, f := range faults {
			t.Logf("%5d hit %5d missed %6s  %s", c.hits[f.name], c.misses[f.name], c.spent[f.name].Round(time.Second), f.name)
		}
	}()
	for done, began := 0, time.Now(); done < *faultCount; {
		size := min(roundSize, *faultCount-done)
		c.round(size)
		done += size
		calm := time.Now()
		require.NoError(t, s.check(), "seed %d, within %d faults", *seed, done)
		t.Logf("seed %d: right after %d faults in %s; catching up and checking took %s; %s",
			*seed, done, time.Since(began).Round(time.Second), time.Since(calm).Round(100*time.Millisecond), s.source.summary())
	}
	ahead := s.commits(decodedAhead)
	t.Logf("%d commits were decoded ahead, %d of them packs; checks found %d tables rightly not green", ahead, s.commits(packed), s.harmedAtChecks)
	if *faultCount >= len(faults) {
		require.Positive(t, ahead)
	}
}

func (s *source) summary() string {
	s.writing.Lock()
	defer s.writing.Unlock()
	return fmt.Sprintf("%d records, %d schema changes, %d of them blocked", s.records, s.alters, len(s.blocking()))
}

// Offsets that go back without their rows are what a writer with no fence would leave.
func TestCheckerFindsDoubledAndLostRows(t *testing.T) {
	s := newSite(t, 2)
	s.source.steady.Store(true)
	require.True(t, until(s.ctx, patience, func() bool { return s.storedOffset("public.log1", "shop.public.log1", 0) > 10 }))
	require.NoError(t, s.check())

	require.NoError(t, s.exec(`UPDATE _dg_meta._dg_tables SET progress = jsonb_set(progress::jsonb, '{topics,shop.public.log1,partitions,0,next}', '5')
		WHERE table_id = 'public.log1'`))
	require.NoError(t, s.exec(`DELETE FROM public.log2 WHERE ctid = (SELECT min(ctid) FROM public.log2)`))
	require.True(t, until(s.ctx, patience, func() bool { return s.storedOffset("public.log1", "shop.public.log1", 0) > 10 }))
	err := s.check()
	require.ErrorIs(t, err, errDoubled)
	require.ErrorIs(t, err, errLost)
}
