package control

import (
	"context"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
)

// Obey lets any consumer follow the stops that name its group under
// pause_groups. It calls setPaused once the log is read and again at each
// change, acknowledges each stop after that call returns, and ends with ctx.
func (f *Follower) Obey(ctx context.Context, group string, setPaused func(paused bool)) error {
	told, paused := false, false
	for {
		var stopped bool
		var acks []Message
		changed, ready := f.View(func(s *State) {
			for _, stop := range s.StopsOfGroup(group) {
				stopped = true
				id := "ack-" + stop.ID + "-" + group
				if _, sent := s.Offset(id); !sent {
					acks = append(acks, Message{Type: Ack, ID: id, Pipeline: stop.Pipeline, Stop: stop.ID, Group: group})
				}
			}
		})
		if ready && (!told || stopped != paused) {
			told, paused = true, stopped
			setPaused(paused)
		}
		// This is a timeout and not a sleep, since a change must be obeyed at once.
		var again <-chan time.Time
		if len(acks) > 0 && f.Publish(ctx, acks...) != nil {
			again = time.After(retryDelay)
		}
		select {
		case <-changed:
		case <-again:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Middleware is Obey for a Watermill router: until ctx ends, it holds each
// message for as long as a stop names the group.
func (f *Follower) Middleware(ctx context.Context, group string) message.HandlerMiddleware {
	go func() { _ = f.Obey(ctx, group, func(bool) {}) }()
	return func(next message.HandlerFunc) message.HandlerFunc {
		return func(msg *message.Message) ([]*message.Message, error) {
			if err := f.Wait(msg.Context(), func(s *State) bool { return len(s.StopsOfGroup(group)) == 0 }); err != nil {
				return nil, err
			}
			return next(msg)
		}
	}
}
