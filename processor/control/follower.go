package control

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/driftgate/driftgate/internal/retry"
)

// retryDelay is the wait before a follower tries a failed log again.
const retryDelay = 500 * time.Millisecond

// Follower keeps the State of a Log current. It is safe for concurrent use.
type Follower struct {
	log     Log
	source  trimmableLog // the same log, for reading
	observe func(Message)
	// replaysAll has the messages from before the snapshot observed too.
	replaysAll bool
	done       chan struct{}
	keeper     keeper

	mu       sync.RWMutex
	state    State
	anchor   anchor
	identity string // empty until the log has been reached
	next     int64  // the offset to be read next
	readyAt  int64  // the log's end when it was reached
	changed  chan struct{}
}

// Follow reads the log until ctx ends, beginning at its latest snapshot. If observe
// is not nil, it is called in turn with each message that is no repeat, and must not
// block. All that the log still has is then read, which FollowRecent avoids.
func Follow(ctx context.Context, log Log, observe func(Message)) *Follower {
	return follow(ctx, log, observe, observe != nil)
}

// FollowRecent is Follow, but of the messages from before the snapshot, observe gets only those
// that the state remembers: what is still in force, and each table's latest events of each type.
func FollowRecent(ctx context.Context, log Log, observe func(Message)) *Follower {
	return follow(ctx, log, observe, false)
}

func follow(ctx context.Context, log Log, observe func(Message), replaysAll bool) *Follower {
	f := &Follower{
		log: log, source: asTrimmable(log), observe: observe, replaysAll: replaysAll,
		done: make(chan struct{}), changed: make(chan struct{}),
	}
	go func() {
		defer close(f.done)
		for ctx.Err() == nil {
			f.readLog(ctx)
			retry.Sleep(ctx, retryDelay)
		}
	}()
	return f
}

func (f *Follower) span(ctx context.Context) (s span, err error) {
	s.id, s.start, s.end, err = f.source.Span(ctx)
	return s, err
}

// identityOf words a state's basis as the tables' stored progress has it.
func (f *Follower) identityOf(b basis) string {
	if _, whole := f.source.(wholeLog); whole {
		return "log:" + b.Log
	}
	return fmt.Sprintf("log:%s@%d", b.Log, b.Origin)
}

func (f *Follower) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	wasReady := f.ready()
	if change(); !wasReady && !f.ready() {
		return // no View can tell the difference
	}
	close(f.changed)
	f.changed = make(chan struct{})
}

func (f *Follower) ready() bool { return f.identity != "" && f.next >= f.readyAt }

// Done is closed once the follower has stopped reading.
func (f *Follower) Done() <-chan struct{} { return f.done }

// View calls read with the current state, which read must neither change nor
// keep, and returns a channel that is closed at the next change. Until all that
// the log held at the start is read, it does not call read and reports false.
func (f *Follower) View(read func(*State)) (changed <-chan struct{}, ready bool) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if ready = f.ready(); ready {
		read(&f.state)
	}
	return f.changed, ready
}

// Wait returns once the state satisfies a condition, which is called as by View.
func (f *Follower) Wait(ctx context.Context, condition func(*State) bool) error {
	for {
		var met bool
		changed, _ := f.View(func(s *State) { met = condition(s) })
		if met {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Identity changes if the log is replaced, or loses a message that no snapshot holds.
// It is empty while the log is out of reach.
func (f *Follower) Identity() string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.identity
}

// Sync returns once the state holds every message that was logged before the call.
func (f *Follower) Sync(ctx context.Context) error {
	for {
		now, err := f.span(ctx)
		if err != nil {
			return fmt.Errorf("read the control topic: %w", err)
		}
		// Asking again now and then covers a log that is replaced meanwhile.
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		err = f.Wait(attempt, func(*State) bool { return f.anchor.Log == now.id && f.anchor.Next >= now.start && f.next >= now.end })
		cancel()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return fmt.Errorf("read the control topic: %w", ctx.Err())
		}
	}
}

// Publish logs the messages and returns once the state holds them.
func (f *Follower) Publish(ctx context.Context, messages ...Message) error {
	encoded := make([][]byte, len(messages))
	for i, m := range messages {
		m.V, m.Offset, m.Time = Version, 0, time.Time{}
		var err error
		if encoded[i], err = json.Marshal(m); err != nil {
			return fmt.Errorf("encode a %s message: %w", m.Type, err)
		}
	}
	if err := f.log.Append(ctx, encoded...); err != nil {
		return fmt.Errorf("write to the control topic: %w", err)
	}
	return f.Sync(ctx)
}

// Submit logs a command and returns its offset, for Await.
func (f *Follower) Submit(ctx context.Context, command Message) (offset int64, err error) {
	if command.ID == "" {
		command.ID = string(command.Type) + "-" + strings.ToLower(rand.Text()[:12])
	}
	if err := f.Publish(ctx, command); err != nil {
		return 0, err
	}
	err = f.Wait(ctx, func(s *State) (found bool) {
		offset, found = s.Offset(command.ID)
		return found
	})
	return offset, err
}

// Await returns the answers to a pipeline's command once it has them all, or
// those so far, with an error, when ctx ends.
func (f *Follower) Await(ctx context.Context, pipeline string, command int64) (answers []Message, err error) {
	err = f.Wait(ctx, func(s *State) bool {
		answers = slices.Clone(s.Answers(command))
		return !slices.ContainsFunc(s.Pipeline(pipeline).Tasks, func(t Task) bool { return t.Command.Offset == command })
	})
	return answers, err
}
