package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/driftgate/driftgate/internal/printed"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// readerPoolSize leaves connections for ReadRow beside a member's scans.
const readerPoolSize = 4

// readSettings makes the server print every value in full, whatever the role's own settings.
const readSettings = `SELECT set_config('intervalstyle', 'iso_8601', true), set_config('bytea_output', 'hex', true),
	set_config('extra_float_digits', '3', true), set_config('jit', 'off', true), set_config('lock_timeout', '10s', true)`

var _ sinks.RowReader = (*Sink)(nil)

// newReaderPool returns connections for reading rows, since open transactions may hold all the others.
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
	c, err := s.readingSession(ctx)
	if err != nil {
		return nil, err
	}
	defer c.release()
	var row []schemas.Value
	err = c.stream(ctx, query, sqlgen.Keeping(columns, &row))
	switch {
	case refusedArgument(err):
		return nil, nil
	case err != nil:
		return nil, readError(err, table)
	}
	return row, nil
}

func (s *Sink) readingSession(ctx context.Context) (*session, error) {
	conn, err := s.readers.Acquire(ctx)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	return s.sessionOn(conn), nil
}

// refusedArgument reports whether a bound value is none of its column's, such as a label
// that an enum lacks. In any language, the error's context then names the parameter.
func refusedArgument(err error) bool {
	return hasCode(err, dataClass) && strings.Contains(serverError(err).Where, "$")
}

// textDialect is a sqlgen.TextDialect. It needs no casts: the protocol carries
// text, and the server gives a parameter the type of the column that it meets.
type textDialect struct{ dialect }

func (textDialect) Printed(column string, stored schemas.Type) string {
	if stored.Of != "" {
		return "to_json(" + column + "::text[])"
	}
	return column
}

func (textDialect) Argument(param string, c sinks.Column, v schemas.Value) (arg, expr string) {
	return printed.ForPostgres(c.Type, v), param
}
