package postgres

import (
	"context"
	"fmt"
	"strconv"

	"github.com/driftgate/driftgate/sinks"
)

// firstPlace is the ctid that comes before every row's.
const firstPlace = "(0,0)"

// CountRows implements sinks.RowCounter. Where row security may hide rows from
// the sink's role, it counts those that it sees, and at least one.
func (s *Sink) CountRows(ctx context.Context, name sinks.Name, most int64) (int64, error) {
	var count int64
	err := s.transact(ctx, func(c *session) error {
		table, err := c.describe(ctx, name)
		if err != nil || table == nil {
			return err
		}
		sql := "SELECT greatest((" + build.CountRows(name, most) + "), row_security_active($1::text)::int)"
		rows, err := c.selectSQL(ctx, sql, build.Table(name))
		if err != nil {
			return err
		}
		count, err = strconv.ParseInt(rows[0][0], 10, 64)
		return err
	})
	if err != nil && !hasCode(err, undefinedTable, undefinedSchema) {
		return 0, fmt.Errorf("count the rows of %s: %w", name, err)
	}
	return count, nil
}

// anyRowSQL finds any row, wherever a table keeps it.
const anyRowSQL = `(SELECT $2::tid FROM %[1]s LIMIT 1)`

// nearRowSQL looks where a row was last seen, then behind that place, and only then
// from the start. A plain scan would cross the same deleted rows for every batch.
const nearRowSQL = `COALESCE(
	(SELECT ctid FROM %[1]s WHERE ctid = $2::tid LIMIT 1),
	(SELECT ctid FROM %[1]s WHERE ctid > $2::tid LIMIT 1),
	(SELECT ctid FROM %[1]s WHERE ctid < $2::tid LIMIT 1))`

// queueRowSearch returns the index of a result that has the place to look at next
// time, or NULL if the table is empty. The layout may be nil.
func (t *tx) queueRowSearch(name sinks.Name, l *layout) int {
	search := anyRowSQL
	place := firstPlace
	if l != nil && l.heap {
		search = nearRowSQL
		place = *l.rowPlace.Load()
	}
	sql := "SELECT CASE WHEN row_security_active($1::text) THEN $2::tid ELSE " + fmt.Sprintf(search, build.Table(name)) + " END"
	t.plan(search == nearRowSQL)
	at := t.queueSQL(sql, build.Table(name), place)
	t.plan(false)
	return at
}
