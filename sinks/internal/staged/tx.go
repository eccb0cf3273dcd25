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
	// pending has the keys that the statements write, by table.
	pending map[sinks.Name]keySet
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
	return &tx{conn: c, lease: lease, origin: origin, pending: map[sinks.Name]keySet{}}, nil
}

func (t *tx) Write(ctx context.Context, rows *sinks.Rows) error {
	var table *Table
	if t.err == nil {
		table, t.err = t.check(ctx, rows)
	}
	if t.err == nil {
		t.err = t.checkOccupied(ctx, rows)
	}
	if t.err != nil || len(rows.Ops) == 0 {
		return t.err
	}
	picked := everyRow(rows)
	if slices.ContainsFunc(rows.Ops, func(op sinks.Op) bool { return op != sinks.Append }) {
		t.err = t.checkSight(ctx, rows.Table.Name, readBy(rows))
	}
	if t.err == nil && t.sink.stored != nil && rows.Keys > 0 && !hasCollatedKey(rows, table) {
		picked, t.err = t.insertNew(ctx, rows, table)
	}
	if t.err == nil {
		t.err = t.write(ctx, rows, picked, table)
	}
	return t.err
}

func everyRow(rows *sinks.Rows) []int32 {
	return sqlgen.Pick(rows, sinks.Upsert, sinks.Insert, sinks.Delete, sinks.Append)
}

// check also finds a NULL that the table refuses, which the warehouse would do only after billed work.
func (t *tx) check(ctx context.Context, rows *sinks.Rows) (*Table, error) {
	table, err := t.Describe(ctx, rows.Table.Name)
	if err != nil {
		return nil, err
	}
	if table == nil || table.version() != rows.Table.Version {
		return nil, sinks.ErrStale
	}
	for c, column := range rows.Columns {
		if !slices.Contains(table.Required, column.Name) {
			continue
		}
		for i, op := range rows.Ops {
			if op != sinks.Delete && rows.Row(i)[c].State() == schemas.Null {
				return nil, &sinks.DataError{Column: column.Name, Reason: "the column takes no NULL"}
			}
		}
	}
	return table, nil
}

// load stages some rows. The table is nil for one of the bookkeeping.
func (t *tx) load(ctx context.Context, rows *sinks.Rows, picked []int32, table *Table) (sqlgen.Load, error) {
	load := sqlgen.Load{Stage: sqlgen.NewStage(rows, picked), Shadowed: true}
	relation, err := t.Stage(ctx, load.Stage)
	if err != nil {
		return load, fmt.Errorf("stage rows for %s: %w", rows.Table.Name, tooSlow(err))
	}
	if load.From = t.sql.typed(load.Stage, relation) + ")"; t.sink.stored != nil && table != nil {
		load.Bounds = t.sql.bounds(load.Stage, table)
	}
	return load, nil
}

func (t *tx) write(ctx context.Context, rows *sinks.Rows, picked []int32, table *Table) error {
	if len(picked) == 0 {
		return nil
	}
	load, err := t.load(ctx, rows, picked, table)
	if err != nil {
		return err
	}
	has := func(op sinks.Op) bool {
		return slices.ContainsFunc(picked, func(i int32) bool { return rows.Ops[i] == op })
	}
	switch {
	case has(sinks.Upsert) || has(sinks.Insert):
		if unchanged := load.Unchanged(); unchanged != nil {
			count := t.sql.CountUnavailable(sqlgen.Load{Stage: unchanged, From: load.From, Bounds: load.Bounds})
			t.statements = append(t.statements, Statement{sqlgen.Statement{SQL: count}, Count})
		}
		t.statements = append(t.statements, change(t.sql.Merge(load)))
		return nil
	case has(sinks.Delete):
		whereDeleted := strings.TrimSuffix(load.From, ")") + " WHERE " + FieldName(len(load.Fields)-1)
		load.From = whereDeleted + " = '1')"
		t.statements = append(t.statements, change(t.sql.Delete(load)))
		load.From = whereDeleted + " = '0')"
	}
	if has(sinks.Append) {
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

func (t *tx) Truncate(ctx context.Context, truncation sinks.Truncation) error {
	if t.err == nil {
		t.err = t.checkSight(ctx, truncation.Table, isBookkeeping)
	}
	t.statements = append(t.statements, Statement{t.sql.Truncate(truncation), Change})
	return t.err
}

// Note stages its notes like rows, since a batch can have more than a statement can bind.
func (t *tx) Note(ctx context.Context, cleared []string, added []sinks.Note) error {
	if t.err != nil {
		return t.err
	}
	rows := &sinks.Rows{Table: &sinks.Table{Name: t.sql.MetaName(sqlgen.NotesTable)}, Keys: 3}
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
	t.err = t.write(ctx, rows, everyRow(rows), nil)
	return t.err
}

// Commit puts the fence last, so that a warehouse with locks holds that of the bookkeeping only for a moment.
func (t *tx) Commit(ctx context.Context, progress []byte) (int, error) {
	defer t.Rollback()
	if t.err != nil {
		return 0, t.err
	}
	fence := t.sql.StartingAt(t.sql.SaveProgress(t.lease, progress), t.origin)
	unavailable, err := t.Transact(ctx, append(t.statements, Statement{fence, Fence}, Statement{t.sql.Holds(t.lease, "progress", string(progress)), Confirm}))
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
