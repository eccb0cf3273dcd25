package postgres

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/driftgate/driftgate/sinks/internal/ledger"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

const (
	// briefLockWait is for Claim and Alter: DDL that waits holds up every later reader.
	briefLockWait = time.Second
	writeLockWait = 10 * time.Second
	// idleLimit frees the locks of a member that froze within a transaction.
	idleLimit       = "60s"
	rollbackTimeout = 5 * time.Second
)

// session is one connection from the pool. Its statements are unnamed and its
// settings local, so no type or plan outlives DDL, and a transaction pooler does no harm.
type session struct {
	sink *Sink
	conn *pgxpool.Conn
	// encoding is the database's.
	encoding string
	queued   trip
	// underWay is the round trip that launch began, until it is awaited.
	underWay *flight
}

func (s *Sink) session(ctx context.Context) (*session, error) {
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	return s.sessionOn(conn), nil
}

func (s *Sink) sessionOn(conn *pgxpool.Conn) *session {
	return &session{sink: s, conn: conn, encoding: conn.Conn().PgConn().ParameterStatus("server_encoding")}
}

// transact commits what work does, unless it fails. Such work cannot be made smaller, so it has no time limit.
func (s *Sink) transact(ctx context.Context, work func(*session) error) error {
	c, err := s.session(ctx)
	if err != nil {
		return err
	}
	defer c.release()
	c.begin()
	c.liftTimeLimits()
	c.limitWaits(briefLockWait)
	if err := work(c); err != nil {
		return err
	}
	return c.run(ctx, "COMMIT")
}

func (c *session) wire() *pgconn.PgConn { return c.conn.Conn().PgConn() }

func (c *session) ledger() ledger.Ledger { return ledger.Ledger{SQL: build, Session: books{c}} }

// release rolls back what is open. If that fails, the pool drops the connection.
func (c *session) release() {
	ctx, cancel := context.WithTimeout(context.Background(), rollbackTimeout)
	defer cancel()
	_ = c.await(ctx)
	if wire := c.wire(); !wire.IsClosed() && wire.TxStatus() != 'I' {
		_ = wire.Exec(ctx, "ROLLBACK").Close()
	}
	c.conn.Release()
}

func (c *session) begin() {
	c.queueSQL("BEGIN ISOLATION LEVEL READ COMMITTED")
	c.queueSQL(`SELECT set_config('idle_in_transaction_session_timeout', $1, true),
		set_config('jit', 'off', true), set_config('intervalstyle', 'iso_8601', true)`, idleLimit)
}

// limitWaits ends a wait for a lock well before statement_timeout would, so that it is not taken for slow work.
func (c *session) limitWaits(most time.Duration) {
	c.queueSQL(`SELECT set_config('lock_timeout', least($1::int,
		nullif(ceil(extract(epoch FROM current_setting('statement_timeout')::interval) * 500), 0))::int::text, true)`,
		strconv.FormatInt(most.Milliseconds(), 10))
}

// liftTimeLimits lasts until the transaction ends. Servers before version 17 have no transaction_timeout.
func (c *session) liftTimeLimits() {
	c.queueSQL(`SELECT set_config('statement_timeout', '0', true),
		CASE WHEN current_setting('transaction_timeout', true) IS NOT NULL THEN set_config('transaction_timeout', '0', true) END`)
}

// queue adds a statement to the next round trip, and returns the index of its result.
func (c *session) queue(s sqlgen.Statement) int {
	args := make([][]byte, len(s.Args))
	for i, arg := range s.Args {
		args[i] = []byte(arg)
	}
	return c.add(statement{sql: s.SQL, params: args})
}

func (c *session) add(s statement) int {
	c.queued = append(c.queued, s)
	return len(c.queued) - 1
}

func (c *session) queueSQL(sql string, args ...string) int {
	return c.queue(sqlgen.Statement{SQL: sql, Args: args})
}

// flush makes the round trip. With an error it returns the results that came before it.
func (c *session) flush(ctx context.Context) (results []*pgconn.Result, err error) {
	err = c.sendQueued(ctx, func(reader *pgconn.ResultReader) error {
		results = append(results, reader.Read())
		return results[len(results)-1].Err
	})
	return results, err
}

func (c *session) sendQueued(ctx context.Context, read func(*pgconn.ResultReader) error) error {
	queued := c.queued
	c.dropQueued()
	if err := c.await(ctx); err != nil || len(queued) == 0 {
		return err
	}
	return c.sink.watch(queued.make(ctx, c.wire(), read))
}

// launch begins the round trip. The next use of the session waits for it, and gets its error.
func (c *session) launch(ctx context.Context) error {
	if err := c.await(ctx); err != nil || len(c.queued) == 0 {
		return err
	}
	c.underWay = c.queued.launch(c.wire())
	c.dropQueued()
	return nil
}

// await ends the round trip that is under way, if there is one. It must come before any direct use of the wire.
func (c *session) await(ctx context.Context) error {
	f := c.underWay
	if f == nil {
		return nil
	}
	c.underWay = nil
	return c.sink.watch(f.await(ctx))
}

// watch returns err, and drops every pooled connection if the server was read-only. They
// would stay so, by a setting from their start or because they lead to a former primary.
func (s *Sink) watch(err error) error {
	if hasCode(err, readOnlyTransaction) {
		s.pool.Reset()
		s.readers.Reset()
	}
	return err
}

func (c *session) dropQueued() { c.queued = nil }

// run sends what is queued, and then the statements.
func (c *session) run(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		c.queueSQL(sql)
	}
	_, err := c.flush(ctx)
	return err
}

// Exec returns the number of rows changed.
func (c *session) Exec(ctx context.Context, s sqlgen.Statement) (int64, error) {
	at := c.queue(s)
	results, err := c.flush(ctx)
	if err != nil {
		return 0, err
	}
	return results[at].CommandTag.RowsAffected(), nil
}

// Select returns rows as text, with NULL as the empty string.
func (c *session) Select(ctx context.Context, s sqlgen.Statement) ([][]string, error) {
	at := c.queue(s)
	results, err := c.flush(ctx)
	if err != nil {
		return nil, err
	}
	return textRows(results[at]), nil
}

func (c *session) selectSQL(ctx context.Context, sql string, args ...string) ([][]string, error) {
	return c.Select(ctx, sqlgen.Statement{SQL: sql, Args: args})
}

// ensureSchema looks first, because even CREATE SCHEMA IF NOT EXISTS needs the right to create one.
func (c *session) ensureSchema(ctx context.Context, name string) error {
	found, err := c.selectSQL(ctx, "SELECT 1 FROM pg_namespace WHERE nspname = $1", name)
	if err != nil || len(found) > 0 {
		return err
	}
	return c.run(ctx, build.CreateSchema(name))
}

func textRows(result *pgconn.Result) [][]string {
	rows := make([][]string, len(result.Rows))
	for i, row := range result.Rows {
		rows[i] = make([]string, len(row))
		for j, cell := range row {
			rows[i][j] = string(cell)
		}
	}
	return rows
}
