//go:build stack

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/stack"
)

// BenchmarkVerify compares two equal tables, at two sizes.
func BenchmarkVerify(b *testing.B) {
	s := open(b)
	w := s.workload(b, shape{events: partitions, tables: 1, width: baseWidth})
	db, drop := s.newWarehouse(b)
	defer drop()
	path := s.configure(b, w, db.sink())
	stop := run(b, s.program, path)
	db.awaitTable()
	await(b, "the first rows", 20*time.Millisecond, func() bool { return db.written() == partitions })
	stop()

	db.exec("CREATE DATABASE " + w.prefix)
	source := &warehouse{b: b, dsn: strings.Replace(db.dsn, db.conn.Config().Database+"?", w.prefix+"?", 1)}
	var err error
	source.conn, err = pgx.Connect(b.Context(), source.dsn)
	require.NoError(b, err)
	defer source.conn.Close(b.Context())
	source.exec("CREATE TABLE t0 " + strings.Replace(bareTable, "bigint, seq int", "bigint PRIMARY KEY, seq int NOT NULL", 1))
	text, err := os.ReadFile(path)
	require.NoError(b, err)
	withSource := fmt.Sprintf("{source: {type: postgres, dsn: %q}, verify: {rows_per_second: 100000000}, name:", source.dsn)
	require.NoError(b, os.WriteFile(path, []byte(strings.Replace(string(text), "{name:", withSource, 1)), 0o600))

	for _, rows := range []int{*events, 10 * *events} {
		source.fill(rows)
		db.fill(rows)
		var peak, peersPeak float64
		times := sideBySide(func() (seconds float64) {
			var out []byte
			seconds, out = timed(b, &peak, s.program, "verify", pipelineOf(path), "--json", "-c", path)
			var found struct{ Tables []struct{ Rows int } }
			require.NoError(b, json.Unmarshal(out, &found))
			require.Equal(b, rows, found.Tables[0].Rows)
			return seconds
		}, func() float64 { return source.readOnce() + db.readOnce() }, func() float64 { return reladiff(b, &peersPeak, source, db) })
		report(fmt.Sprintf("Verifying %d rows, against reading both tables", rows), fmt.Sprintf("%.1f times", times[0]/times[1]),
			"%.1f and %.1f s, in %.0f MB; reladiff took %.1f s, in %.0f MB", times[0], times[1], peak, times[2], peersPeak)
	}
}

// fill adds rows until the table has that many. It goes past driftgate, which would take minutes to give the same.
func (w *warehouse) fill(rows int) {
	var names, values []string
	for _, f := range fields {
		names, values = append(names, f.name), append(values, f.check)
	}
	w.exec(fmt.Sprintf("INSERT INTO t0 (id, %s) SELECT seq, %s FROM generate_series((SELECT count(*) FROM t0)::int, %d) seq",
		strings.Join(names, ", "), strings.Join(values, ", "), rows-1))
	w.exec("VACUUM ANALYZE t0")
	w.exec("CHECKPOINT")
}

// readOnce returns the seconds that it takes to copy the table's values out, and do nothing with them.
func (w *warehouse) readOnce() float64 {
	var names []string
	for _, f := range fields {
		names = append(names, f.name)
	}
	began := time.Now()
	_, err := w.conn.PgConn().CopyTo(w.b.Context(), io.Discard, "COPY t0 (id, "+strings.Join(names, ", ")+") TO STDOUT")
	require.NoError(w.b, err)
	return time.Since(began).Seconds()
}

// reladiff runs that with two connections to each side, as driftgate may have, and requires that it finds no difference.
func reladiff(b *testing.B, peak *float64, tables ...*warehouse) float64 {
	args := []string{"--threads=2", "--assume-unique-key"}
	for _, table := range tables {
		uri, _, _ := strings.Cut(table.dsn, "?")
		args = append(args, strings.Replace(uri, "postgres:", "postgresql:", 1), "t0")
	}
	for _, f := range fields {
		args = append(args, "--columns="+f.name)
	}
	seconds, out := timed(b, peak, stack.Program(b, "reladiff", "reladiff"), args...)
	require.Empty(b, string(out))
	return seconds
}

// timed runs a program, which must succeed, and raises peak to its resident memory. The kernel's own figure for a child would include this process's.
func timed(b *testing.B, peak *float64, program string, args ...string) (seconds float64, stdout []byte) {
	var out bytes.Buffer
	cmd, began, ended := exec.CommandContext(b.Context(), program, args...), time.Now(), make(chan error)
	cmd.Stdout, cmd.Stderr = &out, os.Stderr
	require.NoError(b, cmd.Start())
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			require.NoError(b, err, out.String())
			return time.Since(began).Seconds(), out.Bytes()
		case <-time.After(50 * time.Millisecond):
			*peak = max(*peak, peakMemory(cmd.Process.Pid))
		}
	}
}
