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
	observe func(Message)
	done    chan struct{}

	mu       sync.RWMutex
	state    State
	identity string // empty until the log has been reached
	next     int64  // the offset to be read next
	readyAt  int64  // the log's end when it was reached
	changed  chan struct{}
}

// Follow reads the log from its start until ctx ends. If observe is not nil, it
// is called in turn with each message that is no repeat, and must not block.
func Follow(ctx context.Context, log Log, observe func(Message)) *Follower {
	f := &Follower{log: log, observe: observe, done: make(chan struct{}), changed: make(chan struct{})}
	go func() {
		defer close(f.done)
		for ctx.Err() == nil {
			f.readLog(ctx)
			retry.Sleep(ctx, retryDelay)
		}
	}()
	return f
}

// readLog follows one incarnation of the log.
func (f *Follower) readLog(ctx context.Context) {
	end, identity, err := f.log.End(ctx)
	if err != nil {
		return // Sync reports the cause to whoever needs the state
	}
	f.update(func() { f.state, f.identity, f.next, f.readyAt = State{}, "log:"+identity, 0, end })
	_ = f.log.Read(ctx, func(offset int64, at time.Time, data []byte) {
		var m Message
		var fresh bool
		f.update(func() {
			if f.next = offset + 1; data != nil {
				m, fresh = f.state.Apply(offset, at, data)
			}
		})
		if fresh && f.observe != nil {
			f.observe(m)
		}
	})
	if ctx.Err() == nil {
		f.update(func() { f.identity = "" })
	}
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

// Identity changes if the log is replaced or loses its start. It is empty while the log is out of reach.
func (f *Follower) Identity() string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.identity
}

// Sync returns once the state holds every message that was logged before the call.
func (f *Follower) Sync(ctx context.Context) error {
	for {
		end, identity, err := f.log.End(ctx)
		if err != nil {
			return fmt.Errorf("read the control topic: %w", err)
		}
		// Asking again now and then covers a log that is replaced meanwhile.
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		err = f.Wait(attempt, func(*State) bool { return f.identity == "log:"+identity && f.next >= end })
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
