package sqlgen

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// CreateSchema makes a schema unless it exists.
func (b Builder) CreateSchema(name string) string {
	return "CREATE SCHEMA IF NOT EXISTS " + b.Schema(name)
}

// CreateTable makes a table, with a primary key if key is not empty.
func (b Builder) CreateTable(name sinks.Name, columns []sinks.Column, key []string) string {
	return "CREATE TABLE " + b.Table(name) + " " + b.definition(columns, key)
}

func (b Builder) definition(columns []sinks.Column, key []string) string {
	var parts []string
	for _, c := range columns {
		parts = append(parts, b.Quote(c.Name)+" "+b.Native(c.Type))
	}
	if len(key) > 0 {
		parts = append(parts, "PRIMARY KEY ("+b.List(key)+")")
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// AlterTable starts a statement that changes the step's table.
func (b Builder) AlterTable(s sinks.Step) string { return "ALTER TABLE " + b.Table(s.Table) + " " }

// AlterColumn starts a statement that changes the step's column.
func (b Builder) AlterColumn(s sinks.Step) string {
	return b.AlterTable(s) + "ALTER COLUMN " + b.Quote(s.Column.Name) + " "
}

// Plain returns the statement for a step that all warehouses write alike: any
// but CreateTable, FillColumn, RetypeColumn and SetKey.
func (b Builder) Plain(s sinks.Step) (string, error) {
	column := b.Quote(s.Column.Name)
	switch s.Kind {
	case sinks.DropTable:
		return "DROP TABLE IF EXISTS " + b.Table(s.Table), nil
	case sinks.RenameTable:
		return b.AlterTable(s) + "RENAME TO " + b.Quote(s.NewName), nil
	case sinks.AddColumn:
		return b.AlterTable(s) + "ADD COLUMN " + column + " " + b.Native(s.Column.Type), nil
	case sinks.DropColumn:
		return b.AlterTable(s) + "DROP COLUMN " + column, nil
	case sinks.RenameColumn:
		return b.AlterTable(s) + "RENAME COLUMN " + column + " TO " + b.Quote(s.NewName), nil
	}
	return "", &sinks.BlockedError{Reason: fmt.Sprintf("%q is not a kind of step that this sink knows", s.Kind)}
}

// Fill is the UPDATE for a FillColumn step, whose value the expression gives.
func (b Builder) Fill(s sinks.Step, value string) string {
	return fmt.Sprintf("UPDATE %s SET %s = %s WHERE %s", b.Table(s.Table), b.Quote(s.Column.Name), value, b.FilledRows(s))
}

// FilledRows is the condition for the rows that a FillColumn step sets.
func (b Builder) FilledRows(s sinks.Step) string {
	if s.Source == "" {
		return "TRUE"
	}
	return b.own(sinks.SourceColumn) + " = " + b.Text(s.Source)
}

// Rewrite gives the step's column its type, and the expression as its values.
func (b Builder) Rewrite(s sinks.Step, expr string) string {
	return b.AlterColumn(s) + "SET DATA TYPE " + b.Native(s.Column.Type) + " USING " + expr
}

// Retype converts the step's column in place, from the stored type from.
func (b Builder) Retype(s sinks.Step, from schemas.Type) string {
	return b.Rewrite(s, b.converted(s, from))
}

func (b Builder) converted(s sinks.Step, from schemas.Type) string {
	return b.Convert(b.Quote(s.Column.Name), from, b.Store(s.Column.Type), b.Native(s.Column.Type))
}

// FindLoss selects a row if a value of the stored column would not come back the
// same from the step's type. It is empty if there can be none.
func (b Builder) FindLoss(s sinks.Step, stored sinks.Column) string {
	from, to := stored.Type, b.Store(s.Column.Type)
	if to.Holds(from) {
		return ""
	}
	text := b.TypeName(textType)
	before := b.Quote(s.Column.Name)
	if from.Kind == schemas.Text {
		stored.Native = text // a cast to the bounded type would cut off the difference
	}
	after := b.Convert(b.converted(s, from), to, from, stored.Native)
	switch {
	case from.Kind == schemas.JSON || from.Kind == schemas.Other: // these may lack equality
		before, after = Cast(before, text), Cast(after, text)
	case from.Kind == schemas.Text && s.From.Kind == schemas.Decimal:
		before, after = TrimZeros(before), TrimZeros(after)
	}
	lost := before + " IS DISTINCT FROM " + after
	if outside := outOfRange(before, from, to); outside != "" { // the cast would fail there
		lost = fmt.Sprintf("CASE WHEN %s THEN TRUE ELSE %s END", outside, lost)
	}
	return fmt.Sprintf("SELECT 1 FROM %s WHERE %s LIMIT 1", b.Table(s.Table), lost)
}

// outOfRange tests a number for being too large for a type. It is empty for other types.
func outOfRange(number string, from, to schemas.Type) string {
	switch {
	case from.Kind != schemas.Int && from.Kind != schemas.Decimal:
	case to.Kind == schemas.Int:
		highest := int64(math.MaxInt64 >> (64 - to.Size))
		return fmt.Sprintf("%s NOT BETWEEN %d AND %d", number, -highest-1, highest)
	case to.Kind == schemas.Decimal && to.Size > 0 && to.Size-to.Scale < 19:
		limit := "1" + strings.Repeat("0", max(to.Size-to.Scale, 0))
		return fmt.Sprintf("%s >= %s OR %[1]s <= -%[2]s", number, limit)
	}
	return ""
}

// TrimZeros makes equal decimals equal as text.
func TrimZeros(expr string) string {
	return fmt.Sprintf("CASE WHEN %s LIKE '%%.%%' THEN RTRIM(RTRIM(%[1]s, '0'), '.') ELSE %[1]s END", expr)
}

// FindBadKey selects a row if the stored rows collide, or hold NULL, under the step's key.
func (b Builder) FindBadKey(s sinks.Step) string {
	sql := fmt.Sprintf("SELECT 1 FROM %s GROUP BY %s HAVING COUNT(*) > 1", b.Table(s.Table), b.List(s.Key))
	for _, name := range s.Key {
		sql += " OR COUNT(" + b.Quote(name) + ") = 0"
	}
	return sql + " LIMIT 1"
}

// LossError blocks a RetypeColumn step because FindLoss found a row.
func LossError(s sinks.Step) error {
	return &sinks.BlockedError{Column: s.Column.Name, Lossy: true, Reason: fmt.Sprintf(
		"column %q of %s holds values that %s would change", s.Column.Name, s.Table, s.Column.Type)}
}

// KeyError blocks a SetKey step because of the stored rows.
func KeyError(s sinks.Step) error {
	return &sinks.BlockedError{Lossy: true, Reason: fmt.Sprintf(
		"rows of %s collide or hold NULL under the key (%s)", s.Table, strings.Join(s.Key, ", "))}
}

// Refused blocks a step for the warehouse's own reason.
func Refused(s sinks.Step, reason string, lossy bool) error {
	object := s.Table.String()
	if s.Column.Name != "" {
		object = fmt.Sprintf("column %q of %s", s.Column.Name, object)
	}
	return &sinks.BlockedError{Column: s.Column.Name, Lossy: lossy, Reason: fmt.Sprintf("%s on %s: %.400s", s.Kind, object, reason)}
}

// Advise adds the way out to an error that blocks a step. No stored row is then to blame.
func Advise(err error, advice string) error {
	blocked, ok := errors.AsType[*sinks.BlockedError](err)
	if !ok {
		return err
	}
	return &sinks.BlockedError{Column: blocked.Column, Reason: blocked.Reason + ". " + advice}
}

// CannotFollow is Advise for a view, an index or the like that a step would break.
func CannotFollow(err error, object string) error {
	return Advise(err, "Change or drop "+object+", which cannot follow this change")
}

// StoredColumn finds the step's column in its table, which may be nil.
func (b Builder) StoredColumn(s sinks.Step, table *sinks.Table) (sinks.Column, error) {
	if table != nil {
		for _, c := range table.Columns {
			if b.SameName(c.Name, s.Column.Name) {
				return c, nil
			}
		}
	}
	return sinks.Column{}, Refused(s, "there is no such column", false)
}

// CanonicalText respells the text of a time or timestamp in UTC, as PostgreSQL
// and DuckDB print it, the way schemas.Format does. Retyped rows then equal later ones.
func CanonicalText(expr string, kind schemas.Kind) string {
	if kind == schemas.Timestamp || kind == schemas.TimestampTZ {
		expr = `regexp_replace(` + expr + `, '^(\d+-\d\d-\d\d) (\d\d:[^ ]*)$', '\1T\2')`
	}
	if kind == schemas.TimeTZ || kind == schemas.TimestampTZ {
		expr = `regexp_replace(` + expr + `, '\+00$', 'Z')`
	}
	return expr
}

// Readable returns the statements that plan gives for each step, for
// Dialect.Statements. A step that it cannot plan becomes a comment.
func Readable(steps []sinks.Step, plan func(steps []sinks.Step, i int) ([]string, error)) []string {
	var all []string
	for i := range steps {
		statements, err := plan(steps, i)
		if err != nil {
			statements = []string{"-- " + strings.Join(strings.Fields(err.Error()), " ")}
		}
		all = append(all, statements...)
	}
	return all
}
