//go:build stack

package stacktest

import (
	"cmp"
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

// Two daemons read the same records. One goes by Kafka alone, and may be in doubt. The other has the source, and must end equal and green.
// Each round's statements go through `check` first, whose verdict must be what the first daemon then does.
func TestGreenTableEqualsItsSourceWhateverTheMigrations(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) source{"postgres": postgresSource, "mysql": mysqlSource} {
		t.Run(name, func(t *testing.T) {
			const rounds = 3
			src, random := open(t), rand.New(rand.NewPCG(*migrationSeed, 0))
			kafka, registry := stack.NewKafka(t, stack.KafkaOptions{}), stack.NewRegistry(t)
			connect := stack.NewConnect(t, kafka.Brokers(), stack.ConnectOptions{})
			src.SetMaxOpenConns(1) // A session's settings then last.
			src.run(t, "CREATE TABLE marks (id int PRIMARY KEY)")
			settings := src.connectorSettings(t, registry.URL())
			release := newRelease(t, src, settings)
			lives := make([]*life, *migratedTables)
			for i := range lives {
				lives[i] = &life{t: t, src: src, random: random, name: fmt.Sprint("t", i), harmless: true, spared: i%4 < 2, stealthy: i%4 == 3}
				if !lives[i].stealthy {
					lives[i].release = &release.statements
				}
			}
			snapshotted := len(lives) * 3 / 4
			for _, l := range lives[:snapshotted] {
				l.create()
			}
			release.ship()
			require.NoError(t, connect.Register(t.Context(), "shop", settings))
			gate := startDaemon(t, sourcelessConfig(t), kafka.Brokers()[0], registry.URL()+"/apis/ccompat/v7")
			healer := startDaemon(t, healingConfig(t, src), kafka.Brokers()[0], registry.URL()+"/apis/ccompat/v7")
			catchUp := func(mark int) {
				src.run(t, fmt.Sprintf("INSERT INTO marks VALUES (%d)", mark))
				gate.catchUp(src, mark)
				healer.catchUp(src, mark)
			}
			catchUp(0)
			healer.verify(0) // Until a source is seen to fit, one in which every row has changed is taken for the wrong one.
			for _, l := range lives[snapshotted:] {
				l.create()
			}
			for _, l := range lives {
				l.write()
			}
			release.ship()
			catchUp(1)
			compared := 0
			for round := 1; round <= rounds; round++ {
				for _, l := range lives {
					l.change()
				}
				foretold, earlier := release.check(gate), len(gate.drifts())
				release.ship()
				catchUp(round + 1) // PostgreSQL's connector describes a table as it is when it reads the record.
				assert.Equal(t, spell(gate.drifts()[earlier:], lives), spell(foretold, lives), "seed %d, round %d", *migrationSeed, round)
				compared += len(spell(foretold, lives))
			}
			overt := slices.DeleteFunc(slices.Clone(lives), func(l *life) bool { return l.stealthy })
			t.Logf("%d migrations were checked beforehand, with %d changes", rounds*len(overt), compared)
			gate.checkLives(overt)
			healer.awaitHealed(lives)
		})
	}
}

// catchUp takes the first offer of each stop, until all that the source has done is written.
func (d *daemon) catchUp(src source, mark int) {
	d.t.Helper()
	quiet := 0
	await(d.t, "the pipeline to catch up", func() error {
		p, err := d.monitor()
		d.takeFirstOffers(p)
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

func (d *daemon) takeFirstOffers(p pipeline) {
	for _, stop := range p.Stops {
		out, code, err := d.cli(strings.Fields(stop.Choices[0].Command)[1:]...)
		require.Zero(d.t, code, "the first offer does not work: %v\n%s", err, out)
	}
}

// healingConfig is for a daemon that shares nothing with another on the same broker. It has no schedule, so only a doubt makes it compare.
func healingConfig(t *testing.T, src source) string {
	return "control_topic: healer.control\n" + src.config(t) + "    group: healer\n    dead_letter_topic: healer.dlq\n    verify: {repair: true}\n"
}

// awaitHealed waits until each table is green and equal, and the pipeline with them.
func (d *daemon) awaitHealed(lives []*life) {
	await(d.t, "every table to be equal and green", func() error {
		p, err := d.monitor()
		d.takeFirstOffers(p)
		for _, l := range lives {
			if at := slices.IndexFunc(p.Tables, func(t table) bool { return t.Name == l.qualified() }); at < 0 {
				err = errors.Join(err, fmt.Errorf("%s is not listed; %s", l.name, l.told()))
			} else if differs := d.difference(l); differs != nil || p.Tables[at].Status != "running" {
				err = errors.Join(err, fmt.Errorf("%+v: %w; %s", p.Tables[at], differs, l.told()))
			}
		}
		return err
	})
}

func (d *daemon) difference(l *life) error {
	want, wantErr := l.src.read(d.t.Context(), l.qualified())
	got, gotErr := d.warehouse.read(d.t.Context(), l.qualified())
	return cmp.Or(wantErr, gotErr, compare(want, withColumnsOf(got, want)))
}

func (d *daemon) checkLives(lives []*life) {
	p, err := d.monitor()
	require.NoError(d.t, err)
	green := 0
	for _, l := range lives {
		name, story := l.qualified(), l.told()
		at := slices.IndexFunc(p.Tables, func(t table) bool { return t.Name == name })
		require.GreaterOrEqual(d.t, at, 0, "%s is not listed; %s", name, story)
		if shown := p.Tables[at]; shown.Status != "running" {
			assert.False(d.t, l.harmless, "a false alarm: %s; %s", shown.Incomplete, story)
			continue
		}
		green++
		assert.NoError(d.t, d.difference(l), "%s is green; %s", name, story)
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
