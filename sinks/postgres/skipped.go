package postgres

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// A trigger, a rule or a policy can keep a row from being written and raise no
// error. The server then reports fewer rows than were sent. It also does so for
// a row that needed no change, or that went to a child table, so a short count
// is only a reason to look at what is stored.

// skippersSQL names what may skip rows of a table. Type 3 is a trigger that runs before each row.
const skippersSQL = familySQL + `
	SELECT format('trigger %I', tgname) FROM family JOIN pg_trigger ON tgrelid = member WHERE tgtype & 3 = 3 AND tgenabled <> 'D'
	UNION SELECT format('rule %I', rulename) FROM pg_rewrite WHERE ev_class = to_regclass($1) AND is_instead AND ev_enabled <> 'D'
	UNION SELECT 'row security' WHERE row_security_active($1::text)
	ORDER BY 1`

// insertedSQL rises with each row that this connection adds to a table or to its children.
const insertedSQL = familySQL + `SELECT sum(pg_stat_get_xact_tuples_inserted(member)) FROM family`

// noResult stands for the index of a statement that was not queued.
const noResult = -1

// numberAt returns the one number that a statement selected, or 0 for noResult.
func numberAt(results []*pgconn.Result, at int) (int64, error) {
	if at == noResult {
		return 0, nil
	}
	return strconv.ParseInt(string(results[at].Rows[0][0]), 10, 64)
}

// number sends what is queued, and returns numberAt.
func (c *session) number(ctx context.Context, at int) (int64, error) {
	results, err := c.flush(ctx)
	if err != nil {
		return 0, err
	}
	return numberAt(results, at)
}

// confirmMerged fails unless the table shows these rows as written.
func (w writer) confirmMerged(ctx context.Context, live []int32) error {
	return w.confirm(ctx, build.CountUnmerged, sqlgen.NewStage(w.rows, live))
}

// confirmDeleted fails if the table still has one of these rows' keys.
func (w writer) confirmDeleted(ctx context.Context, deleted []int32) error {
	return w.confirm(ctx, build.CountStored, sqlgen.KeyStage(w.rows, deleted))
}

func (w writer) confirm(ctx context.Context, countSkipped func(sqlgen.Load) string, stage *sqlgen.Stage) error {
	if !w.held.maySkip || len(stage.Picked) == 0 {
		return nil
	}
	w.tx.plan(w.layout.canSeek(w.key))
	return w.tx.confirmNoneSkipped(ctx, w.rows.Table.Name, w.queue(countSkipped, stage))
}

// confirmNoneSkipped takes the index of a queued statement that counts skipped rows.
func (t *tx) confirmNoneSkipped(ctx context.Context, table sinks.Name, at int) error {
	skipped, err := t.number(ctx, at)
	if err != nil || skipped == 0 {
		return err
	}
	return t.skippedError(ctx, table)
}

// inserted returns insertedSQL's number for a table with children that may skip rows, and else 0.
func (w writer) inserted(ctx context.Context) (int64, error) {
	if !w.held.hasChildren || !w.held.maySkip {
		return 0, nil
	}
	return w.tx.number(ctx, w.tx.queueSQL(insertedSQL, build.Table(w.rows.Table.Name)))
}

func (t *tx) skippedError(ctx context.Context, table sinks.Name) error {
	found, err := t.selectSQL(ctx, skippersSQL, build.Table(table))
	if err != nil {
		return err
	}
	var causes []string
	for _, row := range found {
		causes = append(causes, row[0])
	}
	if len(causes) == 0 {
		causes = []string{"a trigger"}
	}
	return &sinks.DataError{Reason: fmt.Sprintf("%s of %s skipped a row", strings.Join(causes, " or "), table)}
}
