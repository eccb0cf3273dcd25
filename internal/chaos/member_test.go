//go:build stack

package chaos

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/stack/child"
)

const configuration = `kafka: {brokers: [%q], session_timeout: 3s}
registry: {url: %q}
http: off
pipelines:
  - name: ` + pipeline + `
    instance_id: %q
    topic_pattern: 'shop\.public\..*'
    sink: {type: postgres, dsn: "postgres://postgres@%s/postgres?sslmode=disable"}
    pause_scope: %s
    debezium: {notification_topic: ` + notificationTopic + `}
    tables:
      'public.log*': {write_mode: append}
      ` + pickyTable + `: {on_bad_record: reject}
`

// member is one driftgate process, with a proxy of its own to the warehouse.
type member struct {
	site       *site
	path       string // without the ending of the configuration or the log
	instanceID string
	warehouse  *proxy
	// working says that this process has committed rows.
	working atomic.Bool

	// busy is held by the fault that has the process.
	busy    sync.Mutex
	cmd     *exec.Cmd
	process *child.Process
}

func (s *site) newMember(name, instanceID, scope string) *member {
	m := &member{site: s, path: filepath.Join(s.dir, name), instanceID: instanceID}
	m.warehouse = newProxy(s.t, func(r request) onReply {
		if commitsRows(r) {
			m.working.Store(true)
		}
		return s.traps.spring(m, r)
	})
	m.warehouse.target.Store(new(child.Address(s.postgres.Port())))
	text := fmt.Sprintf(configuration, s.broker.address(), s.registry.url, instanceID, m.warehouse.address(), scope)
	require.NoError(s.t, os.WriteFile(m.path+".yaml", []byte(text), 0o600))
	require.NoError(s.t, m.start())
	s.t.Cleanup(func() {
		if s.t.Failed() {
			m.signal(syscall.SIGQUIT) // leaves its goroutines in the log
			until(context.Background(), chance, m.process.Exited)
		}
		m.process.Stop()
	})
	return m
}

func (m *member) start() error {
	m.working.Store(false)
	cmd := exec.Command(m.site.program, "run", "--log-level", "debug", "-c", m.path+".yaml")
	process, err := child.Start(cmd, m.path+".log", syscall.SIGKILL)
	if err == nil {
		m.cmd, m.process = cmd, process
	}
	return err
}

func (m *member) signal(sig syscall.Signal) { _ = m.cmd.Process.Signal(sig) }

// replace ends the process by a signal, and starts another.
func (m *member) replace(sig syscall.Signal) {
	m.mustBeAlive()
	m.signal(sig)
	if !until(m.site.ctx, patience, m.process.Exited) {
		m.site.fail("%s did not end after %s", m.path, sig)
		return
	}
	if state := m.cmd.ProcessState; sig == syscall.SIGTERM && !state.Success() {
		m.site.fail("after SIGTERM %s ended with %s:\n%s", m.path, state, m.process.Log())
	}
	if err := m.start(); err != nil {
		m.site.fail("start %s: %v", m.path, err)
	}
}

func (m *member) mustBeAlive() {
	if m.process.Exited() {
		m.site.fail("%s ended by itself:\n%s", m.path, m.process.Log())
	}
}

// The marks in the log of a commit that was assembled while another was written, and of one that was a pack.
const (
	decodedAhead = "decoded_ahead=true"
	packed       = "packed=true"
)

// commits counts those with a mark, of all the members' processes.
func (s *site) commits(mark string) (count int) {
	for _, m := range s.members {
		log, _ := os.ReadFile(m.path + ".log")
		count += bytes.Count(log, []byte(mark))
	}
	return count
}

// expelled reports whether the broker says that the process is not in the group.
func (m *member) expelled() bool {
	joined, err := m.site.joined()
	return err == nil && !slices.ContainsFunc(joined, func(id string) bool {
		return id == m.instanceID || strings.HasSuffix(id, fmt.Sprint("-", m.process.Pid()))
	})
}

// What a request to PostgreSQL is, by the SQL in it.

func has(data []byte, text string) bool { return bytes.Contains(data, []byte(text)) }

func commitsRows(r request) bool { return has(r.data, "COMMIT\x00") && has(r.data, "progress = ") }

func beginsRows(r request) bool { return has(r.data, "BEGIN ") && lockedTable.Match(r.data) }

func alters(r request) bool { return has(r.data, `ALTER TABLE "public"`) }

func commitsDDL(r request) bool {
	return has(r.data, "COMMIT\x00") && alters(request{data: r.previous})
}
