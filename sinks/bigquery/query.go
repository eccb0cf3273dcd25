package bigquery

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"time"

	bq "cloud.google.com/go/bigquery"
	"cloud.google.com/go/civil"
	"google.golang.org/api/iterator"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// readTime bounds the reading of one result.
const readTime = 5 * time.Minute

func (w *warehouse) Query(ctx context.Context, sql string, write bool) (*sinks.Result, error) {
	s := sqlgen.Statement{SQL: sql}
	if !write {
		if err := w.checkReadOnly(ctx, s); err != nil {
			return nil, err
		}
	}
	job, err := w.runOnce(ctx, s)
	if err != nil {
		return nil, err
	}
	return read(ctx, job)
}

// checkReadOnly asks BigQuery what kind of statement this is, in a dry run, which is free.
func (w *warehouse) checkReadOnly(ctx context.Context, s sqlgen.Statement) error {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	q := w.query(s)
	q.DryRun = true
	job, err := q.Run(ctx)
	if err != nil {
		return err
	}
	if status := job.LastStatus(); status != nil && status.Statistics != nil {
		if details, ok := status.Statistics.Details.(*bq.QueryStatistics); ok && details.StatementType == "SELECT" {
			return nil
		}
	}
	return errors.New("only one SELECT is taken as read-only; add --write to run this")
}

func read(ctx context.Context, job *bq.Job) (result *sinks.Result, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTime)
	defer cancel()
	result = &sinks.Result{}
	result.Columns, err = visitRows(ctx, job, func(row []*string) error {
		result.Rows = append(result.Rows, row)
		return nil
	})
	return result, err
}

func (w *warehouse) Stream(ctx context.Context, s sqlgen.Statement, visit func([]*string) error) error {
	job, err := w.run(ctx, s)
	if err != nil {
		return explain(err)
	}
	_, err = visitRows(ctx, job, visit)
	return err
}

func visitRows(ctx context.Context, job *bq.Job, visit func([]*string) error) (columns []string, err error) {
	rows, err := job.Read(ctx)
	if err != nil {
		return nil, err
	}
	for {
		var values []bq.Value
		if err := rows.Next(&values); errors.Is(err, iterator.Done) {
			break
		} else if err != nil {
			return nil, err
		}
		cells := make([]*string, len(values))
		for i, v := range values {
			if v != nil {
				cells[i] = new(cell(v))
			}
		}
		if err := visit(cells); err != nil {
			return nil, err
		}
	}
	for _, field := range rows.Schema {
		columns = append(columns, field.Name)
	}
	return columns, nil
}

func cell(value bq.Value) string {
	switch v := value.(type) {
	case []byte:
		return `\x` + hex.EncodeToString(v)
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano)
	case civil.DateTime:
		return v.In(time.UTC).Format("2006-01-02T15:04:05.999999")
	case civil.Time:
		return time.Date(0, 1, 1, v.Hour, v.Minute, v.Second, v.Nanosecond, time.UTC).Format("15:04:05.999999")
	case *big.Rat:
		return strings.TrimSuffix(strings.TrimRight(v.FloatString(bigNumeric.Scale), "0"), ".")
	}
	return fmt.Sprint(value)
}
