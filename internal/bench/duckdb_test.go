//go:build stack && cgo

package bench

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/daemon"
	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
)

func (s *site) intoDuckDB(b *testing.B, w *workload) *catchUp {
	path := filepath.Join(s.dir, s.name("warehouse")+".duckdb")
	defer os.Remove(path)
	c, written, done := &catchUp{events: len(w.ids)}, 0, make(chan struct{})
	var mu sync.Mutex
	_, stop := runHere(b, s.configure(b, w, fmt.Sprintf("{type: duckdb, path: %q}", path)), daemon.Options{
		Observe: func(m control.Message) {
			mu.Lock()
			defer mu.Unlock()
			if m.Type == control.SchemaDrift && len(c.tenths) == 0 {
				c.tenths = append(c.tenths, m.Time) // the table has just been created
			}
		},
		OnCommit: func(_ string, commit processor.Commit) {
			mu.Lock()
			defer mu.Unlock()
			if written += countOf(commit); countOf(commit) > 0 && c.note(written, time.Now()) {
				close(done)
			}
		},
	})
	awaitClose(b, done)
	stop()
	verifyDuckDB(b, w, path)
	return c
}

func verifyDuckDB(b *testing.B, w *workload, path string) {
	db, err := sql.Open("duckdb", path)
	require.NoError(b, err)
	defer db.Close()
	w.verify(b, func(query string) (text string) {
		require.NoError(b, db.QueryRow(query).Scan(&text))
		return text
	})
}

// bareDuckDB appends rows that are already folded into staging, and then deletes and inserts.
func (s *site) bareDuckDB(b *testing.B, w *workload, batches [][][]driver.Value) float64 {
	path := filepath.Join(s.dir, s.name("bare")+".duckdb")
	defer os.Remove(path)
	connector, err := duckdb.NewConnector(path, nil)
	require.NoError(b, err)
	conn, err := connector.Connect(b.Context())
	require.NoError(b, err)
	run := func(sql string) {
		_, err := conn.(driver.ExecerContext).ExecContext(b.Context(), sql, nil)
		require.NoError(b, err)
	}
	began := time.Now()
	run("CREATE SCHEMA public; CREATE TABLE public.t0 " + bareTable + "; CREATE TEMPORARY TABLE stage " + bareTable)
	for _, batch := range batches {
		run("BEGIN")
		appender, err := duckdb.NewAppender(conn, "temp", "main", "stage")
		require.NoError(b, err)
		for _, row := range batch {
			if err := appender.AppendRow(row...); err != nil {
				b.Fatal(err)
			}
		}
		require.NoError(b, appender.Close())
		run("DELETE FROM public.t0 USING stage WHERE t0.id = stage.id; INSERT INTO public.t0 FROM stage; COMMIT; TRUNCATE stage")
	}
	rate := float64(len(w.ids)) / time.Since(began).Seconds()
	require.NoError(b, conn.Close())
	require.NoError(b, connector.Close())
	verifyDuckDB(b, w, path)
	return rate
}

func rowsForAppender(w *workload) (batches [][][]driver.Value) {
	for _, batch := range w.foldedBatches(bareBatch) {
		rows := make([][]driver.Value, len(batch))
		for i, event := range batch {
			for _, value := range rowOf(event.id, event.seq, baseWidth) {
				rows[i] = append(rows[i], value)
			}
			rows[i][6] = duckdb.Decimal{Width: 12, Scale: 2, Value: big.NewInt(int64(event.seq))}
		}
		batches = append(batches, rows)
	}
	return batches
}

func BenchmarkDuckDB(b *testing.B) {
	s := open(b)
	w := s.workload(b, base())
	rates := sideBySide(func() float64 { return s.intoDuckDB(b, w).rate(0, 10) }, func() float64 { return s.bareDuckDB(b, w, rowsForAppender(w)) })
	reportShare("DuckDB, against the bare loader", rates[0], rates[1], "events/s")
}

func BenchmarkDuckDBAtLength(b *testing.B) {
	s := open(b)
	reportGrowth("DuckDB", s.intoDuckDB(b, s.workload(b, base().times(10))))
}
