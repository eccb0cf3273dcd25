//go:build warehouses

package warehouses

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

// testCapture wants each resolution to be needed once. Its queries quote no name.
func testCapture(t *testing.T, s site, name string, resolutions ...string) {
	c := s.UseCapture(name)
	s.configure()
	capture.Produce(t, s.Brokers(), c.Records)
	for stops := s.Settle(); len(stops) > 0; stops = s.Settle() {
		flags := []string{"--table", stops[0].Table}
		for _, change := range stops[0].Changes {
			if change.Action.Blocks() {
				at := slices.IndexFunc(resolutions, func(flag string) bool { return strings.Split(flag, "=")[1] == change.Column })
				require.GreaterOrEqual(t, at, 0, stops[0].Summary)
				flags = append(flags, resolutions[at])
				resolutions = slices.Delete(resolutions, at, at+1)
			}
		}
		require.Greater(t, len(flags), 2, stops[0].Summary)
		s.Resume(flags...)
	}
	assert.Empty(t, resolutions)
	for _, table := range c.Source {
		assertEqualsSource(t, s, table)
	}
}

func assertEqualsSource(t *testing.T, s site, table capture.Table) {
	var names, stored []string
	for _, column := range table.Columns {
		names = append(names, column.Name)
	}
	for _, name := range s.Query("SELECT * FROM " + table.Name + " LIMIT 1").Columns {
		if name = strings.ToLower(name); !strings.HasPrefix(name, "_dg_") {
			stored = append(stored, name)
		}
	}
	require.ElementsMatch(t, names, stored, table.Name)
	got := s.Query("SELECT " + strings.Join(names, ", ") + " FROM " + table.Name).Rows
	assert.ElementsMatch(t, spell(table.Columns, table.Rows), spell(table.Columns, got), table.Name)
}

// spell gives one form to what PostgreSQL and the warehouses print differently.
func spell(columns capture.Columns, rows [][]*string) (lines []string) {
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			switch kind := columns[i].Type; {
			case cell == nil:
				cells[i] = "NULL"
			case strings.HasPrefix(kind, "numeric") && strings.Contains(*cell, "."):
				cells[i] = strings.TrimSuffix(strings.TrimRight(*cell, "0"), ".")
			case strings.HasPrefix(kind, "timestamp"):
				cells[i] = strings.NewReplacer(" ", "T", "+00", "Z").Replace(*cell)
			default:
				cells[i] = *cell
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return lines
}

func testRetypeAndRebuild(t *testing.T, s site) {
	s.configure("write_mode: soft_delete")
	table := rig.Table("codes", rig.Column("code", debeziumsim.Int32))
	before, after := s.Writer(table), s.Writer(table.Retype("code", debeziumsim.Text))
	s.Send(0, before.Insert(row{1, 7}), before.Insert(row{2, 8}), after.Insert(row{3, "x"}))
	s.Send(0, after.Delete(2)...)
	s.Stops(control.ReasonSchemaDrift)
	s.Resume("--retype=code")
	s.Flows()
	const query = "SELECT id, code, _dg_deleted FROM public.codes ORDER BY id"
	want := []string{"1|7|false", "2|8|true", "3|x|false"}
	assert.Equal(t, want, s.Select(query))

	s.Exec("UPDATE public.codes SET code = 'spoilt' WHERE TRUE")
	s.Command(0, "table", "rebuild", rig.Pipeline, "public.codes")
	s.Await("the swap", func() bool { return !s.Status().Tables[0].Rebuilding })
	s.Flows()
	assert.Equal(t, want, s.Select(query))
}
