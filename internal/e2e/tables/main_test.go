// Package tables tests, on what real Debezium sent, that a green table equals
// its source where a topic is not simply one table, or a key not simply one row.
package tables

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

var everyOrder = flag.Bool("every-order", false, "try each order of partitions on each sink, and not each on one of them")

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// waves lists the partitions that are delivered together. driftgate catches up after each wave.
type waves [][]int32

var (
	atOnce = waves{{0, 1, 2}}
	orders = []waves{
		atOnce, {{0}, {1}, {2}}, {{2}, {1}, {0}}, {{1}, {2}, {0}}, {{0}, {2}, {1}}, {{2}, {0}, {1}}, {{1}, {0}, {2}},
	}
)

// run is one capture on one sink.
type run struct {
	*rig.Rig
	t       *testing.T
	capture *capture.Capture
	waves   waves
}

func start(t *testing.T, sink rig.Sink, name string, w waves, settings ...string) *run {
	r := rig.New(t, sink)
	return &run{Rig: r, t: t, capture: r.UseCapture(name, settings...), waves: w}
}

// inEachOrder runs a test on a capture. A backlog goes to both sinks, and the other orders to each in turn.
func inEachOrder(t *testing.T, name string, settings []string, test func(*run)) {
	inOrders(t, orders, name, settings, test)
}

func inOrders(t *testing.T, orders []waves, name string, settings []string, test func(*run)) {
	t.Parallel()
	for i, w := range orders {
		for j, sink := range rig.Sinks() {
			if i == 0 || *everyOrder || i <= 2 && i%2 == j {
				t.Run(fmt.Sprint(sink, w), func(t *testing.T) {
					t.Parallel()
					test(start(t, sink, name, w, settings...))
				})
			}
		}
	}
}

// deliver sends the capture, takes the first offer of each stop, and returns the stops.
// A DDL topic has one partition, and is written before the records that it speaks of.
func (r *run) deliver() (stops []control.Message) {
	for i, wave := range r.waves {
		r.send(func(record capture.Record) bool {
			if !strings.Contains(record.Topic, ".") {
				return i == 0
			}
			return slices.Contains(wave, record.Partition)
		})
		stops = append(stops, r.takeFirstOffers()...)
	}
	return stops
}

func (r *run) send(wanted func(capture.Record) bool) {
	capture.Produce(r.t, r.Brokers(), slices.DeleteFunc(slices.Clone(r.capture.Records), func(record capture.Record) bool { return !wanted(record) }))
}

func (r *run) takeFirstOffers() (taken []control.Message) {
	for stops := r.Settle(); len(stops) > 0; stops = r.Settle() {
		require.Less(r.t, len(taken), 8, "the offers lead to no end: %s", stops[0].Summary)
		r.take(stops[0].Choices[0])
		taken = append(taken, stops[0])
	}
	return taken
}

// take runs an offered command.
func (r *run) take(choice control.Choice) {
	r.t.Helper()
	r.Await("a member to join", func() bool { return len(r.Status().Members) > 0 })
	r.Command(0, strings.Fields(strings.ReplaceAll(choice.Command, "'", ""))[1:]...)
	r.Settle()
}

func (r *run) table(name string) status.Table {
	r.t.Helper()
	tables := r.Status().Tables
	at := slices.IndexFunc(tables, func(t status.Table) bool { return t.Name == name })
	require.GreaterOrEqual(r.t, at, 0, "no table %s", name)
	return tables[at]
}

// doubt requires that a table has one doubt, which says this.
func (r *run) doubt(name, says string) control.Doubt {
	r.t.Helper()
	table := r.table(name)
	require.Equal(r.t, status.Incomplete, table.Status, name)
	require.Len(r.t, table.Doubts, 1, table.Incomplete)
	require.Contains(r.t, table.Doubts[0].Summary, says)
	require.Contains(r.t, table.Incomplete[0], table.Doubts[0].Choices[0].Command)
	return table.Doubts[0]
}

func (r *run) green(name string) {
	r.t.Helper()
	table := r.table(name)
	assert.Equal(r.t, status.Running, table.Status, "%s: %v", name, table.Incomplete)
}

// equal asserts that a table is green, and has the rows of some source tables: by default, of the one with its name.
func (r *run) equal(name string, sources ...string) {
	r.t.Helper()
	r.green(name)
	r.hasRowsOf(r.table(name).Destination, append(sources, name)[:max(len(sources), 1)]...)
}

func (r *run) hasRowsOf(destination string, sources ...string) {
	r.t.Helper()
	var names, want []string
	for _, source := range sources {
		table := r.capture.Table(r.t, source)
		names = nil
		for _, column := range table.Columns {
			names = append(names, column.Name)
		}
		for _, row := range table.Rows {
			cells := make([]string, len(row))
			for i, cell := range row {
				if cells[i] = "NULL"; cell != nil {
					cells[i] = *cell
				}
			}
			want = append(want, strings.Join(cells, "|"))
		}
	}
	query := `SELECT "` + strings.Join(names, `"::text, "`) + `"::text FROM "` + strings.Replace(destination, ".", `"."`, 1) + `"`
	assert.ElementsMatch(r.t, want, r.Select(query), destination)
}
