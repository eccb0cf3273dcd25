//go:build stack

package iceberg

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/stack"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/sinktest"
)

// shared is a site that other engines read and change too.
type shared struct {
	site
	catalog map[string]string
}

func share(c Config, catalog map[string]string) shared {
	return shared{site{c, func(tb testing.TB, name sinks.Name) ([]sinks.Column, []schemas.Value) {
		return stack.ReadByBoth(tb, catalog, name)
	}}, catalog}
}

// ask takes a column and a value, if the action has them.
func (s shared) ask(tb testing.TB, e *stack.Engine, name sinks.Name, action string, arguments ...string) stack.Answer {
	tb.Helper()
	arguments = append(arguments, "", "")
	return e.Ask(tb, stack.Request{Action: action, Catalog: s.catalog, Namespace: name.Schema, Table: name.Table, Column: arguments[0], Value: arguments[1]})
}

func (s shared) java(o *owner, action string, arguments ...string) {
	o.Helper()
	s.ask(o, stack.JavaIceberg(o), o.main, action, arguments...)
}

func TestWithOtherEngines(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	lake, folder := stack.NewLake(t), t.TempDir()
	rest := func(version int) shared {
		return share(Config{Catalog: lake.URL(), Warehouse: stack.Warehouse, Properties: lake.Properties(), FormatVersion: version}, lake.Catalog())
	}
	embedded := func(version int) shared {
		return share(Config{Path: folder, FormatVersion: version}, stack.EmbeddedCatalog(folder))
	}

	t.Run("Suite/embedded", func(t *testing.T) { sinktest.Run(t, suite(embedded(2).site)) })
	t.Run("Suite/REST", func(t *testing.T) {
		config := suite(rest(3).site)
		config.Skip = map[string]string{"Types": "it is slow, and no catalog sees values", "ReadTypes": "likewise"}
		sinktest.Run(t, config)
	})
	t.Run("Interruptions", func(t *testing.T) {
		s := rest(2)
		s.read = ownReader(s.config)
		testInterruptions(t, s.site, operations[1:2])
	})
	for name, s := range map[string]shared{"embedded 3": embedded(3), "REST 2": rest(2)} {
		t.Run(name, func(t *testing.T) {
			t.Run("Rewritten", s.testRewritten)
			t.Run("Overtaken", s.testOvertaken)
			t.Run("RewrittenWhileUnfinished", s.testRewrittenWhileUnfinished)
			t.Run("Retries", s.testRetries)
			t.Run("RolledBack", s.testRolledBack)
		})
	}
	t.Run("Refused", rest(2).testRefused)
	t.Run("Bounds", embedded(2).testBounds)
}

// testRewritten has other engines move every row, and expire every snapshot of ours.
func (s shared) testRewritten(t *testing.T) {
	turns := 0
	testChurn(t, s.site, 24, func(o *owner) {
		o.sink.tables.crew.Wait()
		if turns++; turns%2 == 0 && s.config.FormatVersion == 2 { // PyIceberg does not write format 3.
			s.ask(o, stack.PyIceberg(o), o.main, "rewrite")
		} else {
			s.java(o, "rewrite")
		}
		s.java(o, "expire")
		stored, err := o.sink.Checkpoints(t.Context(), o.stored.Pipeline)
		require.NoError(t, err)
		require.Equal(t, []sinks.Checkpoint{o.stored}, stored)
	})
}

func (s shared) testOvertaken(t *testing.T) {
	o := s.newOwner(t)
	o.upsert("1|a", "2|a")
	tx, err := o.sink.Begin(t.Context(), o.stored.Lease)
	require.NoError(t, err)
	require.NoError(t, tx.Write(t.Context(), o.batch(o.main, sinks.Upsert, "1|lost")))
	s.java(o, "rewrite")
	_, err = tx.Commit(t.Context(), []byte("lost"))
	require.ErrorIs(t, err, sinks.ErrStale)
	require.Empty(t, o.unusedFiles(o.main))
	o.upsert("1|b")
	o.expect("1|b", "2|a")
}

// testRewrittenWhileUnfinished compacts a child table that a killed member has yet to commit to.
func (s shared) testRewrittenWhileUnfinished(t *testing.T) {
	for _, expired := range []bool{false, true} {
		o := s.newOwner(t)
		o.fill()
		o.decideOnly(withChildAndNote(o))
		s.ask(t, stack.JavaIceberg(t), o.child, "rewrite")
		if expired {
			s.ask(t, stack.JavaIceberg(t), o.child, "expire")
			next := o.successor()
			require.ErrorContains(t, next.transact(nil, next.batch(o.child, sinks.Append)), "lacks driftgate's last commit")
			continue
		}
		next := o.successor()
		s.ask(t, stack.JavaIceberg(t), o.child, "expire")
		require.Equal(t, operations[1].after, next.everything())
	}
}

func (s shared) testRetries(t *testing.T) {
	o := s.newOwner(t)
	o.upsert("1|a")
	s.java(o, "retry")
	for step, reached := 1, true; reached; step++ {
		reached = false
		stale := o.batch(o.main, sinks.Append, fmt.Sprint(100+step, "|stale"))
		var before []string
		_ = o.interrupted(step, func() error {
			reached = true
			o.claim()
			before = o.rows(o.main)
			return nil
		}).transact(nil, stale)
		if reached {
			o.expect(before...)
		}
	}
}

func (s shared) testRolledBack(t *testing.T) {
	o := s.newOwner(t)
	o.upsert("1|a")
	o.upsert("1|b", "2|b")
	s.java(o, "roll back")
	o = o.successor()
	err := o.transact(nil, o.batch(o.main, sinks.Upsert, "3|c"))
	require.ErrorContains(t, err, "as after a rollback")
	s.java(o, "set current", "", regexp.MustCompile(`make snapshot (\d+) current`).FindStringSubmatch(err.Error())[1])
	o.upsert("1|c")
	o.expect("1|c", "2|b")
}

func (s shared) testRefused(t *testing.T) {
	for want, action := range map[string][]string{"it has equality deletes": {"delete equal", "id", "1"}, "it is partitioned by id_bucket_4": {"partition", "id"}} {
		o := s.newOwner(t)
		o.upsert("1|a", "2|b")
		s.java(o, action[0], action[1:]...)
		o = o.successor()
		var blocked *sinks.BlockedError
		require.ErrorAs(t, o.alter(sinks.Step{Kind: sinks.AddColumn, Table: o.main, Column: sinks.Column{Name: "extra", Type: text}}), &blocked)
		require.Contains(t, blocked.Reason, o.main.String()+", since "+want)
		require.ErrorContains(t, o.transact(nil, o.batch(o.main, sinks.Upsert, "1|c")), want)
		require.ErrorContains(t, o.sink.CheckWritable(t.Context(), o.main), want)
		require.NoError(t, o.alter(sinks.Step{Kind: sinks.RenameTable, Table: o.main, NewName: "_dg_old_items"}), "a rebuild replaces it")
	}
}

// testBounds has the engines look rows up, which they do by the bounds of files and pages.
func (s shared) testBounds(t *testing.T) {
	o := s.newOwner(t)
	o.upsert(large()...)
	o.upsert("50000|", "50001|é")
	for _, e := range []*stack.Engine{stack.PyIceberg(t), stack.JavaIceberg(t)} {
		require.Equal(t, []string{"40001|zz"}, stack.Lines(s.ask(t, e, o.main, "read", "name", "zz").Values(t)), e.Name)
		require.Equal(t, []string{"50001|é"}, stack.Lines(s.ask(t, e, o.main, "read", "name", "é").Values(t)), e.Name)
	}
}
