//go:build stack

package lake

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/internal/testenv/stack/child"
)

// These tests append, so that a batch that is written twice shows.

func testOutages(t *testing.T, s *site) {
	s.configure("write_mode: append")
	w := s.Writer(rig.Table("outages"))
	s.Send(0, w.Insert(row{1}))
	s.Flows()

	s.Lake.Kill()
	s.Send(0, w.Insert(row{2}))
	s.awaitOutage("the catalog at " + s.proxy.URL)
	require.NoError(t, s.Lake.Start())
	s.Flows()

	s.Lake.Store.Kill()
	s.Send(0, w.Insert(row{3}))
	s.awaitOutage("")
	require.NoError(t, s.Lake.Store.Start())
	s.Flows()
	assert.Equal(t, []string{"id", "1", "2", "3"}, s.Rows("public.outages"))
}

type forward = func(http.ResponseWriter)

// once handles the next commit, and reports whether there has been one.
func (s *site) once(handle func(http.ResponseWriter, forward)) (happened func() bool) {
	var done atomic.Bool
	s.onCommit.Store(new(func(w http.ResponseWriter, send forward) {
		s.onCommit.Store(nil)
		handle(w, send)
		done.Store(true)
	}))
	return done.Load
}

func testUnknownOutcome(t *testing.T, s *site) {
	s.configure("write_mode: append")
	w := s.Writer(rig.Table("unknown"))
	s.Send(0, w.Insert(row{0}))
	s.Flows()
	late := make(chan forward, 1)
	for i, fault := range []func(http.ResponseWriter, forward){
		func(w http.ResponseWriter, _ forward) { w.WriteHeader(http.StatusGatewayTimeout) },
		func(w http.ResponseWriter, send forward) {
			send(httptest.NewRecorder())
			w.WriteHeader(http.StatusBadGateway)
		},
		func(w http.ResponseWriter, send forward) { // The second answer is a conflict.
			send(httptest.NewRecorder())
			send(w)
		},
		func(w http.ResponseWriter, send forward) {
			late <- send
			w.WriteHeader(http.StatusGatewayTimeout)
		},
	} {
		happened := s.once(fault)
		s.Send(0, w.Insert(row{i + 1}))
		s.Flows()
		require.True(t, happened())
	}
	answer := httptest.NewRecorder()
	(<-late)(answer)
	assert.Equal(t, http.StatusConflict, answer.Code)
	assert.Equal(t, []string{"id", "0", "1", "2", "3", "4"}, s.Rows("public.unknown"))
}

// testKilledAndFrozen stops a real process just before and just after the catalog takes its commit.
func testKilledAndFrozen(t *testing.T, s *site) {
	s.configure("write_mode: append")
	s.edit("session_timeout: 10s", "session_timeout: 3s")
	w, want := s.Writer(rig.Table("stopped")), []string{"id"}
	send := func() {
		s.Send(0, w.Insert(row{len(want)}))
		want = append(want, fmt.Sprint(len(want)))
	}
	written := func() bool {
		now := s.Status()
		return len(now.Tables) == 1 && now.Lag == 0 && len(now.Members) == 1
	}
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		for _, taken := range []bool{false, true} {
			cmd := exec.Command(os.Args[0], "run", "-c", s.ConfigPath())
			cmd.Env = append(os.Environ(), asProgram+"=1")
			member, err := child.Start(cmd, filepath.Join(s.Dir, "log"), syscall.SIGKILL)
			require.NoError(t, err)
			send()
			s.Await("the process to write", written)

			held := make(chan forward, 1)
			happened := s.once(func(_ http.ResponseWriter, send forward) {
				assert.NoError(t, cmd.Process.Signal(signal))
				if taken {
					send(httptest.NewRecorder())
				}
				held <- send
			})
			send()
			s.Await("its commit", happened)
			send()
			s.Flows()
			answer := httptest.NewRecorder()
			(<-held)(answer)
			assert.Equal(t, http.StatusConflict, answer.Code)

			_ = cmd.Process.Signal(syscall.SIGCONT) // A killed one is gone.
			s.Stop()
			if signal == syscall.SIGSTOP {
				send()
				s.Await("the process to write again", written)
			}
			member.Stop()
			require.Equal(t, want, s.Rows("public.stopped"), "%v, taken %v", signal, taken)
		}
	}
}
