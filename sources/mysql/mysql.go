// Package mysql reads the MySQL or MariaDB server that a connector reads, or a replica of it.
package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/driftgate/driftgate/internal/mysqldsn"
	"github.com/driftgate/driftgate/sources/database"
)

const (
	// mostConnections serve a comparison and a look at the catalog at once.
	mostConnections = 2
	connectTimeout  = 10 * time.Second
	// callTimeout outlasts the server's own limit, and ends a call to a server that has gone silent.
	callTimeout = time.Minute
)

// settings bound a wait for a lock, and make the server give values as its log has them.
var settings = map[string]string{"time_zone": "'+00:00'", "sql_mode": "''", "lock_wait_timeout": "1"}

// Source is a database.Database.
type Source struct {
	db   *sql.DB
	user string
}

var _ database.Database = (*Source)(nil)

// Open takes mysql://USER:PASSWORD@HOST:PORT/DATABASE, or the driver's USER:PASSWORD@tcp(HOST:PORT)/DATABASE. It does not connect yet.
func Open(dsn string) (*Source, error) {
	config, err := mysqldsn.Parse(dsn)
	if err != nil { // Its text may quote the password.
		return nil, errors.New("the source's dsn is no MySQL connection string; write mysql://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	// Prepared statements bring a FLOAT with all its bits, and times stay text, since Go's hold no zero date.
	config.InterpolateParams = false
	config.ParseTime = false
	config.Logger = &driver.NopLogger{}
	if config.Timeout == 0 {
		config.Timeout = connectTimeout
	}
	if config.Params == nil {
		config.Params = map[string]string{}
	}
	maps.Copy(config.Params, settings)
	if err := config.Apply(driver.Charset("utf8mb4", "")); err != nil {
		return nil, err
	}
	connector, err := driver.NewConnector(config)
	if err != nil {
		return nil, fmt.Errorf("the source's dsn: %w", err)
	}
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(mostConnections)
	return &Source{db, config.User}, nil
}

// Close implements database.Database.
func (s *Source) Close() error { return s.db.Close() }

// stream runs a query in a transaction of its own, and shows its rows as they arrive, with nil for NULL. It returns take's error as it is.
func (s *Source) stream(ctx context.Context, query string, args []any, take func(names []string, cells []sql.RawBytes) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return explain(err)
	}
	defer func() { _ = tx.Rollback() }() // It has changed nothing.
	rows, err := tx.QueryContext(ctx, query, args...)
	if err != nil {
		return explain(err)
	}
	defer rows.Close()
	names, _ := rows.Columns() // The rows are open.
	cells, targets := make([]sql.RawBytes, len(names)), make([]any, len(names))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return explain(err)
		}
		if err := take(names, cells); err != nil {
			return err
		}
	}
	return explain(rows.Err())
}

// selectText returns rows by the names of their columns, with NULL as the empty string.
func (s *Source) selectText(ctx context.Context, query string, args ...any) (rows []map[string]string, err error) {
	err = s.stream(ctx, query, args, func(names []string, cells []sql.RawBytes) error {
		row := map[string]string{}
		for i, name := range names {
			row[name] = string(cells[i])
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// The server's errors.
const (
	syntaxError    = 1064
	tableDenied    = 1142
	columnDenied   = 1143
	specificDenied = 1227
)

// passing are too many connections, a shutdown, a missing column or table, a lock's timeout,
// a deadlock, a kill, a table that has changed, and a statement's timeout.
var passing = []uint16{1040, 1053, 1054, 1146, 1205, 1213, 1317, 1412, 3024}

func hasNumber(err error, numbers ...uint16) bool {
	server, ok := errors.AsType[*driver.MySQLError](err)
	return ok && slices.Contains(numbers, server.Number)
}

// explain marks the errors that may pass, and keeps out the messages that may quote a value.
func explain(err error) error {
	server, ok := errors.AsType[*driver.MySQLError](err)
	switch {
	case err == nil:
		return nil
	case !ok || hasNumber(err, passing...):
		return fmt.Errorf("%w: %w", database.ErrUnavailable, err)
	case server.SQLState[0] == '2' && server.SQLState[1] == '2' || string(server.SQLState[:]) == "HY000":
		return fmt.Errorf("the source has refused a statement with error %d", server.Number)
	}
	return fmt.Errorf("the source says: %w", server)
}

// grant words the statement that gives the account a privilege.
func (s *Source) grant(ctx context.Context, privilege string) string {
	user, host := s.user, "%"
	if rows, err := s.selectText(ctx, "SELECT SUBSTRING_INDEX(CURRENT_USER(), '@', -1) AS host"); err == nil {
		host = rows[0]["host"]
	}
	return fmt.Sprintf("GRANT %s TO %s@%s", privilege, quote(user), quote(host))
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
