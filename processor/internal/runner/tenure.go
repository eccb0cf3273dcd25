package runner

import (
	"context"

	"github.com/driftgate/driftgate/sources"
)

// tenure is one spell of owning the table, from an Acquire until its offsets no longer hold.
type tenure struct {
	// ctx bounds the work that is done for no message.
	ctx    context.Context
	cancel context.CancelFunc
	// logs is empty where the runner took the table by itself, for single records.
	logs []sources.Log
	void chan struct{}

	// answered is closed once grant or err is set.
	answered chan struct{}
	grant    sources.Grant
	err      error
}

func newTenure(life, owner context.Context, logs []sources.Log) *tenure {
	ctx, cancel := within(life, owner)
	return &tenure{ctx: ctx, cancel: cancel, logs: logs, void: make(chan struct{}), answered: make(chan struct{})}
}

// within returns a child of ctx that also ends with life.
func within(life, ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(life, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

func (t *tenure) granted() bool { return t.grant.Void != nil }

// awaitsGrant reports whether a source is waiting to be told where to read.
func (t *tenure) awaitsGrant() bool { return len(t.logs) > 0 && !t.granted() }

func (t *tenure) give(grant sources.Grant) {
	t.grant = grant
	t.grant.Void = t.void
	close(t.answered)
}

// end voids the grant or, if there is none yet, fails the Acquire with a cause. Only the first call counts.
func (t *tenure) end(cause error) {
	select {
	case <-t.void:
		return
	default:
	}
	t.cancel()
	close(t.void)
	if !t.granted() {
		t.err = cause
		close(t.answered)
	}
}
