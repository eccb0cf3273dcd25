// Package wake tells a goroutine that it has work to look at.
package wake

import (
	"context"
	"time"
)

// Signal wakes one goroutine. Signals that come while it is busy count as one.
type Signal struct{ pending chan struct{} }

// NewSignal returns a signal that has not been sent.
func NewSignal() Signal { return Signal{pending: make(chan struct{}, 1)} }

// Send never blocks, and may be called from any goroutine.
func (s Signal) Send() {
	select {
	case s.pending <- struct{}{}:
	default:
	}
}

// Wait returns after a Send or the timeout, and reports whether ctx is still live.
func (s Signal) Wait(ctx context.Context, timeout time.Duration) bool {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case <-s.pending:
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
