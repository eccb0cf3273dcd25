package iceberg

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/stack"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/snapshot"
)

var (
	integer = schemas.Type{Kind: schemas.Int, Size: 32}
	text    = schemas.Type{Kind: schemas.Text}
	usual   = []sinks.Column{{Name: "id", Type: integer}, {Name: "name", Type: text}}
)

// site is a catalog, and a way to read its tables.
type site struct {
	config Config
	read   reader
}

func local(tb testing.TB, c Config) site {
	c.Path = tb.TempDir()
	return site{c, ownReader(c)}
}

// owner is a member that has claimed a table of id and name, which has a child table like it.
type owner struct {
	testing.TB
	site
	sink        *sink
	stored      sinks.Checkpoint
	main, child sinks.Name
}

func (s site) newOwner(tb testing.TB) *owner {
	unique := "dg_" + strings.ToLower(rand.Text()[:12])
	o := &owner{TB: tb, site: s, sink: open(tb, s.config), main: sinks.Name{Schema: unique, Table: "items"}, child: sinks.Name{Schema: unique, Table: "items_parts"}}
	o.stored.TableID = sinks.TableID{Pipeline: unique, Table: "items"}
	o.claim()
	require.NoError(tb, o.alter(
		sinks.Step{Kind: sinks.CreateTable, Table: o.main, Columns: usual, Key: []string{"id"}},
		sinks.Step{Kind: sinks.CreateTable, Table: o.child, Columns: usual}))
	return o
}

func (o *owner) claim() {
	o.Helper()
	var err error
	o.stored, err = o.sink.Claim(o.Context(), o.stored.TableID, 0)
	require.NoError(o, err)
}

// with returns the same owner on another sink.
func (o *owner) with(s *sink) *owner {
	other := *o
	other.sink = s
	return &other
}

// successor takes the table over, in another process.
func (o *owner) successor() *owner {
	next := o.with(open(o, o.config))
	next.claim()
	return next
}

// commits is what the progress counts.
func (o *owner) commits() int {
	n, _ := strconv.Atoi(string(o.stored.Progress))
	return n
}

func (o *owner) alter(steps ...sinks.Step) error {
	next := o.stored
	next.Destination, next.Progress = o.main, []byte(strconv.Itoa(o.commits()+1))
	err := o.sink.AlterFrom(o.Context(), o.stored.Progress, next, steps)
	if err == nil {
		o.stored = next
	}
	return err
}

// batch takes rows such as "1|a", where a name of "=" is unchanged, and one of "-" deletes.
func (o *owner) batch(name sinks.Name, op sinks.Op, rows ...string) *sinks.Rows {
	table, err := o.sink.Describe(o.Context(), name)
	require.NoError(o, err)
	batch := &sinks.Rows{Table: table, Columns: table.Columns[:2], Keys: 1}
	for _, row := range rows {
		id, name, _ := strings.Cut(row, "|")
		key, err := schemas.Parse(table.Columns[0].Type, id)
		require.NoError(o, err)
		value := schemas.BytesValue([]byte(name))
		if batch.Ops = append(batch.Ops, op); name == "=" {
			value = schemas.EmptyValue(schemas.Unchanged)
		} else if name == "-" {
			batch.Ops[len(batch.Ops)-1] = sinks.Delete
		}
		batch.Values = append(batch.Values, key, value)
	}
	return batch
}

func (o *owner) transact(notes []sinks.Note, batches ...*sinks.Rows) error {
	tx, err := o.sink.BeginFrom(o.Context(), o.stored.Lease, o.stored.Progress)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	for _, batch := range batches {
		if err := tx.Write(o.Context(), batch); err != nil {
			return err
		}
	}
	if err := tx.Note(o.Context(), nil, notes); err != nil {
		return err
	}
	next := []byte(strconv.Itoa(o.commits() + 1))
	if _, err = tx.Commit(o.Context(), next); err == nil {
		o.stored.Progress = next
	}
	return err
}

func (o *owner) upsert(rows ...string) {
	o.Helper()
	require.NoError(o, o.transact(nil, o.batch(o.main, sinks.Upsert, rows...)))
}

// rest does what the gate does for an idle table, until the upkeep has nothing left to do.
func (o *owner) rest() {
	o.Helper()
	for range 8 {
		tx, err := o.sink.Begin(o.Context(), o.stored.Lease)
		require.NoError(o, err)
		require.NoError(o, errors.Join(tx.Write(o.Context(), o.batch(o.main, sinks.Upsert)), tx.Write(o.Context(), o.batch(o.child, sinks.Append))))
		tx.Rollback()
		o.sink.tables.crew.Wait()
	}
}

func (o *owner) rows(name sinks.Name) []string { return stack.Lines(o.read(o, name)) }

func (o *owner) expect(want ...string) {
	o.Helper()
	require.Equal(o, slices.Sorted(slices.Values(want)), o.rows(o.main))
}

func (o *owner) load(name sinks.Name) *catalog.Table {
	t, err := o.sink.catalog.Load(o.Context(), name)
	require.NoError(o, err)
	return t
}

// total is one of the current snapshot's.
func (o *owner) total(of string) int {
	return o.load(o.main).CurrentSnapshot().Summary.Properties.GetInt("total-"+of, -1)
}

// unusedFiles lists the sink's files that no snapshot of a table needs.
func (o *owner) unusedFiles(name sinks.Name) (unused []string) {
	t := o.load(name)
	files, err := t.Files(o.Context())
	require.NoError(o, err)
	reachable, err := snapshot.Reachable(t, files)
	require.NoError(o, err)
	require.NoError(o, files.WalkDir(t.Location(), func(file string, _ fs.DirEntry, err error) error {
		if _, own := snapshot.OriginOf(t, path.Base(file)); own && reachable[path.Base(file)] == "" {
			unused = append(unused, file)
		}
		return err
	}))
	return unused
}
