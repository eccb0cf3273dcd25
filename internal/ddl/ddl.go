// Package ddl reads what a MySQL statement does to tables, with TiDB's parser.
package ddl

import (
	"cmp"
	"slices"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // gives the parser its literals, with no need of TiDB itself
)

// Kind is what happens to a table.
type Kind int

// The kinds.
const (
	// Created may be a CREATE TABLE IF NOT EXISTS, which does nothing.
	Created Kind = iota + 1
	Dropped
	// DatabaseDropped has the database's name for its Table.
	DatabaseDropped
	Renamed
	Truncated
	// LostPartition removes rows, and Exchanged both removes and adds them. Neither writes a row to the binlog.
	LostPartition
	Exchanged
	// Altered has Columns, or Cascades, or neither.
	Altered
)

// Change is what a statement does to one table.
type Change struct {
	Kind Kind
	// Table is database.table, and To is its new name.
	Table, To string
	// Columns change all at once.
	Columns []ColumnChange
	// Cascades is set if the table gets a foreign key that changes its rows, which the binlog does not show.
	Cascades bool
	// DropsForeignKey is set if it loses one, of any kind.
	DropsForeignKey bool
}

// Parse lists the changes of a statement that ran in a database, in their order.
func Parse(database, sql string) ([]Change, error) {
	statements, _, err := parser.New().ParseSQL(sql)
	if err != nil {
		return nil, err
	}
	r := reader{database: database}
	for _, statement := range statements {
		r.read(statement)
	}
	return r.changes, nil
}

// Unread stands for a statement about some tables that Parse cannot read, and that may have done anything to their rows.
func Unread(tables []string) (changes []Change) {
	for _, table := range tables {
		changes = append(changes, Change{Kind: Exchanged, Table: table})
	}
	return changes
}

type reader struct {
	database string
	changes  []Change
}

func (r *reader) name(t *ast.TableName) string {
	return cmp.Or(t.Schema.O, r.database) + "." + t.Name.O
}

func (r *reader) add(kind Kind, t *ast.TableName) {
	r.changes = append(r.changes, Change{Kind: kind, Table: r.name(t)})
}

func (r *reader) rename(from, to *ast.TableName) {
	r.changes = append(r.changes, Change{Kind: Renamed, Table: r.name(from), To: r.name(to)})
}

func (r *reader) read(statement ast.StmtNode) {
	switch s := statement.(type) {
	case *ast.CreateTableStmt:
		if s.TemporaryKeyword == ast.TemporaryNone {
			r.changes = append(r.changes, Change{Kind: Created, Table: r.name(s.Table), Cascades: slices.ContainsFunc(s.Constraints, cascades)})
		}
	case *ast.DropTableStmt:
		for _, t := range s.Tables {
			if !s.IsView && s.TemporaryKeyword == ast.TemporaryNone {
				r.add(Dropped, t)
			}
		}
	case *ast.DropDatabaseStmt:
		r.changes = append(r.changes, Change{Kind: DatabaseDropped, Table: s.Name.O})
	case *ast.RenameTableStmt:
		for _, pair := range s.TableToTables {
			r.rename(pair.OldTable, pair.NewTable)
		}
	case *ast.TruncateTableStmt:
		r.add(Truncated, s.Table)
	case *ast.AlterTableStmt:
		r.readAlter(s)
	}
}

func (r *reader) readAlter(s *ast.AlterTableStmt) {
	altered := Change{Kind: Altered, Table: r.name(s.Table)}
	for _, spec := range s.Specs {
		altered.Columns = append(altered.Columns, columnChanges(spec)...)
		altered.Cascades = altered.Cascades || cascades(spec.Constraint) || slices.ContainsFunc(spec.NewConstraints, cascades)
		altered.DropsForeignKey = altered.DropsForeignKey || spec.Tp == ast.AlterTableDropForeignKey
	}
	r.changes = append(r.changes, altered)
	for _, spec := range s.Specs {
		switch spec.Tp {
		case ast.AlterTableRenameTable:
			r.rename(s.Table, spec.NewTable)
		case ast.AlterTableDropPartition, ast.AlterTableTruncatePartition:
			r.add(LostPartition, s.Table)
		case ast.AlterTableExchangePartition:
			r.add(Exchanged, s.Table)
			r.add(Exchanged, spec.NewTable)
		case ast.AlterTableImportTablespace, ast.AlterTableImportPartitionTablespace:
			r.add(Exchanged, s.Table)
		}
	}
}

func cascades(c *ast.Constraint) bool {
	if c == nil || c.Refer == nil {
		return false
	}
	changesRows := func(option ast.ReferOptionType) bool {
		return option == ast.ReferOptionCascade || option == ast.ReferOptionSetNull
	}
	return c.Refer.OnDelete != nil && changesRows(c.Refer.OnDelete.ReferOpt) || c.Refer.OnUpdate != nil && changesRows(c.Refer.OnUpdate.ReferOpt)
}
