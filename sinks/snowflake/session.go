package snowflake

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
	"github.com/driftgate/driftgate/sinks/internal/staged"
)

// cleanupTime bounds what is done after the caller's context may have ended.
const cleanupTime = 10 * time.Second

// session is one connection, to which its temporary tables belong.
type session struct {
	conn      *sql.Conn
	temporary []string
	// spoiled is set if the connection may have expired, or have a statement or a transaction open.
	spoiled bool
}

func (s *session) Release() {
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTime)
	defer cancel()
	for _, table := range s.temporary {
		// DDL would commit an open transaction.
		s.spoiled = s.spoiled || s.Define(ctx, "DROP TABLE IF EXISTS "+table) != nil
	}
	if s.spoiled { // ending the session rolls back, and drops its tables
		_ = s.conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	_ = s.conn.Close()
}

func (s *session) Define(ctx context.Context, sql string) error {
	_, err := s.conn.ExecContext(ctx, sql)
	return s.explain(err)
}

func (s *session) Select(ctx context.Context, statement sqlgen.Statement) ([][]string, error) {
	result, err := s.query(ctx, statement)
	if err != nil {
		return nil, s.explain(err)
	}
	return staged.Texts(result), nil
}

func (s *session) Describe(ctx context.Context, name sinks.Name) (*staged.Table, error) {
	result, err := s.query(ctx, sqlgen.Statement{SQL: "DESCRIBE TABLE " + dialect{}.table(name)})
	if hasNumber(err, noSuchObject) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("describe %s: %w", name, s.explain(err))
	}
	table := &staged.Table{}
	for _, row := range staged.Texts(result) {
		column, kind, nullable := row[0], row[2], row[3]
		native, _, _ := strings.Cut(row[1], " COLLATE ")
		if kind != "COLUMN" { // a virtual column, which cannot be written
			continue
		}
		table.Columns = append(table.Columns, sinks.Column{Name: column, Type: typeOf(native), Native: native})
		if nullable == "N" {
			table.Required = append(table.Required, column)
		}
	}
	return table, nil
}

// ListedRows implements staged.Session. SHOW needs no running warehouse.
func (s *session) ListedRows(ctx context.Context, name sinks.Name) (int64, error) {
	show := "SHOW TABLES LIKE " + dialect{}.Text(name.Table) + " IN SCHEMA " + dialect{}.Quote(name.Schema)
	result, err := s.query(ctx, sqlgen.Statement{SQL: show})
	if err != nil {
		return 0, s.explain(err)
	}
	table := slices.Index(result.Columns, "name")
	rows := slices.Index(result.Columns, "rows")
	if table < 0 || rows < 0 {
		return 0, nil
	}
	for _, row := range staged.Texts(result) {
		if row[table] == name.Table && row[rows] != "" { // LIKE ignores case, and has wildcards.
			return strconv.ParseInt(row[rows], 10, 64)
		}
	}
	return 0, nil
}

// Transact relies on Snowflake's locks: an UPDATE waits for any other transaction
// that has updated the table, and then sees what that one committed.
func (s *session) Transact(ctx context.Context, statements []staged.Statement) (int, error) {
	if len(statements) == 1 { // it commits by itself, and so holds no lock between calls
		return s.run(ctx, statements[0])
	}
	total, err := 0, s.Define(ctx, "BEGIN")
	for i := 0; i < len(statements) && err == nil; i++ {
		var count int
		count, err = s.run(ctx, statements[i])
		total += count
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTime)
		defer cancel()
		if s.Define(ctx, "ROLLBACK") != nil {
			s.spoiled = true
		}
		return 0, err
	}
	if _, err := s.conn.ExecContext(ctx, "COMMIT"); err != nil {
		s.spoiled = true
		return 0, fmt.Errorf("commit, with an unknown outcome: %w", err)
	}
	return total, nil
}

func (s *session) run(ctx context.Context, statement staged.Statement) (int, error) {
	if statement.Role == staged.Count {
		rows, err := s.Select(ctx, statement.Statement)
		if err != nil {
			return 0, err
		}
		return strconv.Atoi(strings.Join(slices.Concat(rows...), " "))
	}
	result, err := s.conn.ExecContext(ctx, statement.SQL, arguments(statement.Statement)...)
	if err != nil || statement.Role != staged.Fence {
		return 0, s.explain(err)
	}
	changed, err := result.RowsAffected()
	if err == nil && changed == 0 {
		err = sinks.ErrFenced
	}
	return 0, err
}

func arguments(s sqlgen.Statement) []any {
	args := make([]any, len(s.Args))
	for i, arg := range s.Args {
		args[i] = arg
	}
	return args
}
