package staged

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/driftgate/driftgate/sinks"
)

const firstRest, longestRest = time.Second, 2 * time.Minute

// rests spaces out the attempts of tables that keep failing. The gate tries again
// within seconds, which here would be billed, and would use up a day's quota of loads.
type rests struct {
	mu      sync.Mutex
	byTable map[sinks.TableID]rest
}

type rest struct {
	cause error
	until time.Time
	next  time.Duration
}

// check returns a resting table's last failure, which thus stays in its status.
func (r *rests) check(id sinks.TableID) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.byTable[id]; time.Now().Before(last.until) {
		return last.cause
	}
	return nil
}

// note counts an outage. The first in a row earns no rest.
func (r *rests) note(id sinks.TableID, err error) {
	if overtime, ok := errors.AsType[*Overtime](err); ok {
		err = overtime // A call that is put off has not been too slow itself.
	}
	if isOutage(err) {
		r.mu.Lock()
		defer r.mu.Unlock()
		wait := r.byTable[id].next
		r.byTable[id] = rest{err, time.Now().Add(wait), min(max(2*wait, firstRest), longestRest)}
	}
}

// end is for a table that has committed a batch. A claim may succeed where no batch does.
func (r *rests) end(id sinks.TableID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byTable, id)
}

func isOutage(err error) bool {
	_, blocked := errors.AsType[*sinks.BlockedError](err)
	_, bad := errors.AsType[*sinks.DataError](err)
	return err != nil && !blocked && !bad &&
		!errors.Is(err, sinks.ErrFenced) && !errors.Is(err, sinks.ErrStale) && !errors.Is(err, context.Canceled)
}
