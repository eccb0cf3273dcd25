package staged

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/sinks"
)

// GuardedSession is a Session of a warehouse whose policies bind a table's owner too, with no error to show it.
type GuardedSession interface {
	// Guards may be billed, so it is asked only before other work on the table.
	Guards(ctx context.Context, name sinks.Name) (Guards, error)
	// ClusteringKey lists the columns that cannot be renamed or dropped for being in one.
	ClusteringKey(ctx context.Context, name sinks.Name) ([]string, error)
}

// Guards are the policies on a table.
type Guards struct {
	// Masks has them by column.
	Masks map[string]Mask
	// RowPolicy is the name of one, or empty.
	RowPolicy string
}

// Mask is a policy on a column.
type Mask struct {
	Policy string
	// Exempt is set if the operator has said that it shows this role the stored values. No query can tell.
	Exempt bool
}

func (c conn) guards(ctx context.Context, name sinks.Name) (Guards, error) {
	if guarded, ok := c.Session.(GuardedSession); ok {
		return guarded.Guards(ctx, name)
	}
	return Guards{}, nil
}

// checkSight fails unless the role sees every row of a table, and the stored values of each column that reads picks.
func (c conn) checkSight(ctx context.Context, name sinks.Name, reads func(column string) bool) error {
	guards, err := c.guards(ctx, name)
	if err != nil {
		return fmt.Errorf("find the policies on %s: %w", name, err)
	}
	for _, column := range slices.Sorted(maps.Keys(guards.Masks)) {
		if mask := guards.Masks[column]; !mask.Exempt && reads(column) {
			return &Refusal{Reason: fmt.Sprintf("driftgate must read column %q of %s, which has the masking policy %s; "+
				"have that show its role the stored values, and then list it under the sink's exempt_from", column, name, mask.Policy)}
		}
	}
	if guards.RowPolicy == "" {
		return nil
	}
	listed, err := c.ListedRows(ctx, name)
	if err != nil {
		return err
	}
	seen, err := c.visibleRows(ctx, name)
	if err == nil && seen < listed {
		return &Refusal{Reason: fmt.Sprintf("the row access policy %s hides %d rows of %s from driftgate's role, which could then double them or miss their deletes; "+
			"have it show that role every row", guards.RowPolicy, listed-seen, name)}
	}
	return err
}

// readBy picks the stored columns that a write reads: the key, the bookkeeping, and those whose values it keeps.
func readBy(rows *sinks.Rows) func(string) bool {
	return func(name string) bool {
		c := slices.IndexFunc(rows.Columns, func(column sinks.Column) bool { return column.Name == name })
		for i := 0; c >= rows.Keys && i < len(rows.Ops); i++ {
			if rows.Ops[i] == sinks.Upsert && isKept(rows.Row(i)[c]) {
				return true
			}
		}
		return 0 <= c && c < rows.Keys || isBookkeeping(name)
	}
}

func isBookkeeping(column string) bool { return strings.HasPrefix(strings.ToLower(column), "_dg_") }

// checkGuards refuses a step that a policy or a clustering key would spoil.
func (p *planner) checkGuards(ctx context.Context, s sinks.Step, d *draft) error {
	guarded, ok := p.Session.(GuardedSession)
	if !ok || d == nil || d.stored == (sinks.Name{}) {
		return nil
	}
	at := p.sql.index(d.Columns, s.Column.Name)
	swaps := s.Kind == sinks.RetypeColumn && at >= 0 && len(p.sql.retypeSteps(s, d.Columns[at].Type, "")) > 1
	if swaps || s.Kind == sinks.RenameColumn || s.Kind == sinks.DropColumn {
		key, err := guarded.ClusteringKey(ctx, d.stored)
		if err != nil {
			return err
		} else if slices.Contains(key, s.Column.Name) {
			return &Refusal{Reason: fmt.Sprintf("it is in the table's clustering key; run ALTER TABLE %s DROP CLUSTERING KEY, and set that again afterwards", p.sql.Table(d.stored))}
		}
	}
	copies := func(column string) bool {
		return swaps && column == s.Column.Name || slices.ContainsFunc(s.Set, func(a sinks.Assignment) bool { return a.From == column })
	}
	if swaps || s.Kind == sinks.UpdateRows {
		guards, err := guarded.Guards(ctx, d.stored)
		if err != nil {
			return err
		}
		for _, column := range slices.Sorted(maps.Keys(guards.Masks)) {
			if copies(column) {
				return &Refusal{Reason: fmt.Sprintf("the values of %q would move to a column without its masking policy %s; unset that, and set it again afterwards", column, guards.Masks[column].Policy)}
			}
		}
	}
	if !swaps && !(action{s}).isDML() && s.Kind != sinks.SetKey {
		return nil
	}
	return p.checkSight(ctx, d.stored, func(column string) bool { return isBookkeeping(column) || slices.Contains(s.Key, column) })
}
