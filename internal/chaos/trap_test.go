//go:build stack

package chaos

import (
	"slices"
	"sync"
	"time"
)

// trap waits for any member to send a certain request to the warehouse.
type trap struct {
	matches func(request) bool
	caught  chan *catch
}

// catch is a request that is held in the proxy. Its member is the catcher's until release.
type catch struct {
	member  *member
	request []byte
	forward chan onReply
	// verdict says whether the held answer is delivered.
	verdict chan bool
}

type traps struct {
	mu    sync.Mutex
	armed []*trap
}

// spring holds a request that a trap waits for, until the catcher lets it go.
func (ts *traps) spring(m *member, r request) onReply {
	ts.mu.Lock()
	at := slices.IndexFunc(ts.armed, func(t *trap) bool { return t.matches(r) })
	if at < 0 || !m.busy.TryLock() {
		ts.mu.Unlock()
		return nil
	}
	c := &catch{member: m, request: r.data, forward: make(chan onReply, 1), verdict: make(chan bool, 1)}
	ts.armed[at].caught <- c
	ts.armed = slices.Delete(ts.armed, at, at+1)
	ts.mu.Unlock()
	return <-c.forward
}

// await returns the next matching request, or nil if none comes in time.
func (ts *traps) await(matches func(request) bool) *catch {
	t := &trap{matches: matches, caught: make(chan *catch, 1)}
	ts.mu.Lock()
	ts.armed = append(ts.armed, t)
	ts.mu.Unlock()
	select {
	case c := <-t.caught:
		return c
	case <-time.After(chance):
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if at := slices.Index(ts.armed, t); at >= 0 {
		ts.armed = slices.Delete(ts.armed, at, at+1)
		return nil
	}
	return <-t.caught
}

// letPass reports whether so many matching requests have come, each in time.
func (ts *traps) letPass(matches func(request) bool, count int) bool {
	for range count {
		c := ts.await(matches)
		if c == nil {
			return false
		}
		c.release(true)
	}
	return true
}

// answered lets the request through, holds its answer, and reports whether that has the given command tag.
func (c *catch) answered(tag string) bool {
	found := make(chan bool, 1)
	c.forward <- func(reply []byte) bool {
		found <- has(reply, tag+"\x00")
		return <-c.verdict
	}
	return <-found
}

// release lets go of what is held. A held answer is delivered, or else its connection is cut.
func (c *catch) release(deliver bool) {
	c.forward <- nil
	c.verdict <- deliver
	c.member.busy.Unlock()
}
