package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
)

// stepped takes one table at a time, as the simplest catalog does. It calls before
// ahead of each request that is made under a context, and after each commit.
type stepped struct {
	catalog.Catalog
	ctx    context.Context
	before func() error
}

func (s stepped) step(ctx context.Context, request func() error) error {
	if ctx != s.ctx {
		return errKilled // Upkeep would make the steps differ from run to run.
	}
	if err := s.before(); err != nil {
		return err
	}
	return request()
}

func (s stepped) Load(ctx context.Context, name sinks.Name) (t *catalog.Table, err error) {
	err = s.step(ctx, func() (err error) {
		t, err = s.Catalog.Load(ctx, name)
		return err
	})
	return t, err
}

func (s stepped) Commit(ctx context.Context, changes ...catalog.Change) error {
	for _, change := range changes {
		if err := s.step(ctx, func() error { return s.Catalog.Commit(ctx, change) }); err != nil {
			return err
		}
	}
	return s.before()
}

func (s stepped) Create(ctx context.Context, name sinks.Name, schema *iceberg.Schema, properties iceberg.Properties) error {
	return s.step(ctx, func() error { return s.Catalog.Create(ctx, name, schema, properties) })
}

func (s stepped) Rename(ctx context.Context, from, to sinks.Name) error {
	return s.step(ctx, func() error { return s.Catalog.Rename(ctx, from, to) })
}

func (s stepped) Drop(ctx context.Context, t *catalog.Table) error {
	return s.step(ctx, func() error { return s.Catalog.Drop(ctx, t) })
}

var errKilled = errors.New("killed")

// interrupted returns the same owner in a process that is interrupted before a step, which count from 1.
func (o *owner) interrupted(step int, interrupt func() error) *owner {
	var steps atomic.Int64
	c := o.config
	c.Logger = slog.New(slog.DiscardHandler)
	s := newSink(stepped{o.sink.catalog, o.Context(), func() error {
		if steps.Add(1) != int64(step) {
			return nil
		}
		return interrupt()
	}}, c)
	o.Cleanup(s.tables.crew.Close)
	return o.with(s)
}

// operation is one commit, with the tables as they are before and after it.
type operation struct {
	name string
	// prepare returns the commit, which it makes as the owner that it is given.
	prepare       func(o *owner) func(*owner) error
	before, after string
}

func (o *owner) everything() string {
	notes, err := o.sink.Notes(o.Context(), o.stored.TableID)
	require.NoError(o, err)
	names, err := o.sink.catalog.List(o.Context(), o.main.Schema)
	require.NoError(o, err)
	var tables []string
	for _, name := range names {
		tables = append(tables, fmt.Sprint(name.Table, o.rows(name)))
	}
	slices.Sort(tables)
	return fmt.Sprint(tables, " notes:", len(notes))
}

func withChildAndNote(o *owner) func(*owner) error {
	main, child := o.batch(o.main, sinks.Upsert, "1|b", "2|b"), o.batch(o.child, sinks.Append, "1|-", "1|y", "1|z")
	return func(o *owner) error { return o.transact([]sinks.Note{{Key: "k"}}, main, child) }
}

func (o *owner) fill() {
	require.NoError(o, o.transact(nil, o.batch(o.main, sinks.Upsert, "1|a", "3|a"), o.batch(o.child, sinks.Append, "1|x", "3|x")))
}

const filled = "[items[1|a 3|a] items_parts[1|x 3|x]] notes:0"

var operations = []operation{
	{"first rows", withChildAndNote, "[items[] items_parts[]] notes:0", "[items[1|b 2|b] items_parts[1|y 1|z]] notes:1"},
	{"later rows", func(o *owner) func(*owner) error { o.fill(); return withChildAndNote(o) },
		filled, "[items[1|b 2|b 3|a] items_parts[1|y 1|z 3|x]] notes:1"},
	{"alter", func(o *owner) func(*owner) error {
		o.fill()
		extra, copied := sinks.Column{Name: "extra", Type: integer}, sinks.Name{Schema: o.main.Schema, Table: "copied"}
		return func(o *owner) error {
			return o.alter(
				sinks.Step{Kind: sinks.AddColumn, Table: o.main, Column: extra},
				sinks.Step{Kind: sinks.FillColumn, Table: o.main, Column: extra, Value: "7"},
				sinks.Step{Kind: sinks.DropTable, Table: o.child},
				sinks.Step{Kind: sinks.RenameTable, Table: o.main, NewName: o.child.Table},
				sinks.Step{Kind: sinks.CreateTable, Table: copied, Columns: usual},
				sinks.Step{Kind: sinks.RenameTable, Table: copied, NewName: o.main.Table})
		}
	}, filled, "[items[] items_parts[1|a|7 3|a|7]] notes:0"},
}

// testInterruptions stops each operation before each of its steps. A new owner then claims the table, and must find all
// of it or none. It does what is missing and writes on. A frozen owner then wakes, and must change nothing.
func testInterruptions(t *testing.T, s site, operations []operation) {
	for _, op := range operations {
		for _, frozen := range []bool{false, true} {
			t.Run(fmt.Sprint(op.name, ", frozen ", frozen), func(t *testing.T) {
				outcomes := map[string]bool{}
				for step, reached := 1, true; reached; step++ {
					o := s.newOwner(t)
					commit := op.prepare(o)
					var next *owner
					var want string
					takeOver := func() {
						next = o.successor()
						found := next.everything()
						if outcomes[found] = true; next.commits() == o.commits() {
							require.Equal(t, op.before, found, "step %d", step)
							require.NoError(t, commit(next))
						}
						require.Equal(t, op.after, next.everything(), "step %d", step)
						require.NoError(t, next.transact(nil, next.batch(o.main, sinks.Upsert, "2|later"), next.batch(o.child, sinks.Append, "1|-", "1|later")))
						next.rest()
						want = next.everything()
					}
					reached = false
					err := commit(o.interrupted(step, func() error {
						if reached = true; !frozen {
							return errKilled
						}
						takeOver()
						return nil
					}))
					if next == nil {
						require.Equal(t, reached, err != nil, "step %d: %v", step, err)
						takeOver()
						require.NotRegexp(t, "parquet|puffin", slices.Concat(next.unusedFiles(o.main), next.unusedFiles(o.child)), "step %d", step)
					}
					last := next.successor()
					require.Equal(t, want, last.everything(), "step %d", step)
					require.Equal(t, o.commits()+2, last.commits(), "step %d", step)
				}
				require.Equal(t, map[string]bool{op.before: true, op.after: true}, outcomes)
			})
		}
	}
}

func TestInterruptions(t *testing.T) {
	for _, version := range []int{2, 3} {
		t.Run(fmt.Sprint("format ", version), func(t *testing.T) {
			t.Parallel()
			testInterruptions(t, local(t, Config{FormatVersion: version}), operations[:len(operations)+2-version])
		})
	}
}

func TestDestinationThatComesBackKeepsItsProgress(t *testing.T) {
	o := local(t, Config{}).newOwner(t)
	o.upsert("1|a")
	o.upsert("2|b")
	away := sinks.Name{Schema: o.main.Schema, Table: "away"}
	require.NoError(t, o.sink.catalog.Rename(t.Context(), o.main, away))
	next := o.successor()
	require.Equal(t, o.commits()-1, next.commits(), "the book has the first rows' progress")
	require.NoError(t, next.sink.Alter(t.Context(), next.stored, nil))

	require.NoError(t, o.sink.catalog.Rename(t.Context(), away, o.main))
	require.Equal(t, o.commits(), o.successor().commits())
}

// decideOnly kills an owner just after its commit is decided.
func (o *owner) decideOnly(commit func(*owner) error) {
	for step := 1; ; step++ {
		require.ErrorIs(o, commit(o.interrupted(step, func() error { return errKilled })), errKilled)
		stored, err := o.sink.Checkpoints(o.Context(), o.stored.Pipeline)
		require.NoError(o, err)
		if string(stored[0].Progress) != string(o.stored.Progress) {
			return
		}
	}
}

func TestClaimsThatAreKilledLeaveTheCommitToTheNext(t *testing.T) {
	for _, op := range operations {
		t.Run(op.name, func(t *testing.T) {
			o := local(t, Config{KeepSnapshots: 2}).newOwner(t)
			o.decideOnly(op.prepare(o))
			for step, killed := 1, true; killed; step++ {
				for range 3 {
					_, err := o.interrupted(step, func() error { return errKilled }).sink.Claim(t.Context(), o.stored.TableID, 0)
					killed = killed && err != nil
				}
			}
			next := o.successor()
			require.Equal(t, op.after, next.everything())
			require.NoError(t, withChildAndNote(next)(next))
		})
	}
}

func TestForgetFinishesTheLastCommit(t *testing.T) {
	o := local(t, Config{}).newOwner(t)
	o.fill()
	o.decideOnly(withChildAndNote(o))
	require.NoError(t, o.sink.Forget(t.Context(), o.stored.TableID))
	require.Equal(t, []string{"1|y", "1|z", "3|x"}, o.rows(o.child))
}

func (o *owner) drop(name sinks.Name) {
	require.NoError(o, o.sink.catalog.Drop(o.Context(), o.load(name)))
}

func TestPlanOutlivesTheLossOfTheHome(t *testing.T) {
	o := local(t, Config{}).newOwner(t)
	for range 4 {
		require.NoError(t, withChildAndNote(o)(o))
	}
	o.drop(o.main)
	o.claim()
	other := sinks.Name{Schema: o.main.Schema, Table: "other"}
	creations := []sinks.Step{{Kind: sinks.CreateTable, Table: o.main, Columns: usual}, {Kind: sinks.CreateTable, Table: other, Columns: usual}}
	o.decideOnly(func(o *owner) error { return o.alter(creations...) })
	for step := 1; o.load(o.main) == nil; step++ {
		_, err := o.interrupted(step, func() error { return errKilled }).sink.Claim(t.Context(), o.stored.TableID, 0)
		require.ErrorIs(t, err, errKilled)
	}
	o.claim()
	require.NotNil(t, o.load(other))

	main, child := o.batch(o.main, sinks.Upsert, "5|e"), o.batch(o.child, sinks.Append, "1|-", "5|e")
	o.decideOnly(func(o *owner) error { return o.transact(nil, main, child) })
	require.Equal(t, []string{"5|e"}, o.successor().rows(o.child), "the child's stamp is ahead of the book's serial")
}

// choosy refuses to create a table.
type choosy struct {
	catalog.Catalog
	refused string
}

func (c choosy) Create(ctx context.Context, name sinks.Name, schema *iceberg.Schema, properties iceberg.Properties) error {
	if name.Table == c.refused {
		return catalog.ErrRefused
	}
	return c.Catalog.Create(ctx, name, schema, properties)
}

func TestRefusedCreationLeavesTheTableClaimable(t *testing.T) {
	o := local(t, Config{}).newOwner(t)
	o = o.with(newSink(choosy{o.sink.catalog, "Bad"}, o.config))
	create := sinks.Step{Kind: sinks.CreateTable, Table: sinks.Name{Schema: o.main.Schema, Table: "Bad"}, Columns: usual}
	require.ErrorContains(t, o.alter(sinks.Step{Kind: sinks.AddColumn, Table: o.main, Column: sinks.Column{Name: "extra", Type: text}}, create), "Bad cannot be created")
	o.claim()
	before := o.commits()
	require.ErrorAs(t, o.alter(create), new(*sinks.BlockedError))
	o.claim()
	require.Equal(t, before, o.commits())
}

func TestOnlyOneOfTwoRivalsGetsANewDestination(t *testing.T) {
	for step, reached := 1, true; reached; step++ {
		a := local(t, Config{}).newOwner(t)
		a.main.Table = "wanted"
		b := a.with(a.sink)
		b.stored.Table = "rival"
		b.claim()
		create := sinks.Step{Kind: sinks.CreateTable, Table: a.main, Columns: usual}
		var errB error
		reached = false
		errA := a.interrupted(step, func() error {
			reached, errB = true, b.alter(create)
			return nil
		}).alter(create)
		if reached {
			require.ErrorAs(t, cmp.Or(errA, errB), new(*sinks.BlockedError), "step %d", step)
			require.True(t, errA == nil || errB == nil, "step %d", step)
		}
	}
}
