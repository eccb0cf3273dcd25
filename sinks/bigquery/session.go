package bigquery

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	bq "cloud.google.com/go/bigquery"

	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
	"github.com/driftgate/driftgate/sinks/internal/staged"
)

// fenceMessage is what a script fails with when its lease has ended.
const fenceMessage = "driftgate_lease_has_ended"

// session holds only its staging tables: BigQuery needs no connection.
type session struct {
	*warehouse
	staging []*bq.Table
}

func (s *session) Release() {
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTime)
	defer cancel()
	for _, table := range s.staging {
		_ = table.Delete(ctx) // else it expires
	}
}

func (w *warehouse) Define(ctx context.Context, sql string) error {
	_, err := w.run(ctx, sqlgen.Statement{SQL: sql})
	return explain(err)
}

func (w *warehouse) Select(ctx context.Context, s sqlgen.Statement) ([][]string, error) {
	job, err := w.run(ctx, s)
	if err != nil {
		return nil, explain(err)
	}
	result, err := read(ctx, job)
	if err != nil {
		return nil, fmt.Errorf("read the result of job %s: %s", job.ID(), err.Error())
	}
	return staged.Texts(result), nil
}

// Transact relies on BigQuery's rule that, of two transactions that update one
// table at the same time, only one commits. The other is run again, on a new snapshot.
func (w *warehouse) Transact(ctx context.Context, statements []staged.Statement) (int, error) {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	s, counts := script(statements)
	if !counts {
		_, err := w.run(ctx, s)
		return 0, explain(err)
	}
	rows, err := w.Select(ctx, s)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.Join(slices.Concat(rows...), " "))
}

var parameter = regexp.MustCompile(`@p\d+`)

// script joins statements into one job, which rolls back if it ends before its COMMIT. The fences go
// first, so that a conflict or a lost lease ends it before a MERGE is billed.
func script(statements []staged.Statement) (all sqlgen.Statement, counts bool) {
	lines := []string{"BEGIN TRANSACTION"}
	only := func(roles ...staged.Role) []staged.Statement {
		return slices.DeleteFunc(slices.Clone(statements), func(s staged.Statement) bool { return !slices.Contains(roles, s.Role) })
	}
	for _, s := range slices.Concat(only(staged.Fence), only(staged.Change, staged.Count)) {
		sql := parameter.ReplaceAllStringFunc(s.SQL, func(mark string) string {
			n, _ := strconv.Atoi(mark[len("@p"):])
			return dialect{}.Param(len(all.Args) + n)
		})
		switch all.Args = append(all.Args, s.Args...); s.Role {
		case staged.Change:
			lines = append(lines, sql)
		case staged.Fence:
			lines = append(lines, sql, "ASSERT @@row_count > 0 AS '"+fenceMessage+"'")
		case staged.Count:
			lines, counts = append(lines, "SET _dg_count = _dg_count + ("+sql+")"), true
		}
	}
	if lines = append(lines, "COMMIT TRANSACTION"); counts {
		// A script that failed may be run again, so a failure after its COMMIT must not look like any other.
		last := "BEGIN SELECT _dg_count; EXCEPTION WHEN ERROR THEN RAISE USING MESSAGE = 'committed, but the count was lost'; END"
		lines = slices.Concat([]string{"DECLARE _dg_count INT64 DEFAULT 0"}, lines, []string{last})
	}
	all.SQL = strings.Join(lines, ";\n") + ";"
	return all, counts
}

func (w *warehouse) query(s sqlgen.Statement) *bq.Query {
	q := w.client.Query(s.SQL)
	q.Labels, q.DisableQueryCache, q.MaxBytesBilled = jobLabels, true, w.mostBilled
	for i, arg := range s.Args {
		q.Parameters = append(q.Parameters, bq.QueryParameter{Name: "p" + strconv.Itoa(i+1), Value: arg})
	}
	return q
}

// run repeats a statement that is turned away.
func (w *warehouse) run(ctx context.Context, s sqlgen.Statement) (job *bq.Job, err error) {
	err = repeat(ctx, func() (err error) {
		job, err = w.runOnce(ctx, s)
		return err
	})
	return job, err
}

func (w *warehouse) runOnce(ctx context.Context, s sqlgen.Statement) (*bq.Job, error) {
	return w.runJob(ctx, callTime, func(ctx context.Context, id string) (*bq.Job, error) {
		q := w.query(s)
		q.JobID = id
		return q.Run(ctx)
	})
}
