//go:build stack

package bench

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/daemon"
)

// warehouse is an empty PostgreSQL database.
type warehouse struct {
	b    *testing.B
	dsn  string
	conn *pgx.Conn
}

// newWarehouse first lets PostgreSQL finish what the last contestant left it to do.
func (s *site) newWarehouse(b *testing.B) (w *warehouse, drop func()) {
	dsn, err := s.postgres.NewDatabase()
	require.NoError(b, err)
	w = &warehouse{b: b, dsn: dsn}
	w.conn, err = pgx.Connect(b.Context(), dsn)
	require.NoError(b, err)
	w.exec("CHECKPOINT")
	return w, func() {
		name := w.conn.Config().Database
		require.NoError(b, w.conn.Close(b.Context()))
		admin, err := pgx.Connect(b.Context(), s.postgres.DSN())
		require.NoError(b, err)
		defer admin.Close(b.Context())
		_, err = admin.Exec(b.Context(), "DROP DATABASE "+pgx.Identifier{name}.Sanitize()+" WITH (FORCE)")
		require.NoError(b, err)
	}
}

func (w *warehouse) exec(sql string) {
	_, err := w.conn.Exec(w.b.Context(), sql)
	require.NoError(w.b, err)
}

func (w *warehouse) query(sql string) (text string) {
	require.NoError(w.b, w.conn.QueryRow(w.b.Context(), "SELECT ("+sql+")::text").Scan(&text))
	return text
}

func (w *warehouse) sink() string { return fmt.Sprintf("{type: postgres, dsn: %q}", w.dsn) }

// awaitTable returns when the first destination appears, which is when the clock starts.
func (w *warehouse) awaitTable() time.Time {
	return await(w.b, "a table", 5*time.Millisecond, func() bool {
		return w.query("SELECT count(*) FROM pg_class WHERE relnamespace = 'public'::regnamespace") != "0"
	})
}

// written sums the offsets that driftgate has committed.
func (w *warehouse) written() int {
	n, err := strconv.Atoi(w.query(`SELECT coalesce(sum(next::bigint), 0) FROM _dg_meta._dg_tables,
		jsonb_path_query(nullif(progress, '')::jsonb, '$.topics.*.partitions.*.next') AS next`))
	require.NoError(w.b, err)
	return n
}

// configure writes the configuration of a new pipeline, with nothing tuned.
func (s *site) configure(b *testing.B, w *workload, sink string) (path string) {
	name := s.name("pipeline")
	path = filepath.Join(s.dir, name+".yaml")
	text := fmt.Sprintf("kafka: {brokers: [%q]}\nregistry: {url: %q}\nhttp: 127.0.0.1:0\ncontrol_topic: %s.control\npipelines:\n  - {name: %[3]s, topic_pattern: '%s\\..*', sink: %s}\n",
		s.kafka.Brokers()[0], s.registry.URL(), name, w.prefix, sink)
	require.NoError(b, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// run starts a real program. Stopping it returns its peak resident memory in MB.
func run(b *testing.B, program, configPath string) (stop func() float64) {
	cmd := exec.CommandContext(b.Context(), program, "run", "-c", configPath, "--log-level", "warn")
	cmd.Stderr = os.Stderr
	require.NoError(b, cmd.Start())
	return func() float64 {
		peak := peakMemory(cmd.Process.Pid)
		require.Positive(b, peak)
		require.NoError(b, cmd.Process.Signal(os.Interrupt))
		require.NoError(b, cmd.Wait())
		return peak
	}
}

// peakMemory is in MB, and is 0 for a process that has ended.
func peakMemory(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes * 1024 / 1e6
}

// runHere starts a daemon in this process, where its commits can be timed.
func runHere(b *testing.B, configPath string, options daemon.Options) (d *daemon.Daemon, stop func()) {
	c, err := config.Load(configPath)
	require.NoError(b, err)
	options.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	d, err = daemon.New(c, options)
	require.NoError(b, err)
	ctx, cancel := context.WithCancel(b.Context())
	ended := make(chan error)
	go func() { ended <- d.Run(ctx) }()
	return d, func() {
		cancel()
		require.NoError(b, <-ended)
	}
}

// catchUp is one run over a backlog.
type catchUp struct {
	// tenths has the time at the start and after each tenth of the events.
	tenths []time.Time
	events int
	peak   float64
}

func (c *catchUp) note(written int, at time.Time) (done bool) {
	for len(c.tenths) <= written*10/c.events {
		c.tenths = append(c.tenths, at)
	}
	return written == c.events
}

// rate is the events in a second, from one tenth to another.
func (c *catchUp) rate(from, to int) float64 {
	return float64(c.events*(to-from)) / 10 / c.tenths[to].Sub(c.tenths[from]).Seconds()
}
