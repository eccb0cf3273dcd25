package iceberg

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
)

func (o *owner) setProperty(key, value string) {
	update := table.NewSetPropertiesUpdate(iceberg.Properties{key: value})
	require.NoError(o, o.sink.catalog.Commit(o.Context(), catalog.Change{Table: o.load(o.main), Updates: []table.Update{update}}))
}

// model is what a table should hold.
type model struct {
	*rand.Rand
	names map[int]string
}

func newModel(seed uint64) model { return model{rand.New(rand.NewPCG(seed, 1)), map[int]string{}} }

// change upserts, keeps and deletes some of so many keys.
func (m model) change(count, keys int) (rows []string) {
	for _, id := range m.Perm(keys)[:count] {
		name := fmt.Sprint(m.Uint64(), m.Uint64(), m.Uint64())
		switch _, stored := m.names[id]; {
		case m.IntN(5) == 0:
			name = "-"
			delete(m.names, id)
		case stored && m.IntN(3) == 0:
			name = "="
		default:
			m.names[id] = name
		}
		rows = append(rows, fmt.Sprint(id, "|", name))
	}
	return rows
}

func (m model) rows() (rows []string) {
	for id, name := range m.names {
		rows = append(rows, fmt.Sprint(id, "|", name))
	}
	return rows
}

// testChurn writes while files are compacted beside it. Now and then, meddle has a turn.
func testChurn(t *testing.T, s site, commits int, meddle func(*owner)) *owner {
	const keys = 30_000
	o, m := s.newOwner(t), newModel(1)
	o.setProperty(table.WriteTargetFileSizeBytesKey, "500000")
	for i := range commits {
		if o.upsert(m.change([]int{3, 40, 400, 9000}[m.IntN(4)], keys)...); i%(commits/4) == commits/8 {
			meddle(o)
			o.expect(m.rows()...)
		}
	}
	o.rest()
	o.expect(m.rows()...)
	return o
}

func TestChurn(t *testing.T) {
	for _, version := range []int{2, 3} {
		t.Run(fmt.Sprint("format ", version), func(t *testing.T) {
			t.Parallel()
			o := testChurn(t, local(t, Config{FormatVersion: version, KeepSnapshots: 20}), 100, func(o *owner) { *o = *o.successor() })
			require.LessOrEqual(t, o.total("data-files"), 4)
			require.Less(t, o.total("position-deletes"), o.total("records")/50)
			require.Len(t, o.load(o.main).Snapshots(), 20)
		})
	}
}

func TestMaintenanceCanBeOff(t *testing.T) {
	o := local(t, Config{NoMaintenance: true, KeepSnapshots: 5}).newOwner(t)
	for i := range 20 {
		o.upsert(fmt.Sprint(i, "|a"), fmt.Sprint(i+1, "|b"))
	}
	o.rest()
	require.Equal(t, [3]int{20, 19, 20}, [3]int{o.total("data-files"), o.total("delete-files"), len(o.load(o.main).Snapshots())})
}

// inFakeTime is synctest.Test. Parquet's zstd codecs are global and have channels, which must not pass from a bubble to other tests.
func inFakeTime(t *testing.T, test func(*testing.T)) {
	o := local(t, Config{}).newOwner(t)
	o.upsert("1|a")
	o.expect("1|a") // makes the one decoder
	synctest.Test(t, test)
	runtime.GC() // Two collections empty the pool of encoders.
	runtime.GC()
}

func TestFilesOutliveTheirSnapshotsForAWhile(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		o := local(t, Config{KeepSnapshots: 3}).newOwner(t)
		flow := func(minutes int) {
			for i := range minutes {
				o.upsert(fmt.Sprint("1|", i), "2|b")
				o.rest()
				time.Sleep(time.Minute)
			}
		}
		flow(5)
		expired := o.unusedFiles(o.main)
		require.NotEmpty(t, expired)
		flow(29)
		require.Subset(t, o.unusedFiles(o.main), expired)
		flow(30)
		for _, file := range expired {
			require.NoFileExists(t, file)
		}

		time.Sleep(6 * 24 * time.Hour)
		o.rest()
		time.Sleep(time.Hour)
		o.rest()
		require.Len(t, o.load(o.main).Snapshots(), 1)
		require.Empty(t, o.unusedFiles(o.main))
		o.expect("1|29", "2|b")
	})
}

func TestRollbackLeavesNoFile(t *testing.T) {
	o := local(t, Config{}).newOwner(t)
	o.upsert("1|a")
	tx, err := o.sink.Begin(t.Context(), o.stored.Lease)
	require.NoError(t, err)
	require.NoError(t, tx.Write(t.Context(), o.batch(o.main, sinks.Upsert, "1|b")))
	require.NotEmpty(t, o.unusedFiles(o.main))
	tx.Rollback()
	require.Empty(t, o.unusedFiles(o.main))
}

func TestSchemaChangesRewriteNothing(t *testing.T) {
	o := local(t, Config{}).newOwner(t)
	o.upsert("1|a", "2|b")
	files := func() []string {
		e, err := o.sink.tables.look(t.Context(), o.load(o.main), 0)
		require.NoError(t, err)
		return []string{e.Files()[0].Path, strconv.Itoa(len(e.Files()))}
	}
	before := files()
	require.NoError(t, o.alter(
		sinks.Step{Kind: sinks.RetypeColumn, Table: o.main, Column: sinks.Column{Name: "id", Type: schemas.Type{Kind: schemas.Int, Size: 64}}, From: integer},
		sinks.Step{Kind: sinks.RenameColumn, Table: o.main, Column: usual[1], NewName: "title"},
		sinks.Step{Kind: sinks.AddColumn, Table: o.main, Column: usual[1]}))
	o.expect("1|a|NULL", "2|b|NULL")
	require.NoError(t, o.alter(sinks.Step{Kind: sinks.DropColumn, Table: o.main, Column: sinks.Column{Name: "title"}}))
	require.Equal(t, before, files())
	o.upsert("1|c", "5000000000|d")
	o.expect("1|c", "2|NULL", "5000000000|d")
}

func TestColumnThatCameAndWentStaysGone(t *testing.T) {
	o := local(t, Config{}).newOwner(t)
	o.upsert("1|a")
	extra := sinks.Column{Name: "extra", Type: text}
	add := sinks.Step{Kind: sinks.AddColumn, Table: o.main, Column: extra}
	require.NoError(t, o.alter(add, sinks.Step{Kind: sinks.FillColumn, Table: o.main, Column: extra, Value: "x"}, sinks.Step{Kind: sinks.DropColumn, Table: o.main, Column: extra}))
	require.NoError(t, o.alter(add))
	o.expect("1|a|NULL")
}

// large fills two row groups. Only the second has a value that is too long for Parquet's statistics.
func large() (rows []string) {
	for id := range 40_000 {
		rows = append(rows, fmt.Sprint(id, "|", id, strings.Repeat("x", 900)))
	}
	return append(rows, "40000|"+strings.Repeat("z", 9000), "40001|zz")
}

func TestKeptValuesComeFromTheirOwnPages(t *testing.T) {
	o, rows := local(t, Config{}).newOwner(t), large()
	o.upsert(rows...)
	o.upsert("3|=", "5000|=", "5001|=", "31000|=", "39999|=", "40000|=")
	o.upsert(newModel(2).keep(100, len(rows))...)
	o.expect(rows...)
}

func (m model) keep(count, keys int) (rows []string) {
	for _, id := range m.Perm(keys)[:count] {
		rows = append(rows, fmt.Sprint(id, "|="))
	}
	return rows
}

func TestCopyOfTheFolderIsRefused(t *testing.T) {
	o := local(t, Config{}).newOwner(t)
	copied, linked := filepath.Join(t.TempDir(), "copy"), filepath.Join(t.TempDir(), "link")
	require.NoError(t, errors.Join(os.CopyFS(copied, os.DirFS(o.config.Path)), os.Symlink(o.config.Path, linked)))
	_, err := open(t, Config{Path: copied}).Claim(t.Context(), o.stored.TableID, 0)
	require.ErrorContains(t, err, "is a copy of "+o.config.Path)
	_, err = open(t, Config{Path: linked}).Claim(t.Context(), o.stored.TableID, 0)
	require.NoError(t, err)
}
