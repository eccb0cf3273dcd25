//go:build stack

package chaos

import (
	"io"
	"net"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// proxy relays TCP on loopback, and can cut what it relays.
type proxy struct {
	listener net.Listener
	target   atomic.Pointer[string]
	// inspect, if set, is given each request before the server is, and may delay it.
	inspect func(request) onReply

	mu      sync.Mutex
	clients map[net.Conn]bool
	// errors counts PostgreSQL's, by SQLSTATE.
	errors map[string]int64
}

// request is what a client has just sent, and what it sent before that on the same connection.
type request struct{ data, previous []byte }

// onReply runs once the server has answered, before the client knows. If it
// returns false the answer is dropped and the connection cut.
type onReply func(reply []byte) (deliver bool)

func newProxy(t *testing.T, inspect func(request) onReply) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &proxy{listener: listener, inspect: inspect, clients: map[net.Conn]bool{}, errors: map[string]int64{}}
	t.Cleanup(func() {
		_ = listener.Close()
		p.cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(client)
		}
	}()
	return p
}

func (p *proxy) address() string { return p.listener.Addr().String() }

// cut closes every connection, and returns how many there were.
func (p *proxy) cut() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for client := range p.clients {
		_ = client.Close()
	}
	return len(p.clients)
}

var errorResponse = regexp.MustCompile("VERROR\x00C(.....)\x00")

func (p *proxy) noteError(reply []byte) {
	if found := errorResponse.FindSubmatch(reply); found != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.errors[string(found[1])]++
	}
}

func (p *proxy) countErrors(state string) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.errors[state]
}

func (p *proxy) track(client net.Conn) (forget func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clients[client] = true
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.clients, client)
	}
}

func (p *proxy) relay(client net.Conn) {
	defer client.Close()
	target := p.target.Load()
	if target == nil {
		return
	}
	server, err := net.Dial("tcp", *target)
	if err != nil {
		return
	}
	defer server.Close()
	defer p.track(client)()

	var pending atomic.Pointer[onReply]
	go func() {
		defer client.Close()
		pump(client, server, func(reply []byte) bool {
			if p.inspect != nil {
				p.noteError(reply)
			}
			act := pending.Swap(nil)
			return act == nil || (*act)(reply)
		})
	}()
	var previous []byte
	pump(server, client, func(data []byte) bool {
		if p.inspect != nil {
			if act := p.inspect(request{data, previous}); act != nil {
				pending.Store(&act)
			}
			previous = append(previous[:0], data...)
		}
		return true
	})
	if act := pending.Swap(nil); act != nil {
		(*act)(nil) // whoever waits for the answer learns that none came
	}
}

// pump copies until either side fails or pass returns false.
func pump(to io.Writer, from io.Reader, pass func([]byte) bool) {
	buffer := make([]byte, 256<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !pass(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
