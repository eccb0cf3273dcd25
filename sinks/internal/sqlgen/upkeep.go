package sqlgen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// FreshnessView is the name of the one view of the bookkeeping, before Dialect.Identifier.
const FreshnessView = "freshness"

// CreateFreshness makes that, from the field "freshness" that each progress begins with.
func (b Builder) CreateFreshness() string {
	field := func(name string) string {
		return b.Extract("t.progress", `^[{]"v":[0-9]+,"freshness":[{][^}]*"`+name+`":"?([^",}]+)`)
	}
	moment := func(name string) string {
		return Cast(field(name), b.Native(schemas.Type{Kind: schemas.TimestampTZ, Scale: 6})) + " AS " + name
	}
	return fmt.Sprintf(`CREATE VIEW %s AS SELECT t.pipeline, t.table_id AS source_table, t.destination_schema, t.destination_table, %s, %s, %s, `+
		`COALESCE(n.letters, 0) AS dead_letters, (%s = 'true' AND n.letters IS NULL) AS whole FROM %s AS t `+
		`LEFT JOIN (SELECT pipeline, table_id, COUNT(*) AS letters FROM %s GROUP BY pipeline, table_id) AS n `+
		`ON n.pipeline = t.pipeline AND n.table_id = t.table_id WHERE t.destination_table IS NOT NULL`,
		b.Meta(FreshnessView), moment("source_time"), moment("committed_at"), moment("verified_at"), field("whole"), b.Meta(TablesTable), b.Meta(NotesTable))
}

// CreateFreshnessOnce is CreateFreshness, for a warehouse that knows IF NOT EXISTS there.
func (b Builder) CreateFreshnessOnce() string {
	return strings.Replace(b.CreateFreshness(), "VIEW", "VIEW IF NOT EXISTS", 1)
}

// Forget removes a table's bookkeeping.
func (b Builder) Forget(id sinks.TableID) []Statement {
	return []Statement{
		b.whereTable(Statement{SQL: "DELETE FROM " + b.Meta(TablesTable)}, id),
		b.whereTable(Statement{SQL: "DELETE FROM " + b.Meta(NotesTable)}, id),
	}
}

// Count selects sinks.Size's Rows.
func (b Builder) Count(table sinks.Name, column string) string {
	if column == "" {
		return b.CountRows(table, 0)
	}
	return "SELECT COUNT(" + b.Quote(column) + ") FROM " + b.Table(table)
}

// SizeIn reads a result with the rows and, if it has a second column, the bytes.
func SizeIn(rows [][]string, err error) (size sinks.Size, _ error) {
	if err != nil {
		return size, err
	}
	_, err = fmt.Sscan(strings.Join(slices.Concat(rows...), " ")+" 0", &size.Rows, &size.Bytes)
	return size, err
}

// IsOld reports whether a name is that of an old copy, or of a column's old values.
func IsOld(name string) bool { return strings.HasPrefix(strings.ToLower(name), asidePrefix) }
