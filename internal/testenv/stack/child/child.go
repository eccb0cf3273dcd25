// Package child runs a server as a child process that cannot outlive its parent.
package child

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/driftgate/driftgate/internal/retry"
)

// Process is a running server.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	stop    syscall.Signal
	done    chan struct{}
}

// Start runs cmd with its output appended to logPath. The process is sent stop
// if this one ends first, however it ends.
func Start(cmd *exec.Cmd, logPath string, stop syscall.Signal) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	dismiss, err := watch(cmd.Process.Pid, stop)
	if err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	p := &Process{cmd: cmd, logPath: logPath, stop: stop, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The outcome stays in cmd.ProcessState.
		dismiss()
		close(p.done)
	}()
	return p, nil
}

// watch starts a shell that signals pid once its input closes, which the kernel
// does when this process ends. Unlike Pdeathsig, that works on macOS too.
func watch(pid int, stop syscall.Signal) (dismiss func(), err error) {
	sh := exec.Command("sh", "-c", `read -r line; kill "-$1" "$2"`, "sh", strconv.Itoa(int(stop)), strconv.Itoa(pid))
	sh.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Outlives a Ctrl-C.
	if _, err := sh.StdinPipe(); err != nil {
		return nil, err
	}
	if err := sh.Start(); err != nil {
		return nil, err
	}
	return func() {
		_ = sh.Process.Kill()
		_ = sh.Wait()
	}, nil
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal sends sig and waits for the process to end. It may have ended already.
func (p *Process) Signal(sig syscall.Signal) {
	_ = p.cmd.Process.Signal(sig)
	<-p.done
}

// Stop sends the signal given to Start and waits for the process to end.
func (p *Process) Stop() { p.Signal(p.stop) }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Await calls ready until it returns nil. If the process ends or the time runs
// out first, the error carries the end of its log.
func (p *Process) Await(limit time.Duration, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		inTime := retry.Sleep(ctx, 50*time.Millisecond)
		select {
		case <-p.done:
			return fmt.Errorf("%s ended (%s):\n%s", p.cmd.Path, p.cmd.ProcessState, p.Log())
		default:
		}
		if !inTime {
			return fmt.Errorf("%s is not ready after %s: %w\n%s", p.cmd.Path, limit, err, p.Log())
		}
	}
}

// Log returns the end of the process's output.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(text[max(0, len(text)-8<<10):])
}

// FreePort returns a loopback port that nothing listens on. It lies below the
// range of outgoing connections, so none takes it while its server restarts.
func FreePort() (int, error) {
	var err error
	for range 100 {
		port := 12000 + rand.IntN(20000)
		var l net.Listener
		if l, err = net.Listen("tcp", Address(port)); err == nil {
			return port, l.Close()
		}
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}

// Address returns the loopback address of a port.
func Address(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
