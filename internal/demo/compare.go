package demo

import (
	"fmt"
	"strings"
	"time"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/sinks"
)

const null = "NULL"

// query selects a table's columns in a form that does not depend on the time zone.
func (t *table) query() string {
	var columns []string
	for _, c := range t.writer.Table.Columns {
		form := `CAST("%s" AS VARCHAR)`
		if c.Type == debeziumsim.TimestampTZ {
			form = `epoch_us("%s")`
		}
		columns = append(columns, fmt.Sprintf(form, c.Name))
	}
	return fmt.Sprintf(`SELECT %s FROM public."%s" ORDER BY id`, strings.Join(columns, ", "), t.writer.Table.Name)
}

// text writes a source value as query returns it.
func text(c debeziumsim.Column, value any) string {
	switch v := value.(type) {
	case nil:
		return null
	case time.Time:
		if c.Type == debeziumsim.Date {
			return v.Format(time.DateOnly)
		}
		return fmt.Sprint(v.UnixMicro())
	case int:
		if c.Type == debeziumsim.Decimal(12, 2) {
			return fmt.Sprintf("%d.%02d", v/100, v%100)
		}
	}
	return fmt.Sprint(value)
}

// compare fails at the first value of the warehouse's answer to query that is not the source's.
func (t *table) compare(warehouse *sinks.Result) error {
	name, ids := t.writer.Table.Name, t.ids()
	if len(warehouse.Rows) != len(ids) {
		return fmt.Errorf("%s has %d rows in the warehouse and %d at the source", name, len(warehouse.Rows), len(ids))
	}
	for i, id := range ids {
		for j, c := range t.writer.Table.Columns {
			got := null
			if cell := warehouse.Rows[i][j]; cell != nil {
				got = *cell
			}
			if want := text(c, t.rows[id][c.Name]); got != want {
				return fmt.Errorf("%s.%s of id %d is %s in the warehouse and %s at the source", name, c.Name, id, got, want)
			}
		}
	}
	return nil
}
