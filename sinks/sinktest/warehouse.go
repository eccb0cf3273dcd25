package sinktest

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// This file reaches the warehouse behind the sink: by SQL, or as Config says for one that has none.

func (f *fixture) hasSQL() bool { return f.config.Rows == nil }

func (f *fixture) needsSQL() {
	if !f.hasSQL() {
		f.Skip("the test is about SQL, which the warehouse does not have")
	}
}

// quote takes a source name.
func (f *fixture) quote(name string) string { return f.quoteAsIs(f.dialect.Identifier(name)) }

func (f *fixture) quoteAsIs(name string) string {
	if f.config.Quote != nil {
		return f.config.Quote(name)
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

func (f *fixture) table() string { return f.quoteAsIs(f.name.Schema) + "." + f.quoteAsIs(f.name.Table) }

func (f *fixture) query(sql string, write bool) (*sinks.Result, error) {
	querier, ok := f.sink.(sinks.Querier)
	require.True(f, ok, "the suite reads tables back through sinks.Querier")
	return querier.Query(f.Context(), sql, write)
}

func (f *fixture) byHand(format string, args ...any) {
	f.Helper()
	_, err := f.query(fmt.Sprintf(format, args...), true)
	require.NoError(f, err)
}

// alterByHand changes the table as an operator would. Without SQL, the step does the same.
func (f *fixture) alterByHand(step sinks.Step, format string, args ...any) {
	f.Helper()
	if f.hasSQL() {
		f.byHand(format, args...)
		return
	}
	f.alter(step)
}

// setFormat marks the table's bookkeeping as another version's.
func (f *fixture) setFormat(format int) {
	f.Helper()
	if f.hasSQL() {
		f.byHand("UPDATE %s.%s SET format_version = %d WHERE pipeline = '%s'", f.quote("_dg_meta"), f.quote("_dg_tables"), format, f.lease.Pipeline)
		return
	}
	require.NotNil(f, f.config.SetFormat, "a Config with Rows needs SetFormat too")
	f.config.SetFormat(f.T, f.lease.TableID, format)
}

// read returns the table's rows as text that schemas.Parse reads. A nil cell is NULL.
func (f *fixture) read(columns []sinks.Column) [][]*string {
	f.Helper()
	if f.hasSQL() {
		return f.selectRows(columns)
	}
	var rows [][]*string
	for _, named := range f.config.Rows(f.T, f.name) {
		cells := make([]*string, len(columns))
		for i, c := range columns {
			if cell, ok := named[c.Name]; ok {
				cells[i] = &cell
			}
		}
		rows = append(rows, cells)
	}
	return rows
}

func (f *fixture) selectRows(columns []sinks.Column) [][]*string {
	f.Helper()
	selected := make([]string, len(columns))
	for i, c := range columns {
		selected[i] = f.quoteAsIs(c.Name)
		if f.config.Select != nil {
			selected[i] = f.config.Select(selected[i], c.Type)
		}
	}
	result, err := f.query("SELECT "+strings.Join(selected, ", ")+" FROM "+f.table(), false)
	require.NoError(f, err)
	for _, cells := range result.Rows {
		for i, cell := range cells {
			if cell != nil {
				cells[i] = new(respell(columns[i].Type, *cell))
			}
		}
	}
	return result.Rows
}

var (
	eraMark = regexp.MustCompile(` \(?BC\)?`)
	words   = map[string]string{"t": "true", "f": "false", "inf": "Infinity", "-inf": "-Infinity", "nan": "NaN", "-nan": "NaN"}
)

// respell turns common ways to print a value into one that schemas.Parse reads.
func respell(t schemas.Type, cell string) string {
	switch t.Kind {
	case schemas.Bool, schemas.Float:
		if word, ok := words[cell]; ok {
			return word
		}
	case schemas.Date, schemas.Timestamp, schemas.TimestampTZ, schemas.TimeTZ:
		digits, rest, _ := strings.Cut(eraMark.ReplaceAllString(cell, ""), "-")
		if year, err := strconv.Atoi(digits); err == nil && eraMark.MatchString(cell) {
			cell = fmt.Sprintf("%+05d-%s", 1-year, rest)
		} else if year > 9999 {
			cell = "+" + cell
		}
		if strings.HasSuffix(cell, "+00") {
			return cell + ":00"
		}
	}
	return cell
}
