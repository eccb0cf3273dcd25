package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

// outcome is what one change leads to under some modes.
type outcome struct {
	modes, action, rows, vType string
}

// change is a source table that gets row 1, changes, updates row 1 and gets row 2.
type change struct {
	name, event string
	from        debeziumsim.Type
	alter       func(debeziumsim.Table) debeziumsim.Table
	old         any
	update, add row
	outcomes    []outcome
}

func retype(to debeziumsim.Type) func(debeziumsim.Table) debeziumsim.Table {
	return func(t debeziumsim.Table) debeziumsim.Table { return t.Retype("v", to) }
}

var modes = []string{"pause", "ignore", "fail", "automate", "merge", "replace", "permissive", "strict"}

var changes = []change{
	{"added", "column_added w", debeziumsim.Int32, func(t debeziumsim.Table) debeziumsim.Table { return t.Add(text("w")) }, 7, row{1, 8, "x"}, row{2, 9, "y"}, []outcome{
		{"pause fail automate merge replace", "apply", "id|v|w 1|8|x 2|9|y", "integer"},
		{"ignore permissive", "ignore", "id|v 1|8 2|9", "integer"},
		{"strict", "reject", "id|v 1|7", "integer"},
	}},
	{"dropped", "column_dropped v", debeziumsim.Int32, func(t debeziumsim.Table) debeziumsim.Table { return t.Drop("v") }, 7, row{1}, row{2}, []outcome{
		{"pause", "pause", "id|v 1|7", "integer"},
		{"fail", "fail", "id|v 1|7", "integer"},
		{"ignore automate", "keep", "id|v 1|7 2|NULL", "integer"},
		{"merge permissive", "empty", "id|v 1|NULL 2|NULL", "integer"},
		{"replace", "apply", "id 1 2", ""},
		{"strict", "reject", "id|v 1|7", "integer"},
	}},
	{"widened", "type_widened v", debeziumsim.Int32, retype(debeziumsim.Int64), 7, row{1, 8}, row{2, 5_000_000_000}, []outcome{
		{"pause ignore fail automate replace", "apply", "id|v 1|8 2|5000000000", "bigint"},
		{"merge permissive strict", "reject", "id|v 1|7", "integer"},
	}},
	{"raised", "precision_raised v", debeziumsim.Decimal(6, 2), retype(debeziumsim.Decimal(10, 4)), 125, row{1, 12501}, row{2, 1234567891}, []outcome{
		{"pause", "pause", "id|v 1|1.25", "numeric"},
		{"fail", "fail", "id|v 1|1.25", "numeric"},
		{"ignore automate replace", "apply", "id|v 1|1.2501 2|123456.7891", "numeric"},
		{"merge permissive strict", "reject", "id|v 1|1.25", "numeric"},
	}},
	{"narrowed", "type_narrowed v", debeziumsim.Int64, retype(debeziumsim.Int32), 7, row{1, 8}, row{2, 9}, []outcome{
		{"pause", "pause", "id|v 1|7", "bigint"},
		{"fail", "fail", "id|v 1|7", "bigint"},
		{"ignore automate", "keep", "id|v 1|8 2|9", "bigint"},
		{"replace", "apply", "id|v 1|8 2|9", "integer"},
		{"merge permissive strict", "reject", "id|v 1|7", "bigint"},
	}},
	{"changed", "type_changed v", debeziumsim.Int32, retype(debeziumsim.Text), 7, row{1, "x"}, row{2, "y"}, []outcome{
		{"pause", "pause", "id|v 1|7", "integer"},
		{"fail", "fail", "id|v 1|7", "integer"},
		{"ignore", "ignore", "id|v 1|NULL 2|NULL", "integer"},
		{"automate", "split", "id|v|v__text 1|7|x 2|NULL|y", "integer"},
		{"replace", "apply", "id|v 1|x 2|y", "text"},
		{"merge permissive strict", "reject", "id|v 1|7", "integer"},
	}},
	{"rekeyed", "key_changed", debeziumsim.Int32, func(t debeziumsim.Table) debeziumsim.Table { t.Key = []string{"id", "v"}; return t }, 7, row{1, 7}, row{2, 9}, []outcome{
		{"pause ignore automate merge replace permissive", "pause", "id|v 1|7", "integer"},
		{"fail", "fail", "id|v 1|7", "integer"},
		{"strict", "reject", "id|v 1|7", "integer"},
	}},
	{"truncated", "table_truncated", debeziumsim.Int32, nil, 7, nil, row{2, 9}, []outcome{
		{"pause ignore fail automate merge replace permissive strict", "apply", "id|v 2|9", "integer"},
	}},

	// Under replace, a type is converted only if no stored value is lost, and text never becomes a number.
	{"too_narrow", "type_narrowed v", debeziumsim.Int64, retype(debeziumsim.Int32), 5_000_000_000, row{1, 8}, row{2, 9}, []outcome{
		{"replace", "reject", "id|v 1|5000000000", "bigint"},
	}},
	{"rounded", "type_narrowed v", debeziumsim.Decimal(10, 4), retype(debeziumsim.Decimal(6, 2)), 12501, row{1, 125}, row{2, 9}, []outcome{
		{"replace", "reject", "id|v 1|1.2501", "numeric"},
	}},
	{"shifted", "type_changed v", debeziumsim.Decimal(6, 2), retype(debeziumsim.Decimal(6, 4)), 125, row{1, 12501}, row{2, 9}, []outcome{
		{"replace", "apply", "id|v 1|1.2501 2|0.0009", "numeric"},
	}},
	{"overflowed", "type_changed v", debeziumsim.Decimal(6, 2), retype(debeziumsim.Decimal(6, 4)), 123425, row{1, 12501}, row{2, 9}, []outcome{
		{"replace", "reject", "id|v 1|1234.25", "numeric"},
	}},
	{"parsed", "type_changed v", debeziumsim.Text, retype(debeziumsim.Int32), "7", row{1, 8}, row{2, 9}, []outcome{
		{"replace", "reject", "id|v 1|7", "text"},
	}},
}

func eachCell(visit func(table string, c change, o outcome)) {
	for _, c := range changes {
		for _, o := range c.outcomes {
			for mode := range strings.FieldsSeq(o.modes) {
				visit(mode+"_"+c.name, c, o)
			}
		}
	}
}

func (c change) send(r *rig.Rig, name string) {
	table := rig.Table(name, rig.Column("v", c.from))
	before := r.Writer(table)
	if c.alter == nil {
		r.Send(0, before.Insert(row{1, c.old}), before.Truncate(), before.Insert(c.add))
		return
	}
	after := r.Writer(c.alter(table))
	r.Send(0, before.Insert(row{1, c.old}), after.Update(c.update), after.Insert(c.add))
}

func TestEveryModeAgainstEveryChange(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		settings := []string{perTable, "tables:"}
		for _, mode := range modes {
			settings = append(settings, fmt.Sprintf("  'public.%s_*': {schema_drift_mode: %[1]s}", mode))
		}
		r.Configure(settings...)
		cells := 0
		eachCell(func(table string, c change, _ outcome) { c.send(r, table); cells++ })
		assert.Equal(t, 8*8+5, cells)

		stops := stopped(r)
		events, letters, types := map[string][]string{}, map[string][]string{}, map[string]string{}
		for _, event := range r.Events(control.SchemaDrift) {
			events[event.Table] = append(events[event.Table], verdicts(event)...)
		}
		for _, letter := range deadLetters(r) {
			table := header(letter, "driftgate.table")
			letters[table] = append(letters[table], header(letter, "driftgate.reason"))
		}
		for _, line := range r.Select("SELECT table_name, lower(data_type) FROM information_schema.columns WHERE column_name = 'v'") {
			table, native, _ := strings.Cut(line, "|")
			native, _, _ = strings.Cut(native, "(")
			types[table] = strings.NewReplacer("varchar", "text", "decimal", "numeric").Replace(native)
		}
		states := map[string]string{}
		for _, table := range r.Status().Tables {
			states[table.Name] = string(table.Status)
		}

		eachCell(func(table string, c change, want outcome) {
			name := "public." + table
			assert.Equal(t, want.rows, rows(r, table), table)
			assert.Equal(t, want.vType, types[table], table)
			assert.Equal(t, []string{"table_added apply", c.event + " " + want.action}, events[name], table)
			state, stop, rejected := "running", "", 0
			switch want.action {
			case "pause":
				state, stop = "paused", "pause"
			case "fail":
				state, stop = "failed", "fail"
			case "reject":
				state, rejected = "degraded", 2
			}
			assert.Equal(t, state, states[name], table)
			assert.EqualValues(t, stop, stops[table].Action, table)
			assert.Len(t, letters[name], rejected, table)
			if _, column, named := strings.Cut(c.event, " "); named {
				for _, reason := range letters[name] {
					assert.Contains(t, reason, "'"+column+"'", table)
				}
			}
		})
	})
}
