package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/driftgate/driftgate/internal/testenv/stack/child"
)

// Server is a PostgreSQL server in a temporary folder. Its user is postgres, and
// it takes any password. Only DSN and NewDatabase may be called concurrently.
type Server struct {
	bin, dir  string
	port      int
	settings  []string
	user      *syscall.Credential
	process   *child.Process
	databases atomic.Int64
}

// Start makes and starts a private server with PostgreSQL's default settings,
// apart from those given as "name=value". The caller closes it.
func Start(settings ...string) (*Server, error) {
	return start(settings, "initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
}

// Replica starts a server that follows this one. The caller closes it.
func (s *Server) Replica() (*Server, error) {
	return start(s.settings, "pg_basebackup", "-d", s.DSN(), "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
}

// start takes the program that makes the data, and its arguments.
func start(settings []string, program string, args ...string) (*Server, error) {
	s := &Server{settings: settings}
	var err error
	if s.bin, err = binDir(); err != nil {
		return nil, err
	}
	if s.user, err = serverUser(); err != nil {
		return nil, fmt.Errorf("find a user for PostgreSQL: %w", err)
	}
	if s.dir, err = os.MkdirTemp("", "driftgate-postgres-"); err != nil {
		return nil, err
	}
	if err = s.initialize(program, args); err == nil {
		err = s.Start()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) initialize(program string, args []string) (err error) {
	if s.user != nil {
		if err := os.Chown(s.dir, int(s.user.Uid), int(s.user.Gid)); err != nil {
			return err
		}
	}
	out, err := s.command(program, args...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	s.port, err = child.FreePort()
	return err
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), append([]string{"-D", filepath.Join(s.dir, "data")}, args...)...)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), "TZ=UTC", "LC_ALL=C")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.user}
	return cmd
}

// Start starts a stopped server again, on the same port and data.
func (s *Server) Start() (err error) {
	if s.process != nil && !s.process.Exited() {
		return errors.New("PostgreSQL is already running")
	}
	args := []string{"-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-c", "unix_socket_directories="}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	if s.process, err = child.Start(s.command("postgres", args...), filepath.Join(s.dir, "log"), syscall.SIGQUIT); err != nil {
		return err
	}
	return s.process.Await(time.Minute, func(ctx context.Context) error { return s.exec(ctx, "SELECT 1") })
}

// Stop ends the server at once, as a crash would: connections break, and the
// next Start recovers what was committed.
func (s *Server) Stop() {
	if s.process != nil {
		s.process.Stop()
	}
}

// Restart is Stop and then Start.
func (s *Server) Restart() error {
	s.Stop()
	return s.Start()
}

// Close stops the server and removes its data.
func (s *Server) Close() error {
	s.Stop()
	return os.RemoveAll(s.dir)
}

// Port returns the server's port on 127.0.0.1.
func (s *Server) Port() int { return s.port }

// DSN returns the URL of the database named postgres.
func (s *Server) DSN() string { return s.dsn("postgres") }

// NewDatabase makes an empty database and returns its URL.
func (s *Server) NewDatabase() (string, error) { return s.newDatabase("UTF8") }

func (s *Server) newDatabase(encoding string) (string, error) {
	name := fmt.Sprintf("db%d", s.databases.Add(1))
	create := "CREATE DATABASE " + pgx.Identifier{name}.Sanitize() + " TEMPLATE template0 ENCODING " + pgx.Identifier{encoding}.Sanitize()
	if err := s.exec(context.Background(), create); err != nil {
		return "", fmt.Errorf("create database %s: %w", name, err)
	}
	return s.dsn(name), nil
}

func (s *Server) dsn(database string) string {
	return fmt.Sprintf("postgres://postgres@%s/%s?sslmode=disable", child.Address(s.port), database)
}

func (s *Server) exec(ctx context.Context, sql string) error {
	conn, err := pgx.Connect(ctx, s.DSN())
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, sql)
	return errors.Join(err, conn.Close(ctx))
}
