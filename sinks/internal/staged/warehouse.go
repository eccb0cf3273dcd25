// Package staged is the sink for warehouses that bill by work and commit DDL by
// themselves: Snowflake and BigQuery. Rows are staged as text and applied in one
// transaction at commit, and DDL follows a stored intent. A Warehouse and a
// Dialect supply what differs.
package staged

import (
	"context"
	"strconv"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// Warehouse is a service's client.
type Warehouse interface {
	sinks.Querier
	// Connect returns a session, for one goroutine.
	Connect(ctx context.Context) (Session, error)
	Close() error
}

// Session runs statements. Its errors hold no secret and no row value. They are a
// *Refusal, an *Overtime or a *sinks.DataError only if the call is known to have changed nothing.
type Session interface {
	// Describe returns nil if there is no such table. It runs nothing that is billed.
	Describe(ctx context.Context, name sinks.Name) (*Table, error)
	// ListedRows returns the number of rows in a table's metadata, or 0 if that has none. It runs nothing that is billed.
	ListedRows(ctx context.Context, name sinks.Name) (int64, error)
	// Select returns rows as text, with NULL as the empty string.
	Select(ctx context.Context, s sqlgen.Statement) ([][]string, error)
	// Stream shows a query's rows as Query would give them, holding few at a time, and stops at visit's first error.
	Stream(ctx context.Context, s sqlgen.Statement, visit func(row []*string) error) error
	// Define runs one statement of DDL.
	Define(ctx context.Context, sql string) error
	// Stage uploads rows and returns a relation with a text column, named by
	// FieldName, for each field. It lasts until Release.
	Stage(ctx context.Context, stage *sqlgen.Stage) (relation string, err error)
	// Transact runs statements as one transaction, and returns the sum of its
	// Count statements. Of two transactions that update one bookkeeping row, the
	// later must see the earlier's change, or fail.
	Transact(ctx context.Context, statements []Statement) (int, error)
	// Release ends the session's use.
	Release()
}

// FieldName names the nth column of a staged relation.
func FieldName(n int) string { return "f" + strconv.Itoa(n) }

// Statement is part of a transaction.
type Statement struct {
	sqlgen.Statement
	Role Role
}

// Role says what a transaction does with a statement's outcome.
type Role uint8

// The roles.
const (
	// Change is any DML.
	Change Role = iota
	// Fence is DML that must change a row. Otherwise the transaction fails with sinks.ErrFenced.
	Fence
	// Count selects one integer.
	Count
	// Confirm counts 1 once the transaction has taken effect. It is for a warehouse that may
	// answer the COMMIT of a transaction that it has aborted as if it had worked.
	Confirm
)

// Table is a destination, with what only this package needs to know of it.
type Table struct {
	Columns []sinks.Column
	// Required columns take no NULL, and Pinned ones cannot be dropped, renamed or retyped.
	Required, Pinned []string
	// Clustering columns must leave that list before they are dropped, renamed or retyped.
	Clustering []string
	// Collated columns do not sort by their bytes.
	Collated []string
}

// Refusal means that the warehouse will not run a statement until a person acts.
type Refusal struct {
	Reason string
	// Denied is set if a privilege is missing.
	Denied bool
}

func (r *Refusal) Error() string { return r.Reason }

// Overtime means that the warehouse ended a statement at its time limit.
type Overtime struct{ Reason string }

func (o *Overtime) Error() string { return o.Reason }

// Dialect is a warehouse's SQL. Methods without a comment are those of sinks.Dialect and sqlgen.Dialect.
type Dialect interface {
	Identifier(name string) string
	SameName(a, b string) bool
	Store(t schemas.Type) schemas.Type
	Check(c sinks.Column) func(schemas.Value) error
	Quote(name string) string
	Param(n int) string
	Text(s string) string
	Unhex(expr string) string
	Exact(expr string) string
	Extract(expr, pattern string) string
	TypeName(stored schemas.Type) string

	// Parse turns an expression of text, as schemas.Format writes it, into one of a column's Native type.
	Parse(expr string, to sinks.Column) string
	// Format is the reverse of Parse, except that seconds may have trailing zeros, and UTC has no Z.
	Format(expr string, from schemas.Type) string
	// Widens reports whether ALTER COLUMN turns one stored type into another that holds it.
	Widens(from, to schemas.Type) bool
	// Actions joins the items of one ALTER TABLE, such as "ADD COLUMN".
	Actions(verb string, items []string) string
	// RenameTarget quotes what follows RENAME TO.
	RenameTarget(to sinks.Name) string
}

// ClusteringDialect is a Dialect whose tables are clustered by key. Its sessions are ClusteringSessions.
type ClusteringDialect interface {
	// ClusterBy picks, from a key's stored columns, those to cluster by.
	ClusterBy(key []sinks.Column) []string
}

// ClusteringSession is a Session that can change a table's clustering.
type ClusteringSession interface {
	// Cluster replaces the clustering columns, of which there may be none.
	Cluster(ctx context.Context, name sinks.Name, columns []string) error
}

// Texts returns a result's rows as Session.Select does.
func Texts(result *sinks.Result) [][]string {
	rows := make([][]string, len(result.Rows))
	for i, row := range result.Rows {
		rows[i] = make([]string, len(row))
		for c, cell := range row {
			if cell != nil {
				rows[i][c] = *cell
			}
		}
	}
	return rows
}
