//go:build cgo

package duckdb

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// The driver holds a whole result, so a scan reads pages of about pageBytes. It begins with a small one, to learn the rows' size.
const (
	pageBytes    = 8 << 20
	firstPage    = 256
	mostPageRows = 500_000
)

var _ sinks.RowScanner = (*Sink)(nil)

// ScanRows implements sinks.RowScanner, in one transaction, which holds up no writer.
func (s *Sink) ScanRows(ctx context.Context, scan sinks.Scan, visit func([]schemas.Value) error) error {
	c, err := s.file.session(ctx)
	if err != nil {
		return err
	}
	defer c.release()
	if err := c.begin(ctx); err != nil {
		return err
	}
	table, err := c.describe(ctx, scan.Table)
	if table == nil || err != nil {
		return err
	}
	if slices.ContainsFunc(scan.Columns, func(column sinks.Column) bool { return !slices.Contains(table.Columns, column) }) {
		return fmt.Errorf("%s: %w", scan.Table, sinks.ErrStale)
	}
	take := sqlgen.Parsing(scan.Columns, visit)
	switch hidesRowID := slices.ContainsFunc(table.Columns, func(c sinks.Column) bool { return build.SameName(c.Name, "rowid") }); {
	case scan.Among != nil:
		load, withdraw := s.file.stages.offer(sqlgen.AmongStage(scan))
		defer withdraw()
		return c.stream(ctx, build.Scan(textDialect{}, scan, sqlgen.Statement{}, build.Among(load)), take)
	case scan.Newest > 0 || hidesRowID:
		return c.stream(ctx, build.Scan(textDialect{}, scan, sqlgen.Statement{}), take)
	}
	return c.scanPages(ctx, scan, take)
}

// scanPages goes by the rows' ids, which hold still within a transaction.
func (c *session) scanPages(ctx context.Context, scan sinks.Scan, take func([][]byte) error) error {
	span := build.Scan(textDialect{}, sinks.Scan{Table: scan.Table, Columns: scan.Columns[:1], From: scan.From, To: scan.To}, sqlgen.Statement{})
	span.SQL = "SELECT CAST(coalesce(min(rowid), 0) AS VARCHAR), CAST(coalesce(max(rowid), -1) AS VARCHAR) FROM (SELECT rowid," + span.SQL[len("SELECT"):] + ")"
	ends, err := c.Select(ctx, span)
	if err != nil {
		return err
	}
	from, _ := strconv.Atoi(ends[0][0]) // The query gives two integers.
	last, _ := strconv.Atoi(ends[0][1])
	for ids := firstPage; from <= last; {
		size := 1
		page := build.Scan(textDialect{}, scan, sqlgen.Statement{}, fmt.Sprintf("rowid >= %d AND rowid < %d", from, from+ids))
		err := c.stream(ctx, page, func(cells [][]byte) error {
			for _, cell := range cells {
				size += len(cell) + len("a cell's own part")
			}
			return take(cells)
		})
		if err != nil {
			return err
		}
		from += ids
		ids = min(int(math.Ceil(float64(ids)*pageBytes/float64(size))), 4*ids, mostPageRows)
	}
	return nil
}

// stream shows the rows of a query whose columns are all text.
func (c *session) stream(ctx context.Context, query sqlgen.Statement, take func([][]byte) error) error {
	rows, err := c.conn.QueryContext(ctx, query.SQL, arguments(query)...)
	if err != nil {
		return c.file.watch(err)
	}
	defer rows.Close()
	names, err := rows.Columns()
	cells, targets := make([][]byte, len(names)), make([]any, len(names))
	for i := range cells {
		targets[i] = &textCell{into: &cells[i], buffer: []byte{}}
	}
	for err == nil && rows.Next() {
		if err = rows.Scan(targets...); err == nil {
			err = take(cells)
		}
	}
	if err != nil {
		return err
	}
	return c.file.watch(rows.Err())
}

// textCell scans text into a buffer of its own. Unlike sql.RawBytes, it tells the empty text from NULL.
type textCell struct {
	into   *[]byte
	buffer []byte
}

func (c *textCell) Scan(value any) error {
	*c.into = nil
	if text, present := value.(string); present {
		c.buffer = append(c.buffer[:0], text...)
		*c.into = c.buffer
	}
	return nil
}
