package simulation

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/driftgate/driftgate/internal/testenv/memsink"
	"github.com/driftgate/driftgate/sinks"
)

var errInjected = errors.New("an injected fault")

// faults makes calls take time, and fail before or after they take effect.
type faults struct {
	*story
	seed uint64

	mu sync.Mutex
	// percent is how many calls fail.
	percent int
	// Each kind of call has dice of its own, so that the order of goroutines matters little.
	dice map[string]*rand.Rand
}

func (f *faults) setPercent(percent int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.percent = percent
}

func (f *faults) draw(call string) (fault memsink.Fault, takes time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.dice[call] == nil {
		name := fnv.New64()
		name.Write([]byte(call))
		f.dice[call] = rand.New(rand.NewPCG(f.seed, name.Sum64()))
	}
	dice := f.dice[call]
	takes = time.Duration(dice.Int64N(int64(4 * time.Millisecond)))
	if dice.IntN(100) < f.percent {
		fault = memsink.Fault{Err: errInjected, After: dice.IntN(2) == 0}
		if call == string(memsink.Write) && dice.IntN(2) == 0 {
			fault.Err = sinks.ErrTooSlow
		}
		f.note(fmt.Sprintf("%s fails, having taken effect: %t", call, fault.After))
	}
	return fault, takes
}

func (f *faults) strike(call string) memsink.Fault {
	fault, takes := f.draw(call)
	time.Sleep(takes)
	return fault
}

func (f *faults) around(call string, work func() error) error {
	fault := f.strike(call)
	if fault.Err != nil && !fault.After {
		return fault.Err
	}
	return errors.Join(work(), fault.Err)
}

// story is what happened in a run.
type story struct {
	mu    sync.Mutex
	lines []string
	// seen counts the things that the runs, taken together, must have met.
	seen map[string]int
}

func (s *story) tell(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lines = append(s.lines, time.Now().Format("04:05.000 ")+fmt.Sprintf(format, args...))
}

// note tells of something, and counts it.
func (s *story) note(what string) {
	s.tell("%s", what)
	s.tally(what)
}

func (s *story) tally(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen[what]++
}

func (s *story) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.lines, "\n")
}

// memberLog puts a member's log into the story, and counts its tables' changes of state.
type memberLog struct {
	*story
	member string
}

func (memberLog) Enabled(context.Context, slog.Level) bool { return true }
func (l memberLog) WithAttrs([]slog.Attr) slog.Handler     { return l }
func (l memberLog) WithGroup(string) slog.Handler          { return l }

func (l memberLog) Handle(_ context.Context, r slog.Record) error {
	attrs := map[string]string{}
	r.Attrs(func(a slog.Attr) bool {
		attrs[a.Key] = a.Value.String()
		return true
	})
	if attrs["to"] != "" {
		l.note(attrs["from"] + " -> " + attrs["to"])
	} else {
		l.tell("%s: %s %s", l.member, r.Message, attrs["error"])
		l.tally(r.Message)
	}
	return nil
}
