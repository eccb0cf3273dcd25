package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

const readerPoolSize = 2

// readSettings makes the server print every value in full, whatever the role's own settings.
const readSettings = `SELECT set_config('intervalstyle', 'iso_8601', true), set_config('bytea_output', 'hex', true),
	set_config('extra_float_digits', '3', true), set_config('jit', 'off', true), set_config('lock_timeout', '10s', true)`

var _ sinks.RowReader = (*Sink)(nil)

// newReaderPool returns connections for ReadRow alone, since open transactions may hold all the others.
func newReaderPool(ctx context.Context, config *pgxpool.Config) (*pgxpool.Pool, error) {
	config = config.Copy()
	config.MaxConns = min(config.MaxConns, readerPoolSize)
	config.MinConns, config.MinIdleConns = 0, 0
	return pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
}

// ReadRow implements sinks.RowReader, in one round trip.
func (s *Sink) ReadRow(ctx context.Context, table sinks.Name, columns []sinks.Column, key []schemas.Value) ([]schemas.Value, error) {
	query, err := build.ReadRow(textDialect{}, table, columns, key)
	if errors.Is(err, sqlgen.ErrImpossibleKey) {
		return nil, nil
	} else if err != nil {
		return nil, readError(err, table)
	}
	rows, err := s.readRows(ctx, query, columns)
	switch {
	case refusedArgument(err):
		return nil, nil
	case err != nil:
		return nil, readError(err, table)
	case len(rows) == 0:
		return nil, nil
	}
	return rows[0], nil
}

// refusedArgument reports whether a bound value is none of its column's, such as a label
// that an enum lacks. In any language, the error's context then names the parameter.
func refusedArgument(err error) bool {
	return hasCode(err, dataClass) && strings.Contains(serverError(err).Where, "$")
}

// readRows runs a query that starts with SelectPrinted.
func (s *Sink) readRows(ctx context.Context, query sqlgen.Statement, columns []sinks.Column) ([][]schemas.Value, error) {
	conn, err := s.readers.Acquire(ctx)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	c := &session{sink: s, conn: conn}
	defer c.release()
	c.queueSQL(readSettings) // One round trip is one transaction, so these last just as long.
	at := c.queue(query)
	results, err := c.flush(ctx)
	if err != nil {
		return nil, err
	}
	rows := make([][]schemas.Value, len(results[at].Rows))
	for i, row := range results[at].Rows {
		cells := make([]*string, len(row))
		for j, cell := range row {
			if cell != nil {
				cells[j] = new(string(cell))
			}
		}
		if rows[i], err = sqlgen.ParseRow(columns, cells); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// textDialect is a sqlgen.TextDialect. It needs no casts: the protocol carries
// text, and the server gives a parameter the type of the column that it meets.
type textDialect struct{ dialect }

func (textDialect) Printed(column string, _ schemas.Type) string { return column }

func (textDialect) Argument(param string, c sinks.Column, v schemas.Value) (arg, expr string) {
	text := schemas.Format(c.Type, v)
	if kind := c.Type.Kind; kind == schemas.Date || kind == schemas.Timestamp || kind == schemas.TimestampTZ {
		text = withEra(text)
	}
	return text, param
}
