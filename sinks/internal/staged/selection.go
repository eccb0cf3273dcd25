package staged

import (
	"context"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

var _ sinks.RowSelector = (*Sink)(nil)

// HasRows implements sinks.RowSelector, with one query. It goes by the rows that the sink's role can see.
func (s *Sink) HasRows(ctx context.Context, name sinks.Name, rows sinks.Selection) (bool, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return false, err
	}
	defer c.Release()
	table, err := c.Describe(ctx, name)
	if table == nil || err != nil {
		return false, err
	}
	if !c.sql.CanSelect(rows, table.Columns) {
		return false, fmt.Errorf("%s: %w", name, sinks.ErrStale)
	}
	found, err := c.Select(ctx, c.sql.FindRow(name, rows))
	if err != nil {
		return false, fmt.Errorf("read %s: %w", name, err)
	}
	return len(found) > 0, nil
}

// rowStatement returns the SQL of an UpdateRows or RemoveRows step, whose Columns the plan has set.
func (g generator) rowStatement(s sinks.Step) (string, error) {
	if s.Kind == sinks.RemoveRows {
		return g.Remove(s), nil
	}
	changes, err := g.Changes(s, s.Columns, g.fillValue)
	return g.Update(g.aliased(s.Table), s, changes), err
}

// addForRows rehearses an UpdateRows or RemoveRows step.
func (p *planner) addForRows(ctx context.Context, s sinks.Step, d *draft) error {
	if !p.sql.CanSelect(s.Rows, d.Columns) {
		return &Refusal{Reason: "the table lacks a column that selects the rows"}
	}
	selected := p.sql.Condition(s.Rows, func(name string) string { return p.value(d, p.sql.Identifier(name)) }, p.sql.Text)
	if s.Kind == sinks.RemoveRows {
		d.kept = append(d.kept, "NOT COALESCE("+selected+", FALSE)")
		p.steps = append(p.steps, s)
		return nil
	}
	changes, err := p.sql.Changes(s, d.Columns, p.sql.fillValue)
	if len(changes) == 0 {
		return err
	}
	values := slices.Clone(d.values)
	s.Columns = nil // The intent keeps the types, so that any owner writes the same statement.
	for _, c := range changes {
		s.Columns = append(s.Columns, c.Column)
		if c.From.Name != "" {
			s.Columns = append(s.Columns, c.From)
			if err := p.checkRequired(ctx, s, d, c, selected); err != nil {
				return err
			}
			c.Value = p.sql.Assignable(p.value(d, c.From.Name), c.From, c.Column)
		}
		at := p.sql.index(d.Columns, c.Column.Name)
		values[at] = fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", selected, c.Value, d.values[at])
	}
	d.values = values
	p.steps = append(p.steps, s)
	return nil
}

// value is a column of the draft, as an expression over the stored rows.
func (p *planner) value(d *draft, column string) string {
	return d.values[p.sql.index(d.Columns, column)]
}

// checkRequired finds a NULL that the table would refuse once earlier statements can no longer be undone.
func (p *planner) checkRequired(ctx context.Context, s sinks.Step, d *draft, c sqlgen.Change, selected string) error {
	if !slices.Contains(d.Required, c.Column.Name) {
		return nil
	}
	found, err := p.Select(ctx, sqlgen.Statement{
		SQL: "SELECT 1 FROM " + p.storedRows(d, selected, p.value(d, c.From.Name)+" IS NULL") + " LIMIT 1",
	})
	if len(found) > 0 {
		s.Column = c.Column
		return sqlgen.Refused(s, "the column takes no NULL", false)
	}
	return err
}
