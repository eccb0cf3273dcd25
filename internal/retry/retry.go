// Package retry waits between attempts, for as long as a context lasts.
package retry

import (
	"context"
	"time"
)

// Sleep waits for d, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Backoff spaces out the attempts at something that keeps failing. Its bound
// doubles with each failure, from First up to Max.
type Backoff struct {
	First, Max time.Duration

	bound time.Duration
}

// Next counts a failure and returns the delay before the next attempt. That is
// between half of the bound and all of it, so that members which failed together do not retry together.
func (b *Backoff) Next() time.Duration {
	b.bound = min(max(2*b.bound, b.First), b.Max)
	// The clock's low digits are noise enough, and under a simulated clock a run repeats.
	return b.bound - time.Duration(time.Now().UnixNano())%(b.bound/2+1)
}

// Wait sleeps for the Next delay, and reports whether ctx is still live.
func (b *Backoff) Wait(ctx context.Context) bool { return Sleep(ctx, b.Next()) }

// Failing reports whether a failure was counted since the last Reset.
func (b *Backoff) Failing() bool { return b.bound > 0 }

// Reset begins again from First, after a success.
func (b *Backoff) Reset() { b.bound = 0 }
