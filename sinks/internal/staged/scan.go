package staged

import (
	"context"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

var _ sinks.RowScanner = (*Sink)(nil)

// ScanRows implements sinks.RowScanner, with one query.
func (s *Sink) ScanRows(ctx context.Context, scan sinks.Scan, visit func([]schemas.Value) error) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer c.Release()
	table, err := c.Describe(ctx, scan.Table)
	if table == nil || err != nil {
		return err
	}
	if slices.ContainsFunc(scan.Columns, func(column sinks.Column) bool { return !slices.Contains(table.Columns, column) }) {
		return fmt.Errorf("%s: %w", scan.Table, sinks.ErrStale)
	}
	if err := c.checkSight(ctx, scan.Table, func(name string) bool { return c.sql.index(scan.Columns, name) >= 0 }); err != nil {
		return err
	}
	var among []string
	if scan.Among != nil {
		stage := sqlgen.AmongStage(scan)
		relation, err := c.Stage(ctx, stage)
		if err != nil {
			return fmt.Errorf("stage keys of %s: %w", scan.Table, err)
		}
		among = append(among, c.sql.Among(sqlgen.Load{Stage: stage, From: c.sql.typed(stage, relation) + ")"}))
	}
	take := sqlgen.Parsing(scan.Columns, visit)
	return c.Stream(ctx, c.sql.Scan(printer{c.sql}, scan, sqlgen.Statement{}, among...), func(row []*string) error { return take(sqlgen.Cells(row)) })
}

// printer is a sqlgen.TextDialect.
type printer struct{ generator }

// Printed leaves a float to the client, since Snowflake's own text of one lacks digits.
func (p printer) Printed(column string, stored schemas.Type) string {
	if stored.Kind == schemas.Float {
		return column
	}
	return p.asText(column, stored)
}

func (p printer) Argument(param string, c sinks.Column, v schemas.Value) (arg, expr string) {
	return schemas.Format(c.Type, v), p.dialect.Parse(param, c)
}
