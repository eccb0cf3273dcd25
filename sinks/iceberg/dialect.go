package iceberg

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/coltype"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// Dialect tells what the sink can hold, with no catalog at hand.
func Dialect() sinks.Dialect { return dialect{} }

type dialect struct{}

// longestName leaves room in a folder's name.
const longestName = 200

// notInName matches what means something else in a path, a URL or the name of a nested field.
var notInName = regexp.MustCompile(`[\x00-\x1f\x7f/\\.?#%+]`)

// metadataColumns are those that engines add to every table.
var metadataColumns = []string{"_file", "_pos", "_deleted", "_spec_id", "_partition", "_row_id", "_last_updated_sequence_number"}

func (dialect) Identifier(name string) string {
	if clean := notInName.ReplaceAllString(sqlgen.CleanText(name), "_"); clean != name || slices.Contains(metadataColumns, strings.ToLower(name)) {
		return sqlgen.WithDigest(clean, name, longestName)
	}
	return sqlgen.FitName(name, longestName)
}

// SameName ignores case, as most engines do.
func (dialect) SameName(a, b string) bool { return strings.EqualFold(a, b) }

func (dialect) Store(t schemas.Type) schemas.Type { return coltype.Store(t) }

func (dialect) Check(c sinks.Column) func(schemas.Value) error { return coltype.Check(c.Type) }

// Statements says in Spark's SQL what the steps do. The sink itself runs none.
func (dialect) Statements(steps []sinks.Step) (statements []string) {
	for _, step := range steps {
		if s := statement(step); s != "" {
			statements = append(statements, s)
		}
	}
	return statements
}

func statement(step sinks.Step) string {
	table, column := quote(step.Table.Schema)+"."+quote(step.Table.Table), quote(step.Column.Name)
	alter := "ALTER TABLE " + table
	switch step.Kind {
	case sinks.CreateTable:
		return fmt.Sprintf("CREATE TABLE %s (%s) USING iceberg", table, joined(step.Columns, definition))
	case sinks.DropTable:
		return "DROP TABLE IF EXISTS " + table + " PURGE"
	case sinks.RenameTable:
		return alter + " RENAME TO " + quote(step.Table.Schema) + "." + quote(step.NewName)
	case sinks.AddColumn:
		return alter + " ADD COLUMN " + definition(step.Column)
	case sinks.DropColumn:
		return alter + " DROP COLUMN " + column
	case sinks.RenameColumn:
		return alter + " RENAME COLUMN " + column + " TO " + quote(step.NewName)
	case sinks.RetypeColumn:
		from, to := coltype.For(step.From), coltype.For(step.Column.Type)
		retype := alter + " ALTER COLUMN " + column + " TYPE " + typeName(step.Column.Type)
		if from.Equals(to) {
			return ""
		} else if coltype.Promotes(from, to) {
			return retype
		}
		return retype + " /* by a rewrite of every row */"
	case sinks.SetKey:
		return alter + " SET IDENTIFIER FIELDS " + joined(step.Key, quote)
	case sinks.FillColumn:
		return "UPDATE " + table + " SET " + assignment(sinks.Assignment{Column: step.Column, Value: step.Value}) + where(sinks.Selection{Source: step.Source})
	case sinks.UpdateRows:
		return "UPDATE " + table + " SET " + joined(step.Set, assignment) + where(step.Rows)
	}
	return "DELETE FROM " + table + where(step.Rows)
}

func joined[T any](items []T, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, ", ")
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

var inLiteral = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

func literal(text string) string { return "'" + inLiteral.Replace(text) + "'" }

var sparkNames = map[string]string{"long": "bigint", "timestamp": "timestamp_ntz", "timestamptz": "timestamp"}

func typeName(t schemas.Type) string {
	name := coltype.For(t).String()
	return cmp.Or(sparkNames[name], name)
}

func definition(c sinks.Column) string { return quote(c.Name) + " " + typeName(c.Type) }

func assignment(a sinks.Assignment) string {
	value := "CAST(" + literal(a.Value) + " AS " + typeName(a.Column.Type) + ")"
	if a.From != "" {
		value = quote(a.From)
	} else if a.Column.Type.Kind == schemas.Bytes {
		value = "X" + literal(strings.TrimPrefix(a.Value, `\x`))
	}
	return quote(a.Column.Name) + " = " + value
}

func where(rows sinks.Selection) string {
	var tests []string
	test := func(wanted bool, text string) {
		if wanted {
			tests = append(tests, text)
		}
	}
	test(rows.Before != nil, fmt.Sprintf("(%s < X'%x') IS NOT FALSE", sinks.PositionColumn, rows.Before))
	test(rows.Source != "", sinks.SourceColumn+" = "+literal(rows.Source))
	test(rows.Unavailable, sinks.UnavailableColumn+" IS NOT NULL")
	test(rows.Live, sinks.DeletedColumn+" IS NOT TRUE")
	if len(tests) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(tests, " AND ")
}
