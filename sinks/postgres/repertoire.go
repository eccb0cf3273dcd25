package postgres

import (
	"context"
	"fmt"
	"sync"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

const fullEncoding = "UTF8"

// repertoire learns from the server which characters the database's encoding holds.
type repertoire struct {
	pool *pgxpool.Pool

	mu    sync.Mutex
	holds map[character]bool
}

// character has the encoding too, since a database can be replaced under a running sink.
type character struct {
	encoding string
	code     rune
}

// lacking returns those characters of text that the encoding does not hold. It asks on
// a connection of its own, because a refusal would abort the caller's transaction.
func (r *repertoire) lacking(ctx context.Context, encoding, text string) (map[rune]bool, error) {
	if encoding == fullEncoding {
		return nil, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var conn *pgconn.PgConn
	lacking := map[rune]bool{}
	for _, code := range text {
		if code < utf8.RuneSelf {
			continue
		}
		c := character{encoding, code}
		if _, known := r.holds[c]; !known {
			if conn == nil {
				var err error
				if conn, err = pgconn.ConnectConfig(ctx, &r.pool.Config().ConnConfig.Config); err != nil {
					return nil, fmt.Errorf("postgres: %w", err)
				}
				defer conn.Close(ctx)
			}
			_, err := conn.ExecParams(ctx, "SELECT $1::text", [][]byte{[]byte(string(code))}, nil, nil, nil).Close()
			if err != nil && !hasCode(err, untranslatable) {
				return nil, fmt.Errorf("postgres: %w", err)
			}
			r.holds[c] = err == nil
		}
		if !r.holds[c] {
			lacking[code] = true
		}
	}
	return lacking, nil
}

// lacking returns those characters of text that the database cannot hold.
func (c *session) lacking(ctx context.Context, text string) (map[rune]bool, error) {
	return c.sink.repertoire.lacking(ctx, c.encoding, text)
}

// canName reports whether the database can have a table of this name.
func (c *session) canName(ctx context.Context, name sinks.Name) (bool, error) {
	lacking, err := c.lacking(ctx, name.String())
	return len(lacking) == 0, err
}

// checkNames blocks a step that has a name which the database cannot hold.
func (c *session) checkNames(ctx context.Context, step sinks.Step) error {
	names := []string{step.Table.Schema, step.Table.Table, step.Column.Name, step.NewName}
	for _, column := range step.Columns {
		names = append(names, column.Name)
	}
	for _, name := range names {
		lacking, err := c.lacking(ctx, name)
		if err != nil {
			return err
		}
		if len(lacking) > 0 {
			return sqlgen.Refused(step, fmt.Sprintf("the database's encoding, %s, cannot hold the name %q", c.encoding, name), false)
		}
	}
	return nil
}
