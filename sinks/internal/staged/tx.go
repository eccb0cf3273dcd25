package staged

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

var errEnded = errors.New("the transaction has ended")

// tx stages rows as they come, and holds no lock before Commit.
type tx struct {
	conn
	lease      sinks.Lease
	origin     sqlgen.Origin
	statements []Statement
	// err is the first failure, after which nothing may be committed.
	err error
}

// Begin implements sinks.Sink.
func (s *Sink) Begin(ctx context.Context, lease sinks.Lease) (sinks.Tx, error) {
	return s.begin(ctx, lease, sqlgen.Origin{})
}

// BeginFrom implements sinks.ProgressComparer.
func (s *Sink) BeginFrom(ctx context.Context, lease sinks.Lease, from []byte) (sinks.Tx, error) {
	return s.begin(ctx, lease, sqlgen.OriginAt(from))
}

func (s *Sink) begin(ctx context.Context, lease sinks.Lease, origin sqlgen.Origin) (sinks.Tx, error) {
	select {
	case s.transactions <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	c, err := s.connect(ctx)
	if err != nil {
		<-s.transactions
		return nil, err
	}
	return &tx{conn: c, lease: lease, origin: origin}, nil
}

func (t *tx) Write(ctx context.Context, rows *sinks.Rows) error {
	if t.err == nil {
		t.err = t.check(ctx, rows)
	}
	if t.err == nil {
		t.err = t.checkOccupied(ctx, rows)
	}
	if t.err == nil {
		t.err = t.write(ctx, rows)
	}
	return t.err
}

// check also finds a NULL that the table refuses, which the warehouse would do only after billed work.
func (t *tx) check(ctx context.Context, rows *sinks.Rows) error {
	table, err := t.Describe(ctx, rows.Table.Name)
	if err != nil {
		return err
	}
	if table == nil || table.version() != rows.Table.Version {
		return sinks.ErrStale
	}
	for c, column := range rows.Columns {
		if !slices.Contains(table.Required, column.Name) {
			continue
		}
		for i, op := range rows.Ops {
			if op != sinks.Delete && rows.Row(i)[c].State() == schemas.Null {
				return &sinks.DataError{Column: column.Name, Reason: "the column takes no NULL"}
			}
		}
	}
	return nil
}

func (t *tx) write(ctx context.Context, rows *sinks.Rows) error {
	if len(rows.Ops) == 0 {
		return nil
	}
	stage := sqlgen.NewStage(rows, sqlgen.Pick(rows, sinks.Upsert, sinks.Insert, sinks.Delete, sinks.Append))
	relation, err := t.Stage(ctx, stage)
	if err != nil {
		return fmt.Errorf("stage rows for %s: %w", rows.Table.Name, tooSlow(err))
	}
	from := t.sql.typed(stage, relation)
	load := sqlgen.Load{Stage: stage, From: from + ")", Shadowed: true}
	deletes, deleted := slices.Contains(rows.Ops, sinks.Delete), FieldName(len(stage.Fields)-1)
	switch {
	case slices.Contains(rows.Ops, sinks.Upsert) || slices.Contains(rows.Ops, sinks.Insert):
		if unchanged := stage.Unchanged(); unchanged != nil {
			count := t.sql.CountUnavailable(sqlgen.Load{Stage: unchanged, From: load.From})
			t.statements = append(t.statements, Statement{sqlgen.Statement{SQL: count}, Count})
		}
		t.statements = append(t.statements, change(t.sql.Merge(load)))
		return nil
	case deletes:
		load.From = from + " WHERE " + deleted + " = '1')"
		t.statements = append(t.statements, change(t.sql.Delete(load)))
		load.From = from + " WHERE " + deleted + " = '0')"
	}
	if slices.Contains(rows.Ops, sinks.Append) {
		t.statements = append(t.statements, change(t.sql.Insert(load)))
	}
	return nil
}

// typed selects a stage's fields in their own types. It leaves the bracket open for a condition.
func (g generator) typed(stage *sqlgen.Stage, relation string) string {
	fields := make([]string, len(stage.Fields))
	for i, f := range stage.Fields {
		column := g.column("", longType)
		if f.Role == sqlgen.Data {
			column = stage.Rows.Columns[f.Column]
			if at := g.index(stage.Rows.Table.Columns, column.Name); at >= 0 {
				column.Native = stage.Rows.Table.Columns[at].Native
			}
		}
		fields[i] = g.dialect.Parse(FieldName(i), column) + " AS " + f.Name()
	}
	return "(SELECT " + strings.Join(fields, ", ") + " FROM " + relation
}

func (t *tx) Truncate(_ context.Context, truncation sinks.Truncation) error {
	t.statements = append(t.statements, Statement{t.sql.Truncate(truncation), Change})
	return t.err
}

// Note stages its notes like rows, since a batch can have more than a statement can bind.
func (t *tx) Note(ctx context.Context, cleared []string, added []sinks.Note) error {
	if t.err != nil {
		return t.err
	}
	rows := &sinks.Rows{Table: &sinks.Table{Name: t.sql.meta(sqlgen.NotesTable)}, Keys: 3}
	for _, name := range []string{"pipeline", "table_id", "key_digest", "topic", "reason"} {
		rows.Columns = append(rows.Columns, t.sql.column(t.sql.Identifier(name), textType))
	}
	for _, name := range []string{"kafka_partition", "kafka_offset"} {
		rows.Columns = append(rows.Columns, t.sql.column(t.sql.Identifier(name), longType))
	}
	add := func(op sinks.Op, n sinks.Note) {
		for _, text := range []string{t.lease.Pipeline, t.lease.Table, n.Key, n.Topic, sqlgen.CleanText(n.Reason)} {
			rows.Values = append(rows.Values, schemas.BytesValue([]byte(text)))
		}
		rows.Ops, rows.Values = append(rows.Ops, op), append(rows.Values, schemas.IntValue(int64(n.Partition)), schemas.IntValue(n.Offset))
	}
	for _, key := range cleared {
		add(sinks.Delete, sinks.Note{Key: key})
	}
	for _, note := range added {
		add(sinks.Append, note)
	}
	t.err = t.write(ctx, rows)
	return t.err
}

// Commit runs the fence last, so that the shared bookkeeping is locked only for a moment.
func (t *tx) Commit(ctx context.Context, progress []byte) (int, error) {
	defer t.Rollback()
	if t.err != nil {
		return 0, t.err
	}
	fence := t.sql.StartingAt(t.sql.SaveProgress(t.lease, progress), t.origin)
	unavailable, err := t.Transact(ctx, append(t.statements, Statement{fence, Fence}))
	err = tooSlow(err)
	if t.err = err; err == nil {
		t.sink.rests.end(t.lease.TableID)
	}
	return unavailable, err
}

// tooSlow marks a write that met a time limit, since fewer rows may pass.
func tooSlow(err error) error {
	if _, overtime := errors.AsType[*Overtime](err); overtime {
		return fmt.Errorf("%w: %w", sinks.ErrTooSlow, err)
	}
	return err
}

func (t *tx) Rollback() {
	if !errors.Is(t.err, errEnded) {
		t.sink.rests.note(t.lease.TableID, t.err)
		t.err = errEnded
		t.Release()
		<-t.sink.transactions
	}
}
