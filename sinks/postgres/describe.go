package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// versionSQL digests all that a layout depends on, and then tells whether the table has row
// security, children, and triggers or rules, which may be a child's. Its argument is a table's quoted name.
const versionSQL = `SELECT md5(concat_ws('/', oid, relrowsecurity,
	ARRAY(SELECT (attnum, attname, atttypid, atttypmod, attcollation, attgenerated, attidentity) FROM pg_attribute
		WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
	ARRAY(SELECT concat(indkey, indisunique, indimmediate, indpred IS NULL) FROM pg_index
		WHERE indrelid = c.oid AND indisvalid ORDER BY 1))), relrowsecurity, relhassubclass,
	relhastriggers OR relhasrules OR relhassubclass AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid AND
		(SELECT relhastriggers OR relhassubclass FROM pg_class WHERE oid = inhrelid))
	FROM pg_class c WHERE oid = to_regclass($1) AND relkind IN ('r', 'p')`

// columnsSQL follows each domain down to its base type.
const columnsSQL = `WITH RECURSIVE base AS (
		SELECT attnum, atttypid AS id, atttypmod AS modifier FROM pg_attribute
		WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
	UNION ALL
		SELECT attnum, typbasetype, typtypmod FROM base JOIN pg_type ON oid = id WHERE typtype = 'd')
	SELECT attname, format_type(atttypid, atttypmod), id, modifier, format_type(id, -1), attgenerated, attidentity, attnum,
		(SELECT collisdeterministic FROM pg_collation WHERE oid = attcollation)
	FROM base JOIN pg_attribute USING (attnum)
	WHERE attrelid = to_regclass($1) AND (SELECT typtype FROM pg_type WHERE oid = id) <> 'd' ORDER BY attnum`

const indexesSQL = `SELECT array_to_string((indkey::int2[])[0:indnkeyatts - 1], ' '), indisunique AND indimmediate
	FROM pg_index WHERE indrelid = to_regclass($1) AND indisvalid AND indpred IS NULL`

// familySQL starts a query of a table with its partitions and child tables.
const familySQL = `WITH RECURSIVE family (member) AS (
	SELECT to_regclass($1)::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member) `

// heapSQL tells whether PostgreSQL's own storage holds the rows. Extensions that keep
// them elsewhere, in another access method or in child tables, may refuse to show a ctid.
const heapSQL = familySQL + `SELECT bool_and(relkind = 'p' OR amname IS NOT DISTINCT FROM 'heap' AND NOT relhassubclass)
	FROM family JOIN pg_class c ON c.oid = member LEFT JOIN pg_am a ON a.oid = relam`

// layout is what a write must know of a table beyond its sinks.Table.
type layout struct {
	table sinks.Table
	// casts has the type that a column's values must be cast to, if any.
	casts               map[string]string
	generated, computed []string
	indexes             []index
	rowSecurity         bool
	heap                bool
	// inexact columns have equal values that differ in their bytes.
	inexact []string
	// rowPlace is the ctid at which a row was last seen.
	rowPlace atomic.Pointer[string]
	// copyPause is the number of batches for which Insert rows will be merged.
	copyPause atomic.Int32
}

type index struct {
	// columns has an empty name for an expression.
	columns []string
	unique  bool
}

// Describe implements sinks.Sink.
func (s *Sink) Describe(ctx context.Context, name sinks.Name) (table *sinks.Table, err error) {
	err = s.transact(ctx, func(c *session) error {
		table, err = c.describe(ctx, name)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("describe %s: %w", name, err)
	}
	return table, nil
}

func (c *session) describe(ctx context.Context, name sinks.Name) (*sinks.Table, error) {
	if possible, err := c.canName(ctx, name); !possible || err != nil {
		return nil, err
	}
	// The version alone takes a fraction of the planning, and most looks find a table missing or as it was.
	head, err := c.selectSQL(ctx, versionSQL, build.Table(name))
	if len(head) == 0 {
		return nil, err
	}
	l, err := c.layoutFor(ctx, name, head[0][0])
	if l == nil {
		return nil, err
	}
	table := l.table
	table.Columns = slices.Clone(table.Columns)
	return &table, nil
}

// layoutFor returns the known layout if that has the version. Otherwise it reads the present one, which may have another.
func (c *session) layoutFor(ctx context.Context, name sinks.Name, version string) (*layout, error) {
	if l := c.sink.knownLayout(name); l != nil && l.table.Version == version {
		return l, nil
	}
	l, err := c.layout(ctx, name)
	if l != nil {
		c.sink.mu.Lock()
		defer c.sink.mu.Unlock()
		c.sink.layouts[name] = l
	}
	return l, err
}

// layout returns nil for a missing table. It reads the version first, so that
// DDL in between makes the picture stale and never wrong.
func (c *session) layout(ctx context.Context, name sinks.Name) (*layout, error) {
	quoted := build.Table(name)
	version, columns, indexes := c.queueSQL(versionSQL, quoted), c.queueSQL(columnsSQL, quoted), c.queueSQL(indexesSQL, quoted)
	heap := c.queueSQL(heapSQL, quoted)
	results, err := c.flush(ctx)
	if err != nil || len(results[version].Rows) == 0 {
		return nil, err
	}
	head := textRows(results[version])[0]
	l := &layout{casts: map[string]string{}, rowSecurity: head[1] == "t"}
	l.heap = textRows(results[heap])[0][0] == "t"
	l.rowPlace.Store(new(firstPlace))
	l.table = sinks.Table{Name: name, Version: head[0], NeedsKey: func(key []string) bool { return !l.hasKey(key) }}
	names := map[string]string{}
	for _, row := range textRows(results[columns]) {
		names[row[7]] = row[0]
		if err := l.addColumn(row); err != nil {
			return nil, err
		}
	}
	for _, row := range textRows(results[indexes]) {
		found := index{unique: row[1] == "t"}
		for number := range strings.FieldsSeq(row[0]) {
			found.columns = append(found.columns, names[number])
		}
		l.indexes = append(l.indexes, found)
	}
	return l, nil
}

// addColumn takes a row of columnsSQL.
func (l *layout) addColumn(row []string) error {
	name, native, baseName, generated, identity := row[0], row[1], row[4], row[5] != "", row[6] == "a"
	oid, oidErr := strconv.ParseUint(row[2], 10, 32)
	modifier, modifierErr := strconv.Atoi(row[3])
	if err := errors.Join(oidErr, modifierErr); err != nil {
		return fmt.Errorf("read the type of column %q: %w", name, err)
	}
	t := typeOf(uint32(oid), modifier)
	if strings.HasSuffix(baseName, "[]") {
		t = schemas.ArrayOf(typeOf(elementOf(uint32(oid)), modifier))
	}
	l.table.Columns = append(l.table.Columns, sinks.Column{Name: name, Type: t, Native: native})
	if t.Kind == schemas.Other || t.Of != "" || oid == pgtype.BPCharOID { // char(n) compared with text would miss its index
		l.casts[name] = baseName
	}
	if l.casts[name] != "" || row[8] == "f" || slices.Contains([]schemas.Kind{schemas.Float, schemas.Interval, schemas.JSON}, t.Kind) {
		l.inexact = append(l.inexact, name)
	}
	if generated {
		l.generated = append(l.generated, name)
	}
	if generated || identity {
		l.computed = append(l.computed, name)
	}
	return nil
}

// hasKey reports whether a unique index has exactly these columns.
func (l *layout) hasKey(key []string) bool {
	return slices.ContainsFunc(l.indexes, func(x index) bool { return x.unique && sameSet(x.columns, key) })
}

// canSeek reports whether an index starts with these columns.
func (l *layout) canSeek(key []string) bool {
	return slices.ContainsFunc(l.indexes, func(x index) bool {
		return sameSet(x.columns[:min(len(key), len(x.columns))], key)
	})
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// elementOf returns the type of an array's elements, or 0 for one that is not built in.
func elementOf(array uint32) uint32 {
	for _, wire := range wireTypes {
		if wire.arrayOID == array {
			return wire.oid
		}
	}
	return map[uint32]uint32{pgtype.VarcharArrayOID: pgtype.VarcharOID, pgtype.BPCharArrayOID: pgtype.BPCharOID, pgtype.BitArrayOID: pgtype.BitOID}[array]
}

// typeOf maps a base type and its modifier, which is -1 if there is none, to the model.
func typeOf(oid uint32, modifier int) schemas.Type {
	const header, allIntervalFields = 4, 0x7fff
	switch oid {
	case pgtype.VarcharOID, pgtype.BPCharOID:
		return schemas.Type{Kind: schemas.Text, Size: max(modifier-header, 0)}
	case pgtype.BitOID, pgtype.VarbitOID:
		return schemas.Type{Kind: schemas.Bits, Size: max(modifier, 0)}
	case pgtype.NumericOID:
		bounds := max(modifier-header, 0)
		return schemas.Type{Kind: schemas.Decimal, Size: bounds >> 16, Scale: (bounds&0x7ff ^ 0x400) - 0x400, NaN: true}
	case pgtype.IntervalOID:
		if modifier >= 0 && modifier>>16 != allIntervalFields {
			return schemas.Type{Kind: schemas.Other}
		}
	}
	for t, wire := range wireTypes {
		if wire.oid != oid {
			continue
		}
		switch t.Kind {
		case schemas.Time, schemas.TimeTZ, schemas.Timestamp, schemas.TimestampTZ, schemas.Interval:
			t.Scale = min(modifier&0xffff, maxSecondDigits)
		}
		return t
	}
	return schemas.Type{Kind: schemas.Other}
}
