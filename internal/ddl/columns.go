package ddl

import (
	"maps"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
)

// ColumnChange is what a statement does to one column. Old is empty for one that
// it adds, and New for one that it drops. Names are in lower case, as MySQL compares them so.
type ColumnChange struct {
	Old, New string
	// Fill is set for an added column, and Redefined for one that may have another default now.
	Fill      Fill
	Redefined bool
}

// Fill is what an added column holds in the rows that were there.
type Fill int

// The fills.
const (
	FilledWithNull Fill = iota + 1
	// FilledWithDefault is a constant, which is still the column's default.
	FilledWithDefault
	FilledOtherwise
)

func columnChanges(spec *ast.AlterTableSpec) (changes []ColumnChange) {
	switch spec.Tp {
	case ast.AlterTableAddColumns:
		for _, c := range spec.NewColumns {
			changes = append(changes, ColumnChange{New: c.Name.Name.L, Fill: fillOf(c)})
		}
	case ast.AlterTableDropColumn:
		changes = append(changes, ColumnChange{Old: spec.OldColumnName.Name.L})
	case ast.AlterTableRenameColumn:
		changes = append(changes, ColumnChange{Old: spec.OldColumnName.Name.L, New: spec.NewColumnName.Name.L})
	case ast.AlterTableChangeColumn:
		changes = append(changes, ColumnChange{Old: spec.OldColumnName.Name.L, New: spec.NewColumns[0].Name.Name.L, Redefined: true})
	case ast.AlterTableModifyColumn, ast.AlterTableAlterColumn:
		name := spec.NewColumns[0].Name.Name.L
		changes = append(changes, ColumnChange{Old: name, New: name, Redefined: true})
	}
	return changes
}

func fillOf(c *ast.ColumnDef) Fill {
	var byDefault ast.ExprNode
	fill := FilledWithNull
	for _, option := range c.Options {
		switch option.Tp {
		case ast.ColumnOptionGenerated, ast.ColumnOptionAutoIncrement:
			return FilledOtherwise
		case ast.ColumnOptionNotNull, ast.ColumnOptionPrimaryKey:
			fill = FilledOtherwise
		case ast.ColumnOptionDefaultValue:
			byDefault = option.Expr
		}
	}
	if signed, ok := byDefault.(*ast.UnaryOperationExpr); ok {
		byDefault = signed.V
	}
	switch constant, ok := byDefault.(ast.ValueExpr); {
	case byDefault == nil, ok && constant.GetValue() == nil:
		return fill
	case ok:
		return FilledWithDefault
	}
	return FilledOtherwise
}

// Lineage is where a table's columns came from, over some statements. The zero Lineage has seen none.
type Lineage struct {
	// origins has, by its present name, each column that a statement has named.
	origins map[string]origin
	// left has the first name of each column that was dropped or renamed.
	left map[string]bool
}

// origin is a column's first name, or else what it was filled with when it was added.
type origin struct {
	name string
	fill Fill
}

// Apply takes in the changes of the next statement.
func (l *Lineage) Apply(changes []ColumnChange) {
	if l.origins == nil {
		l.origins = map[string]origin{}
		l.left = map[string]bool{}
	}
	arrived := map[string]origin{}
	for _, c := range changes {
		from, named := l.origins[c.Old]
		if !named {
			from = origin{name: c.Old, fill: c.Fill}
		}
		if c.Redefined && from.fill == FilledWithDefault {
			from.fill = FilledOtherwise
		}
		if from.name != "" && c.New != c.Old {
			l.left[from.name] = true
		}
		delete(l.origins, c.Old)
		if c.New != "" {
			arrived[c.New] = from
		}
	}
	maps.Copy(l.origins, arrived)
}

// Became returns the present name of a column that was there at first, in lower case, or "" if it was dropped.
// It reports false if no statement has dropped or renamed it.
func (l Lineage) Became(name string) (now string, known bool) {
	name = strings.ToLower(name)
	for now, from := range l.origins {
		if from.name == name {
			return now, l.left[name]
		}
	}
	return "", l.left[name]
}

// Added returns what an added column was filled with, or 0 if no statement has added it.
func (l Lineage) Added(name string) Fill { return l.origins[strings.ToLower(name)].fill }
