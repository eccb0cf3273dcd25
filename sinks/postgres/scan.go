package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// One statement reads a page of rows, so that an ALTER soon gets its lock, or looks up as many keys as plan quickly.
const (
	pageRows   = 50_000
	lookupKeys = 500
)

var _ sinks.RowScanner = (*Sink)(nil)

// ScanRows implements sinks.RowScanner.
func (s *Sink) ScanRows(ctx context.Context, scan sinks.Scan, visit func([]schemas.Value) error) error {
	c, err := s.readingSession(ctx)
	if err != nil {
		return err
	}
	defer c.release()
	switch take := sqlgen.Parsing(scan.Columns, visit); {
	case scan.Among != nil:
		err = c.lookUp(ctx, scan, take)
	case scan.Newest > 0:
		err = c.stream(ctx, build.Scan(textDialect{}, scan, sqlgen.Statement{}), take)
	default:
		err = c.scanPages(ctx, scan, take)
	}
	if err == nil {
		return nil
	}
	return readError(err, scan.Table)
}

func (c *session) lookUp(ctx context.Context, scan sinks.Scan, take func([][]byte) error) error {
	for keys := range slices.Chunk(scan.Among, lookupKeys) {
		var s sqlgen.Statement
		rows := make([]string, len(keys))
		for i, key := range keys {
			rows[i] = bindRow(&s, len(key), func(at int) string {
				arg, _ := textDialect{}.Argument("", scan.Columns[at], key[at])
				return arg
			})
		}
		among := "(" + scannedList(scan.Columns[:len(keys[0])]) + ") IN (" + strings.Join(rows, ", ") + ")"
		if err := c.stream(ctx, build.Scan(textDialect{}, scan, s, among), take); err != nil {
			return err
		}
	}
	return nil
}

// scanPages follows the key's index. A table that has none is read by one statement.
func (c *session) scanPages(ctx context.Context, scan sinks.Scan, take func([][]byte) error) error {
	places, err := c.indexOrder(ctx, scan)
	if err != nil {
		return err
	} else if places == nil {
		return c.stream(ctx, build.Scan(textDialect{}, scan, sqlgen.Statement{}), take)
	}
	var key []sinks.Column
	for _, at := range places {
		key = append(key, scan.Columns[at])
	}
	var s sqlgen.Statement
	var after []string
	for rows := pageRows; rows == pageRows; {
		page := build.Scan(textDialect{}, scan, s, after...)
		page.SQL += fmt.Sprintf(" ORDER BY %s LIMIT %d", scannedList(key), pageRows)
		rows = 0
		err := c.stream(ctx, page, func(cells [][]byte) error {
			if rows++; rows == pageRows {
				s = sqlgen.Statement{}
				after = []string{"(" + scannedList(key) + ") > " + bindRow(&s, len(key), func(i int) string { return string(cells[places[i]]) })}
			}
			return take(cells)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// indexOrder gives the places of a scan's key columns in the order of their unique index, or nil if there is none.
func (c *session) indexOrder(ctx context.Context, scan sinks.Scan) (places []int, err error) {
	l, err := c.layout(ctx, scan.Table)
	if l == nil {
		return nil, err
	}
	var key []string
	for _, column := range scan.Columns[:scan.Keys] {
		key = append(key, column.Name)
	}
	if at := slices.IndexFunc(l.indexes, func(x index) bool { return x.unique && sameSet(x.columns, key) }); at >= 0 {
		for _, name := range l.indexes[at].columns {
			places = append(places, slices.Index(key, name))
		}
	}
	return places, nil
}

func scannedList(columns []sinks.Column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = build.Scanned(c.Name)
	}
	return strings.Join(names, ", ")
}

// bindRow adds arguments to a statement, and returns their marks as a row.
func bindRow(s *sqlgen.Statement, width int, arg func(int) string) string {
	marks := make([]string, width)
	for i := range marks {
		s.Args = append(s.Args, arg(i))
		marks[i] = build.Param(len(s.Args))
	}
	return "(" + strings.Join(marks, ", ") + ")"
}

// stream shows the rows of a query as they arrive.
func (c *session) stream(ctx context.Context, query sqlgen.Statement, take func([][]byte) error) error {
	c.queueSQL(readSettings) // One round trip is one transaction, so these last just as long.
	at := c.queue(query)
	next := 0
	return c.sendQueued(ctx, func(rows *pgconn.ResultReader) (err error) {
		for next == at && err == nil && rows.NextRow() {
			err = take(rows.Values())
		}
		next++
		_, failure := rows.Close()
		return errors.Join(failure, err)
	})
}
