//go:build cgo

package duckdb

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"

	driver "github.com/duckdb/duckdb-go/v2"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

var _ sinks.RowReader = (*Sink)(nil)

// ReadRow implements sinks.RowReader, in one query. A table that the sink made has no
// index, so DuckDB scans the key's columns in the row groups whose range holds the key.
func (s *Sink) ReadRow(ctx context.Context, table sinks.Name, columns []sinks.Column, key []schemas.Value) ([]schemas.Value, error) {
	query, err := build.ReadRow(textDialect{}, table, columns, key)
	if errors.Is(err, sqlgen.ErrImpossibleKey) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read %s: %w", table, err)
	}
	c, err := s.file.session(ctx)
	if err != nil {
		return nil, err
	}
	defer c.release()
	var row []schemas.Value
	err = c.stream(ctx, query, sqlgen.Keeping(columns, &row))
	switch {
	case badValue(err): // The key is no value of its column, such as a label that an enum lacks.
		return nil, c.checkColumns(ctx, table, columns)
	case err != nil:
		return nil, c.readError(ctx, err, table)
	}
	return row, nil
}

// checkColumns fails if a column was retyped, in which case a stored value may be what did not convert.
func (c *session) checkColumns(ctx context.Context, name sinks.Name, columns []sinks.Column) error {
	table, err := c.describe(ctx, name)
	if err != nil || table == nil {
		return err
	}
	for _, column := range columns {
		stored, err := build.StoredColumn(sinks.Step{Column: column}, table)
		if err != nil || stored.Type != column.Type {
			return fmt.Errorf("%s: %w", name, sinks.ErrStale)
		}
	}
	return nil
}

// readError puts an error of a read into the contract's terms. It is nil for a table that does not exist.
func (c *session) readError(ctx context.Context, err error, name sinks.Name) error {
	// The error's type does not tell: DuckDB takes a missing table such as public.csv for a file.
	if table, err := c.describe(ctx, name); err == nil && table == nil {
		return nil
	}
	if hasType(err, driver.ErrorTypeBinder) || badValue(err) {
		return fmt.Errorf("%s: %w", name, sinks.ErrStale)
	}
	return fmt.Errorf("read %s: %w", name, err)
}

// textDialect is a sqlgen.TextDialect.
type textDialect struct{ dialect }

func (d textDialect) Printed(column string, stored schemas.Type) string {
	if stored.Of != "" {
		return sqlgen.Cast("to_json(list_transform("+column+", lambda _dg_e: "+d.Printed("_dg_e", stored.Element())+"))", "VARCHAR")
	}
	switch stored.Kind {
	case schemas.Bytes:
		return d.Convert(column, stored, textType, "VARCHAR")
	case schemas.Interval:
		return fmt.Sprintf(`'P' || year(%s) || 'Y' || month(%[1]s) || 'M' || day(%[1]s) || 'DT' || `+
			`hour(%[1]s) || 'H' || minute(%[1]s) || 'M' || (microsecond(%[1]s) * 0.000001) || 'S'`, column)
	case schemas.TimestampTZ: // A plain cast goes through a calendar that rounds far years.
		return fmt.Sprintf(`CASE WHEN isfinite(%s) THEN make_timestamp(epoch_us(%[1]s)) || 'Z' ELSE CAST(%[1]s AS VARCHAR) END`, column)
	}
	return sqlgen.Cast(column, "VARCHAR")
}

// Argument takes the way of a staged value, so that a key equals the one that was written.
func (d textDialect) Argument(param string, c sinks.Column, v schemas.Value) (arg, expr string) {
	arg, expr = schemas.Format(c.Type, v), sqlgen.Cast(param, "VARCHAR")
	switch kind := c.Type.Kind; {
	case stagedType(kind) == driver.TYPE_BIGINT:
		arg, expr = strconv.FormatInt(stagedInt(c.Type, v), 10), sqlgen.Cast(expr, "BIGINT")
	case kind == schemas.Bytes:
		arg, expr = hex.EncodeToString(v.Bytes()), d.Unhex(expr)
	case kind == schemas.Interval:
		arg = fmt.Sprintf("%d months %d days %d microseconds", v.Months(), v.Days(), v.Int())
	case kind == schemas.TimeTZ:
		arg = string(appendClock(nil, v))
	}
	return arg, fromStaged(expr, c.Type, cmp.Or(c.Native, build.Native(c.Type)))
}
