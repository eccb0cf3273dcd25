package staged

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// draft is a table as it will be after the steps planned so far.
type draft struct {
	Table
	// stored is where its rows are now. It is zero for a new table.
	stored sinks.Name
	// values has, for each column, an expression over the stored rows.
	values []string
	// kept has the conditions that a stored row must meet to be there still.
	kept []string
	// wanted is the clustering to have at the end.
	wanted []string
}

// planner rehearses steps without changing anything.
type planner struct {
	conn
	// drafts has nil for a table that will not exist.
	drafts map[sinks.Name]*draft
	steps  []sinks.Step
}

// plan turns steps into actions that nothing foreseeable can block.
func (c conn) plan(ctx context.Context, steps []sinks.Step) ([]action, error) {
	p := &planner{conn: c, drafts: map[sinks.Name]*draft{}}
	for _, s := range steps {
		d, err := p.draft(ctx, s.Table)
		if err == nil {
			err = p.checkGuards(ctx, s, d)
		}
		if err == nil {
			err = p.add(ctx, s, d)
		}
		if refusal, refused := errors.AsType[*Refusal](err); refused {
			err = sqlgen.Refused(s, refusal.Reason, false)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, s := range steps {
		p.recluster(s.Table)
	}
	return join(p.steps), nil
}

func (p *planner) draft(ctx context.Context, name sinks.Name) (*draft, error) {
	if d, known := p.drafts[name]; known {
		return d, nil
	}
	table, err := p.Describe(ctx, name)
	if table == nil || err != nil {
		return nil, err
	}
	d := &draft{Table: *table, stored: name, wanted: slices.Clone(table.Clustering)}
	for _, c := range table.Columns {
		d.values = append(d.values, p.sql.Quote(c.Name))
	}
	p.drafts[name] = d
	return d, nil
}

func (p *planner) add(ctx context.Context, s sinks.Step, d *draft) error {
	switch {
	case s.Kind == sinks.CreateTable && d != nil:
		return &Refusal{Reason: "the table exists already"}
	case s.Kind == sinks.CreateTable:
		d = &draft{}
		for _, c := range s.Columns {
			p.appendColumn(d, c)
		}
		d.Clustering = p.sql.clustering(s.Columns, s.Key)
		p.drafts[s.Table], d.wanted = d, slices.Clone(d.Clustering)
	case s.Kind == sinks.DropTable && d == nil:
		return nil
	case s.Kind == sinks.DropTable:
		p.drafts[s.Table] = nil
	case d == nil:
		return &Refusal{Reason: "there is no such table, or no privilege on it"}
	case s.Kind == sinks.RenameTable:
		to := sinks.Name{Schema: s.Table.Schema, Table: s.NewName}
		if taken, err := p.draft(ctx, to); err != nil {
			return err
		} else if taken != nil {
			return &Refusal{Reason: to.String() + " exists already"}
		}
		p.recluster(s.Table)
		p.drafts[s.Table], p.drafts[to] = nil, d
	case s.Kind == sinks.SetKey:
		d.wanted = p.sql.clustering(d.Columns, s.Key)
		return p.checkKey(ctx, s, d)
	case s.Kind == sinks.UpdateRows, s.Kind == sinks.RemoveRows:
		return p.addForRows(ctx, s, d)
	default:
		return p.addForColumn(ctx, s, d)
	}
	p.steps = append(p.steps, s)
	return nil
}

func (p *planner) appendColumn(d *draft, c sinks.Column) {
	d.Columns = append(d.Columns, p.sql.column(c.Name, c.Type))
	d.values = append(d.values, sqlgen.Cast("NULL", p.sql.Native(c.Type)))
}

func (p *planner) addForColumn(ctx context.Context, s sinks.Step, d *draft) error {
	at := p.sql.index(d.Columns, s.Column.Name)
	switch {
	case s.Kind == sinks.AddColumn && at >= 0:
		return &Refusal{Reason: "the column exists already"}
	case s.Kind == sinks.AddColumn:
		p.appendColumn(d, s.Column)
	case at < 0:
		return &Refusal{Reason: "there is no such column"}
	case s.Kind == sinks.FillColumn:
		s.Column.Type = d.Columns[at].Type
		value, err := p.sql.fillValue(s)
		if err != nil {
			return err
		}
		d.values[at] = fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", p.sql.FilledRows(s), value, d.values[at])
	case slices.Contains(d.Pinned, d.Columns[at].Name):
		return &Refusal{Reason: "the table is partitioned by it, so the table must be made anew"}
	case s.Kind == sinks.RetypeColumn:
		return p.retype(ctx, s, d, at)
	case s.Kind == sinks.RenameColumn:
		if p.sql.index(d.Columns, s.NewName) >= 0 {
			return &Refusal{Reason: fmt.Sprintf("column %q exists already", s.NewName)}
		}
		if place := p.uncluster(s.Table, d, at); place >= 0 {
			d.wanted[place] = s.NewName
		}
		if place := slices.Index(d.Required, d.Columns[at].Name); place >= 0 {
			d.Required[place] = s.NewName
		}
		d.Columns[at].Name = s.NewName
	case s.Kind == sinks.DropColumn:
		if place := p.uncluster(s.Table, d, at); place >= 0 {
			d.wanted = slices.Delete(d.wanted, place, place+1)
		}
		d.Required = slices.DeleteFunc(d.Required, func(name string) bool { return name == d.Columns[at].Name })
		d.Columns, d.values = slices.Delete(d.Columns, at, at+1), slices.Delete(d.values, at, at+1)
	default:
		return &Refusal{Reason: "this sink knows no such kind of step"}
	}
	p.steps = append(p.steps, s)
	return nil
}

func (p *planner) retype(ctx context.Context, s sinks.Step, d *draft, at int) error {
	from, to := d.Columns[at], p.sql.column(d.Columns[at].Name, s.Column.Type)
	if from.Type == to.Type {
		return nil
	}
	if err := p.checkLoss(ctx, s, d, at); err != nil {
		return err
	}
	p.uncluster(s.Table, d, at)
	d.Columns[at], d.values[at] = to, p.sql.Convert(d.values[at], from.Type, to.Type, to.Native)
	p.steps = append(p.steps, p.sql.retypeSteps(s, from.Type, strings.ToLower(rand.Text()[:8]))...)
	return nil
}

// uncluster frees a column for a change, and returns its place in the wanted clustering, or -1.
func (p *planner) uncluster(name sinks.Name, d *draft, at int) int {
	if slices.Contains(d.Clustering, d.Columns[at].Name) {
		d.Clustering, p.steps = nil, append(p.steps, sinks.Step{Kind: clusterBy, Table: name})
	}
	return slices.Index(d.wanted, d.Columns[at].Name)
}

func (p *planner) recluster(name sinks.Name) {
	if d := p.drafts[name]; d != nil {
		if columns := p.sql.clustering(d.Columns, d.wanted); !slices.Equal(columns, d.Clustering) {
			d.Clustering, p.steps = columns, append(p.steps, sinks.Step{Kind: clusterBy, Table: name, Key: columns})
		}
	}
}

// rows is a relation of the stored rows, with the given columns of the draft as v0, v1 and so on.
func (p *planner) rows(d *draft, columns ...int) string {
	values := make([]string, len(columns))
	for i, at := range columns {
		values[i] = fmt.Sprintf("%s AS v%d", d.values[at], i)
	}
	return fmt.Sprintf("(SELECT %s FROM %s) AS drafted", strings.Join(values, ", "), p.storedRows(d))
}

// storedRows follows FROM in a query of the rows that no step has removed, and that meet the conditions.
func (p *planner) storedRows(d *draft, conditions ...string) string {
	conditions = slices.Concat(d.kept, conditions)
	if len(conditions) == 0 {
		return p.sql.aliased(d.stored)
	}
	return p.sql.aliased(d.stored) + " WHERE " + strings.Join(conditions, " AND ")
}

func (p *planner) checkLoss(ctx context.Context, s sinks.Step, d *draft, at int) error {
	from, to := d.Columns[at], p.sql.column("", s.Column.Type)
	if d.stored == (sinks.Name{}) || to.Type.Holds(from.Type) {
		return nil
	}
	before := "v0"
	after := p.sql.Convert(p.sql.Convert(before, from.Type, to.Type, to.Native), to.Type, from.Type, from.Native)
	switch {
	case from.Type.Kind == schemas.JSON || from.Type.Kind == schemas.Other: // these may lack equality
		before, after = p.sql.asText(before, from.Type), p.sql.asText(after, from.Type)
	case from.Type.Kind == schemas.Text && s.From.Kind == schemas.Decimal:
		before, after = sqlgen.TrimZeros(before), sqlgen.TrimZeros(after)
	}
	found, err := p.Select(ctx, sqlgen.Statement{
		SQL: fmt.Sprintf("SELECT 1 FROM %s WHERE %s IS DISTINCT FROM %s LIMIT 1", p.rows(d, at), before, after),
	})
	refusal, refused := errors.AsType[*Refusal](err)
	if _, bad := errors.AsType[*sinks.DataError](err); bad || refused && !refusal.Denied {
		return sqlgen.Refused(s, "stored values cannot be converted to "+s.Column.Type.String(), true)
	}
	if len(found) > 0 {
		return sqlgen.LossError(s)
	}
	return err
}

func (p *planner) checkKey(ctx context.Context, s sinks.Step, d *draft) error {
	var columns []int
	var names []string
	having := "COUNT(*) > 1"
	for i, name := range s.Key {
		if columns = append(columns, p.sql.index(d.Columns, name)); columns[i] < 0 {
			return &Refusal{Reason: fmt.Sprintf("there is no column %q", name)}
		}
		names = append(names, fmt.Sprint("v", i))
		having += " OR COUNT(" + names[i] + ") = 0"
	}
	if d.stored == (sinks.Name{}) || len(columns) == 0 {
		return nil
	}
	found, err := p.Select(ctx, sqlgen.Statement{
		SQL: fmt.Sprintf("SELECT 1 FROM %s GROUP BY %s HAVING %s LIMIT 1", p.rows(d, columns...), strings.Join(names, ", "), having),
	})
	if len(found) > 0 {
		return sqlgen.KeyError(s)
	}
	return err
}
