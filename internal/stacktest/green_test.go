//go:build stack

package stacktest

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/internal/testenv/stack"
)

var (
	migrationSeed  = flag.Uint64("seed", 1, "the seed of the migrations")
	migratedTables = flag.Int("tables", 16, "how many tables get migrations, in each database")
)

func TestGreenTableEqualsItsSourceWhateverTheMigrations(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) source{"postgres": postgresSource, "mysql": mysqlSource} {
		t.Run(name, func(t *testing.T) {
			const rounds = 3
			src, random := open(t), rand.New(rand.NewPCG(*migrationSeed, 0))
			kafka, registry := stack.NewKafka(t, stack.KafkaOptions{}), stack.NewRegistry(t)
			connect := stack.NewConnect(t, kafka.Brokers(), stack.ConnectOptions{})
			src.run(t, "CREATE TABLE marks (id int PRIMARY KEY)")
			lives := make([]*life, *migratedTables)
			for i := range lives {
				lives[i] = &life{t: t, src: src, random: random, name: fmt.Sprint("t", i), harmless: true, spared: i%2 == 0}
			}
			snapshotted := len(lives) * 3 / 4
			for _, l := range lives[:snapshotted] {
				l.create()
			}
			require.NoError(t, connect.Register(t.Context(), "shop", src.connectorSettings(t, registry.URL())))
			gate := startDaemon(t, sourcelessConfig(t), kafka.Brokers()[0], registry.URL()+"/apis/ccompat/v7")
			gate.catchUp(src, 0)
			for _, l := range lives[snapshotted:] {
				l.create()
			}
			for _, l := range lives {
				l.write()
			}
			for round := 1; round <= rounds; round++ {
				gate.catchUp(src, round) // PostgreSQL's connector describes a table as it is when it reads the record.
				for _, l := range lives {
					l.change()
				}
			}
			gate.catchUp(src, rounds+1)
			gate.checkLives(lives)
		})
	}
}

// catchUp takes the first offer of each stop, until all that the source has done is written.
func (d *daemon) catchUp(src source, mark int) {
	d.t.Helper()
	src.run(d.t, fmt.Sprintf("INSERT INTO marks VALUES (%d)", mark))
	quiet := 0
	await(d.t, "the pipeline to catch up", func() error {
		p, err := d.monitor()
		for _, stop := range p.Stops {
			out, code, err := d.cli(strings.Fields(stop.Choices[0].Command)[1:]...)
			require.Zero(d.t, code, "the first offer does not work: %v\n%s", err, out)
		}
		marks, _ := d.warehouse.rows(d.t.Context(), fmt.Sprintf("SELECT 1 FROM %s.marks WHERE id = %d", src.schema, mark))
		unowned := slices.ContainsFunc(p.Tables, func(t table) bool { return t.Member == "" })
		if quiet++; err != nil || len(marks) == 0 || len(p.Stops) > 0 || p.Lag > 0 || unowned {
			quiet = 0
		}
		if quiet < 5 {
			return errors.Join(err, fmt.Errorf("the pipeline is %+v", p))
		}
		return nil
	})
}

func (d *daemon) checkLives(lives []*life) {
	p, err := d.monitor()
	require.NoError(d.t, err)
	green := 0
	for _, l := range lives {
		name, story := l.src.schema+"."+l.name, fmt.Sprintf("seed %d:\n%s", *migrationSeed, strings.Join(l.story, "\n"))
		at := slices.IndexFunc(p.Tables, func(t table) bool { return t.Name == name })
		require.GreaterOrEqual(d.t, at, 0, "%s is not listed; %s", name, story)
		if shown := p.Tables[at]; shown.Status != "running" {
			assert.False(d.t, l.harmless, "a false alarm: %s; %s", shown.Incomplete, story)
			continue
		}
		green++
		want, wantErr := l.src.read(d.t.Context(), name)
		got, gotErr := d.warehouse.read(d.t.Context(), name)
		require.NoError(d.t, errors.Join(wantErr, gotErr), story)
		assert.NoError(d.t, compare(want, withColumnsOf(got, want)), "%s is green; %s", name, story)
	}
	d.t.Logf("%d of %d tables are green", green, len(lives))
	assert.Positive(d.t, green)
}

// withColumnsOf leaves out the dropped columns that an offer has kept.
func withColumnsOf(table, other capture.Table) capture.Table {
	for i, column := range slices.Backward(table.Columns) {
		if !slices.Contains(columnNames(other), column.Name) {
			table.Columns = slices.Delete(table.Columns, i, i+1)
			for j, row := range table.Rows {
				table.Rows[j] = slices.Delete(row, i, i+1)
			}
		}
	}
	return table
}
