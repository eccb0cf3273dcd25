package postgres

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// writer applies one batch.
type writer struct {
	tx           *tx
	held         held
	layout       *layout
	rows         *sinks.Rows
	columns, key []string
}

func newWriter(t *tx, found held, l *layout, rows *sinks.Rows) writer {
	columns := make([]string, len(rows.Columns))
	for i, c := range rows.Columns {
		columns[i] = c.Name
	}
	return writer{tx: t, held: found, layout: l, rows: rows, columns: columns, key: columns[:rows.Keys]}
}

func (w writer) write(ctx context.Context) error {
	if appended := sqlgen.Pick(w.rows, sinks.Append); len(appended) > 0 {
		return w.replace(ctx, sqlgen.Pick(w.rows, sinks.Delete), appended)
	}
	if fresh := sqlgen.Pick(w.rows, sinks.Insert); w.mayCopyNewKeys(fresh) {
		queued := make(chan merge, 1)
		go func() { queued <- w.queueMerge(sqlgen.Pick(w.rows, sinks.Upsert, sinks.Delete)) }() // while the server copies
		w.sort(fresh)
		if err := w.tx.await(ctx); err != nil {
			<-queued
			return err
		}
		// The COPY comes last, since only the last statement's count is reported.
		copied, err := w.copy(ctx, "SAVEPOINT new_keys; "+w.copySQL(), fresh)
		switch rest := <-queued; {
		case err == nil:
			w.tx.queueSQL("RELEASE new_keys")
			if err := w.finish(ctx, rest); err != nil || copied == int64(len(fresh)) {
				return err
			}
			return w.confirmMerged(ctx, fresh)
		case !hasCode(err, uniqueViolation):
			return err
		}
		// The unique index has caught a key that is not new after all.
		w.layout.copyPause.Store(copyPauseBatches)
		w.tx.dropQueued()
		if err := w.tx.run(ctx, "ROLLBACK TO new_keys", "RELEASE new_keys"); err != nil {
			return err
		}
	}
	return w.finish(ctx, w.queueMerge(sqlgen.Pick(w.rows, sinks.Upsert, sinks.Delete, sinks.Insert)))
}

func (w writer) replace(ctx context.Context, deleted, appended []int32) error {
	if len(deleted) > 0 {
		w.tx.plan(w.layout.canSeek(w.key))
		w.queue(build.Delete, sqlgen.KeyStage(w.rows, deleted))
	}
	if err := w.confirmDeleted(ctx, deleted); err != nil {
		return err
	}
	before, err := w.inserted(ctx)
	if err != nil {
		return err
	}
	reported, err := w.append(ctx, appended)
	if err != nil || !w.held.maySkip || reported >= int64(len(appended)) {
		return err
	}
	// Appended rows have no key to be found by, so those that went to a child table are counted instead.
	after, err := w.inserted(ctx)
	if err != nil || after-before >= int64(len(appended)) {
		return err
	}
	return w.tx.skippedError(ctx, w.rows.Table.Name)
}

// append returns how many rows the server reports.
func (w writer) append(ctx context.Context, appended []int32) (int64, error) {
	if w.canCopy(appended) {
		if err := w.tx.run(ctx); err != nil {
			return 0, err
		}
		return w.copy(ctx, w.copySQL(), appended)
	}
	at := w.queue(build.Insert, sqlgen.NewStage(w.rows, appended))
	results, err := w.tx.flush(ctx)
	if err != nil {
		return 0, err
	}
	return results[at].CommandTag.RowsAffected(), nil
}

// merge is a queued change to rows by their keys.
type merge struct {
	// live and deleted are its rows. They are set only if the table may skip some.
	live, deleted []int32
	// The rest are indexes of results, or noResult. doomed counts the stored rows that should be deleted.
	unavailable, doomed, change int
}

func (w writer) queueMerge(picked []int32) merge {
	m := merge{unavailable: noResult, doomed: noResult, change: noResult}
	if len(picked) == 0 {
		return m
	}
	w.sort(picked)
	w.tx.plan(w.layout.canSeek(w.key))
	if w.held.maySkip {
		m.live, m.deleted = w.split(picked)
	}
	if len(m.deleted) > 0 {
		m.doomed = w.queue(build.CountStored, sqlgen.KeyStage(w.rows, m.deleted))
	}
	if !slices.ContainsFunc(w.rows.Ops, func(op sinks.Op) bool { return op != sinks.Delete }) {
		m.change = w.queue(build.Delete, sqlgen.KeyStage(w.rows, picked))
		return m
	}
	stage := sqlgen.NewStage(w.rows, picked)
	if unchanged := stage.Unchanged(); unchanged != nil {
		m.unavailable = w.queue(build.CountUnavailable, unchanged)
	}
	m.change = w.queue(build.Merge, stage)
	return m
}

func (w writer) split(picked []int32) (live, deleted []int32) {
	for _, i := range picked {
		if w.rows.Ops[i] == sinks.Delete {
			deleted = append(deleted, i)
		} else {
			live = append(live, i)
		}
	}
	return live, deleted
}

// finish sends a merge, and checks that it skipped no row.
func (w writer) finish(ctx context.Context, m merge) error {
	if w.rows.Continued && !w.held.maySkip && m.unavailable == noResult {
		return w.tx.launch(ctx) // Nothing is read from the results, so the next batch can be encoded meanwhile.
	}
	results, err := w.tx.flush(ctx)
	if err != nil || m.change == noResult {
		return err
	}
	unavailable, err := numberAt(results, m.unavailable)
	if err != nil {
		return err
	}
	w.tx.unavailable += int(unavailable)
	doomed, err := numberAt(results, m.doomed)
	if err != nil || results[m.change].CommandTag.RowsAffected() == int64(len(m.live))+doomed {
		return err
	}
	if err := w.confirmDeleted(ctx, m.deleted); err != nil {
		return err
	}
	return w.confirmMerged(ctx, m.live)
}

// sort orders rows by their first key column, so that they visit each page once.
func (w writer) sort(picked []int32) {
	type keyed struct {
		number int64 // copied out, since the rows are too large for the processor's cache
		row    int32
	}
	width, values := len(w.rows.Columns), w.rows.Values
	keys := make([]keyed, len(picked))
	for i, row := range picked {
		keys[i] = keyed{values[int(row)*width].Int(), row}
	}
	slices.SortFunc(keys, func(a, b keyed) int {
		if a.number != b.number {
			return cmp.Compare(a.number, b.number)
		}
		return bytes.Compare(values[int(a.row)*width].Bytes(), values[int(b.row)*width].Bytes())
	})
	for i, key := range keys {
		picked[i] = key.row
	}
}

// queue adds a statement that reads the stage from one binary array for each
// field, and returns the index of its result.
func (w writer) queue(text func(sqlgen.Load) string, stage *sqlgen.Stage) int {
	oids, selected := make([]uint32, len(stage.Fields)), make([]string, len(stage.Fields))
	for i, f := range stage.Fields {
		oids[i] = wireOf(f.Type).arrayOID
		expr := "unnest(" + build.Param(i+1) + ")"
		if cast, ok := w.layout.casts[w.columns[f.Column]]; ok && f.Role == sqlgen.Data {
			expr = sqlgen.Cast(expr, cast)
		}
		selected[i] = expr + " AS " + f.Name()
	}
	sql := text(sqlgen.Load{
		Stage: stage, From: "(SELECT " + strings.Join(selected, ", ") + ")",
		NoInsert: w.layout.generated, NoUpdate: w.layout.computed, Override: "OVERRIDING SYSTEM VALUE",
	})
	return w.tx.add(statement{sql, encodeArrays(stage), oids, []int16{pgtype.BinaryFormatCode}})
}

// encodeArrays goes row by row, as the rows are too large for the processor's cache.
func encodeArrays(stage *sqlgen.Stage) [][]byte {
	const dimensions, mayHoldNull, lowerBound = 1, 1, 1
	const sample = 64
	arrays := make([][]byte, len(stage.Fields))
	encoders := make([]encoder, len(arrays))
	for i, f := range stage.Fields {
		wire := wireOf(f.Type)
		encoders[i] = wire.encode
		for _, word := range [...]uint32{dimensions, mayHoldNull, wire.oid, uint32(len(stage.Picked)), lowerBound} {
			arrays[i] = be.AppendUint32(arrays[i], word)
		}
	}
	for done, row := range stage.Picked {
		for i := range arrays {
			if done == sample { // One large value among the first must not speak for all.
				arrays[i] = slices.Grow(arrays[i], min(len(arrays[i])/sample+1, 128)*(len(stage.Picked)-sample))
			}
			arrays[i] = appendCell(arrays[i], encoders[i], stage.Value(&stage.Fields[i], row))
		}
	}
	return arrays
}
