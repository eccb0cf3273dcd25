package snowflake

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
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

// longestIdle is under the 5 minutes after which Snowflake aborts a transaction that blocks another. The statements after that would each commit alone.
const longestIdle = 4 * time.Minute

var errAborted = errors.New("it has aborted the transaction, or another member has claimed the table")

// session is one connection, to which its temporary tables belong.
type session struct {
	conn      *sql.Conn
	books     string
	temporary []string
	// spoiled is set if the connection may have expired, or have a statement or a transaction open.
	spoiled bool
}

func (s *session) Release() {
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTime)
	defer cancel()
	for _, table := range s.temporary {
		// DDL would commit an open transaction.
		s.spoiled = s.spoiled || s.exec(ctx, "DROP TABLE IF EXISTS "+table) != nil
	}
	if s.spoiled { // ending the session rolls back, and drops its tables
		_ = s.conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	_ = s.conn.Close()
}

func (s *session) exec(ctx context.Context, sql string) error {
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

// Transact relies on Snowflake's locks: an UPDATE waits for any other transaction
// that has updated the table, and then sees what that one committed.
func (s *session) Transact(ctx context.Context, statements []staged.Statement) (int, error) {
	var confirm *staged.Statement
	if last := len(statements) - 1; statements[last].Role == staged.Confirm {
		confirm, statements = &statements[last], statements[:last]
	}
	if len(statements) == 1 { // it commits by itself, and so holds no lock between calls
		return s.run(ctx, statements[0])
	}
	total, err := 0, s.exec(ctx, "BEGIN")
	// Round drops the monotonic clock, which stands still while the machine is suspended.
	for i, answered := 0, time.Now().Round(0); i < len(statements) && err == nil; i, answered = i+1, time.Now().Round(0) {
		var count int
		if time.Since(answered) > longestIdle {
			err = errors.New("the transaction has stood idle for so long that Snowflake may have aborted it")
			break
		}
		count, err = s.run(ctx, statements[i])
		total += count
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTime)
		defer cancel()
		if s.exec(ctx, "ROLLBACK") != nil {
			s.spoiled = true
		}
		return 0, err
	}
	if _, err := s.conn.ExecContext(ctx, "COMMIT"); err != nil {
		s.spoiled = true
		return 0, fmt.Errorf("commit, with an unknown outcome: %w", err)
	}
	if confirm != nil {
		// Not wrapped: whatever the cause, the outcome is unknown.
		if found, err := s.run(ctx, *confirm); found != 1 {
			return 0, fmt.Errorf("a COMMIT was answered, and Snowflake does not show its work: %s", cmp.Or(err, errAborted).Error())
		}
	}
	return total, nil
}

func (s *session) run(ctx context.Context, statement staged.Statement) (int, error) {
	if statement.Role == staged.Count || statement.Role == staged.Confirm {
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
