// Package postgres reads the PostgreSQL database that a connector reads, or a replica of it.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/driftgate/driftgate/sources/database"
)

const (
	// mostConnections serve a comparison and a look at the catalog at once.
	mostConnections = 2
	connectTimeout  = 10 * time.Second
	// callTimeout outlasts the server's own limit, and ends a call to a server that has gone silent.
	callTimeout = time.Minute
)

// settings bound a transaction, and make the server print every value in full. With row_security
// off, a policy that would hide rows is an error. They are local, so a transaction pooler does no harm.
const settings = `SELECT set_config(name, value, true) FROM (VALUES
	('transaction_read_only', 'on'), ('row_security', 'off'), ('lock_timeout', '1s'), ('statement_timeout', '30s'),
	('jit', 'off'), ('max_parallel_workers_per_gather', '0'), ('timezone', 'UTC'), ('datestyle', 'ISO'),
	('intervalstyle', 'iso_8601'), ('bytea_output', 'hex'), ('extra_float_digits', '3')) AS s (name, value)`

// Source is a database.Database.
type Source struct{ pool *pgxpool.Pool }

var _ database.Database = (*Source)(nil)

// Open takes a URL or a key=value string. It does not connect yet.
func Open(dsn string) (*Source, error) {
	config, err := pgxpool.ParseConfig(dsn)
	if err != nil { // Its text may quote the password.
		return nil, errors.New("the source's dsn is no PostgreSQL connection string; write postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	config.MaxConns = mostConnections
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	config.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "driftgate"
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	return &Source{pool}, err
}

// Close implements database.Database.
func (s *Source) Close() error {
	s.pool.Close()
	return nil
}

// stream runs a query in a transaction of its own, and shows its rows as they arrive. It returns take's error as it is.
func (s *Source) stream(ctx context.Context, sql string, args []string, take func(cells [][]byte) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return explain(err)
	}
	defer conn.Release()
	params := make([][]byte, len(args))
	for i, arg := range args {
		params[i] = []byte(arg)
	}
	var batch pgconn.Batch
	batch.ExecParams(settings, nil, nil, nil, nil)
	batch.ExecParams(sql, params, nil, nil, nil)
	results := conn.Conn().PgConn().ExecBatch(ctx, &batch)
	for i := 0; results.NextResult(); i++ {
		rows := results.ResultReader()
		for i == 1 && err == nil && rows.NextRow() {
			err = take(rows.Values())
		}
		_, _ = rows.Close() // The batch's Close gives the error.
	}
	if closeErr := results.Close(); closeErr != nil && err == nil {
		return explain(closeErr)
	}
	return err
}

// role returns the quoted name of the one that connects.
func (s *Source) role() string { return pgx.Identifier{s.pool.Config().ConnConfig.User}.Sanitize() }

// explain marks the errors that may pass, and keeps out the messages that may quote a value.
func explain(err error) error {
	server, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return fmt.Errorf("%w: %w", database.ErrUnavailable, err)
	}
	switch class := server.Code[:2]; {
	case class == "22":
		return fmt.Errorf("the source has refused a key or cannot print a value (SQLSTATE %s)", server.Code)
	case server.Code == "42703" || server.Code == "42P01" || strings.Contains("08 40 53 55 57", class):
		return fmt.Errorf("%w: %w", database.ErrUnavailable, server)
	}
	return fmt.Errorf("the source says: %w", server)
}
