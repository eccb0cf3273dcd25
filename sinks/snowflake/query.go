package snowflake

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// Snowflake has no read-only transaction, so a query is judged by its text, strings and comments included.
var (
	reads    = regexp.MustCompile(`(?i)^[\s(]*(SELECT|WITH|SHOW|DESC|DESCRIBE)\b`)
	mayWrite = regexp.MustCompile(`(?i);\s*\S|->>|\bCALL\b|SYSTEM\$|\bNEXTVAL\b`)
)

func (w *warehouse) Query(ctx context.Context, sql string, write bool) (*sinks.Result, error) {
	if !write && (!reads.MatchString(sql) || mayWrite.MatchString(sql)) {
		return nil, errors.New("only one plain SELECT, WITH, SHOW or DESCRIBE is taken as read-only; add --write to run this")
	}
	s, err := connect(ctx, w.db)
	if err != nil {
		return nil, err
	}
	defer s.Release()
	s.spoiled = write // it may change the session's settings
	return s.query(ctx, sqlgen.Statement{SQL: sql})
}

func (s *session) query(ctx context.Context, statement sqlgen.Statement) (result *sinks.Result, err error) {
	result = &sinks.Result{}
	result.Columns, err = s.visit(ctx, statement, func(row []*string) error {
		result.Rows = append(result.Rows, row)
		return nil
	})
	return result, err
}

func (s *session) Stream(ctx context.Context, statement sqlgen.Statement, visit func([]*string) error) error {
	var visitErr error
	_, err := s.visit(ctx, statement, func(row []*string) error { visitErr = visit(row); return visitErr })
	if err != nil && visitErr == nil {
		return s.explain(err)
	}
	return err
}

func (s *session) visit(ctx context.Context, statement sqlgen.Statement, visit func([]*string) error) (columns []string, err error) {
	rows, err := s.conn.QueryContext(ctx, statement.SQL, arguments(statement)...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	values, targets := make([]any, len(types)), make([]any, len(types))
	for i, t := range types {
		columns, targets[i] = append(columns, t.Name()), &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		cells := make([]*string, len(values))
		for i, v := range values {
			if v != nil {
				cells[i] = new(cell(v, types[i].DatabaseTypeName()))
			}
		}
		if err := visit(cells); err != nil {
			return nil, err
		}
	}
	return columns, rows.Err()
}

var layouts = map[string]string{"DATE": time.DateOnly, "TIME": "15:04:05.999999999", "TIMESTAMP_NTZ": "2006-01-02T15:04:05.999999999"}

func cell(value any, typeName string) string {
	switch v := value.(type) {
	case []byte:
		return `\x` + hex.EncodeToString(v)
	case time.Time:
		if layout, ok := layouts[typeName]; ok {
			return v.Format(layout)
		}
		return v.UTC().Format(time.RFC3339Nano)
	}
	return fmt.Sprint(value)
}
