package control

import (
	"context"
	"time"
)

// reading is a follower's pass over one incarnation of the log.
type reading struct {
	*Follower
	// restart ends the pass.
	restart context.CancelFunc
	// past folds the messages from before the snapshot, only to tell the repeats among them.
	past     State
	pastEnds int64
	// trimmed is set if the log has lost its first messages.
	trimmed bool
}

// readLog follows the log until it is replaced, or loses a message that no snapshot holds.
func (f *Follower) readLog(life context.Context) {
	ctx, cancel := context.WithCancel(life)
	defer cancel()
	within, err := f.span(ctx)
	if err != nil {
		return // Sync reports the cause to whoever needs the state
	}
	state, from, err := restore(ctx, f.source, within)
	if err != nil {
		return
	}
	next := from.Next
	if f.replaysAll {
		next = within.start
	} else {
		f.replay(&state)
	}
	f.update(func() {
		f.state = state
		f.anchor = from
		f.next = next
		f.readyAt = within.end
		f.identity = f.identityOf(from.basis)
	})
	r := reading{Follower: f, restart: cancel, pastEnds: from.Next, trimmed: within.start > 0}
	_ = f.source.ReadFrom(ctx, within.id, next, r.visit, r.needs)
	if life.Err() == nil {
		f.update(func() { f.identity = "" })
	}
}

// replay has the messages that a restored state remembers observed.
func (f *Follower) replay(state *State) {
	if f.observe == nil {
		return
	}
	for _, m := range state.kept.Recent {
		if m.Type != "" {
			f.observe(*m)
		}
	}
}

// needs returns the first offset that the log must still have. The state here would outlast
// a cut past that, but a reader that started later would not have the same.
func (r *reading) needs() int64 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.anchor.Next
}

func (r *reading) visit(offset int64, at time.Time, data []byte) {
	var m Message
	var fresh bool
	r.update(func() {
		r.next = offset + 1
		if r.anchor.at.IsZero() {
			r.anchor.at = at
		}
		switch {
		case data == nil:
		case isPart(data):
			r.notePart(offset, at, data)
		case offset < r.pastEnds:
			m, fresh = r.past.Apply(offset, at, data)
			// What an answer is to may have been trimmed.
			if first, _ := r.past.Offset(m.ID); r.trimmed && m.Type == Answer && first == offset {
				fresh = true
			}
		default:
			m, fresh = r.state.Apply(offset, at, data)
		}
	})
	if fresh && r.observe != nil {
		r.observe(m)
	}
}

// notePart moves the anchor to each new snapshot. Its last part stands for all, since they are logged in order.
func (r *reading) notePart(offset int64, at time.Time, data []byte) {
	if offset < r.readyAt {
		return // restore has seen it
	}
	p, ok := parsePart(offset, data)
	switch {
	case !ok || p.Number < p.Of || p.Log != r.anchor.Log:
	case p.Origin != r.anchor.Origin:
		// The writer came through a cut with another state, which is the one that new readers will take.
		r.restart()
	case p.Next >= r.anchor.Next:
		r.anchor = loggedPart{p, offset, at}.anchor()
	}
}
