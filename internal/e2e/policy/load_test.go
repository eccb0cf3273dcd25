package policy

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

var cityField = field("city", `"string"`)

// file writes an Avro container file with a block for each row, and returns its path.
func file(r *rig.Rig, name string, fields []string, rows ...object) string {
	const marker = "0123456789abcdef"
	schema := record("Row", append([]string{field("id", `"int"`)}, fields...)...)
	sized := func(b []byte) []byte { return append(binary.AppendVarint(nil, int64(len(b))), b...) }
	data := slices.Concat([]byte("Obj\x01\x02"), sized([]byte("avro.schema")), sized([]byte(schema)), []byte("\x00"+marker))
	for _, values := range rows {
		data = slices.Concat(data, []byte{2}, sized(encode(r.T, schema, values)), []byte(marker))
	}
	path := filepath.Join(r.Dir, name+".avro")
	require.NoError(r.T, os.WriteFile(path, data, 0o600))
	return path
}

func cities(r *rig.Rig, name string, first int, names ...string) string {
	var rows []object
	for i, city := range names {
		rows = append(rows, object{"id": first + i, "city": city})
	}
	return file(r, name, []string{cityField}, rows...)
}

func load(r *rig.Rig, code int, table string, args ...string) (summaries []string) {
	r.T.Helper()
	for _, outcome := range decode[[]control.Message](r, code, append([]string{"load", rig.Pipeline, "--table", table}, args...)...) {
		summaries = append(summaries, outcome.Summary)
	}
	return summaries
}

func TestLoadAppendsFileByFileAndReplacesAllAtOnce(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("schema_drift_mode: merge", "exclude_columns: {'*': [ssn]}")
		first, second := cities(r, "first", 1, "Lyon", "Oslo"), cities(r, "second", 2, "Bern", "Graz")
		retyped := file(r, "retyped", []string{field("city", `"int"`)}, object{"id": 9, "city": 9})
		aged := file(r, "aged", []string{field("age", `"int"`)}, object{"id": 4, "age": 40}, object{"id": 1, "age": 10})
		damaged := file(r, "damaged", []string{cityField, field("extra", `"int"`)}, object{"id": 7, "city": "a", "extra": 1}, object{"id": 8, "city": "b", "extra": 1})
		info, err := os.Stat(damaged)
		require.NoError(t, err)
		require.NoError(t, os.Truncate(damaged, info.Size()-18))

		outcomes := load(r, 3, "public.t", "--key=id", first, retyped, damaged, second)
		assert.Contains(t, outcomes[1], "retyped.avro is rejected: column 'city'")
		assert.Contains(t, outcomes[2], "damaged.avro is rejected")
		assert.Equal(t, "id|city 1|Lyon 2|Bern 3|Graz", rows(r, "t"))
		assert.Len(t, r.Events(control.Notice), 4)

		load(r, 3, "public.t", "--mode=replace", aged, damaged)
		load(r, 3, "public.t", "--mode=replace", first, retyped)
		secret := file(r, "secret", []string{cityField, field("ssn", `"string"`)}, object{"id": 1, "city": "a", "ssn": "s"})
		renamed := file(r, "renamed", []string{cityField, field("tax_id", `"string"`)}, object{"id": 2, "city": "a", "tax_id": "s"})
		assert.Contains(t, load(r, 3, "public.t", "--mode=replace", secret, renamed)[1], "tax_id")
		assert.Equal(t, "id|city 1|Lyon 2|Bern 3|Graz", rows(r, "t"))

		load(r, 0, "public.t", "--mode=replace", first, aged)
		assert.Equal(t, "id|city|age 1|NULL|10 2|Oslo|NULL 4|NULL|40", rows(r, "t"))
	})
}

func TestLoadReadsEachCodec(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("write_mode: append")
		var paths []string
		for _, codec := range []string{"null", "deflate", "snappy", "zstandard", "bzip2", "xz"} {
			paths = append(paths, "../../../sources/file/testdata/"+codec+".avro")
		}
		load(r, 0, "public.t", paths...)
		assert.Equal(t, "360|60|row 9", selected(r, "SELECT count(*), count(DISTINCT id), max(name) FROM public.t"))
		load(r, 0, "public.t", "--mode=replace", paths[0])
		assert.Equal(t, "60", selected(r, "SELECT count(*) FROM public.t"))
	})
}

func TestLoadBesideTheStream(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure(sharded("write_mode: upsert"))
		backfill := cities(r, "backfill", 1, "Lyon", "Oslo")
		load(r, 0, "public.before", "--key=id", backfill)
		before, after := r.Writer(rig.Table("before", text("city"))), r.Writer(rig.Table("after", text("city")))
		a, b := shard(r, "a", text("city")), shard(r, "b", text("city"))
		r.Send(0, before.Update(row{2, "Bern"}), after.Insert(row{3, "Graz"}), a.Insert(row{3, "Graz"}), b.Insert(row{1, "Riga"}))
		r.Flows()
		assert.Equal(t, "id|city 1|Lyon 2|Bern", rows(r, "before"))

		r.Command(0, "pipeline", "pause", rig.Pipeline)
		if r.Sink == rig.DuckDB {
			r.Stop() // the file admits one process
		}
		load(r, 0, "public.after", backfill)
		assert.Contains(t, load(r, 3, "public.after", file(r, "bare", nil, object{"id": 5}))[0], "column 'city' dropped")
		load(r, 0, a.Topic, "--mode=replace", backfill)
		load(r, 0, "public.events", cities(r, "unowned", 1, "Gent"))
		r.Settle()
		r.Resume()
		r.Send(0, after.Update(row{2, "Bern"}), a.Update(row{2, "Bern"}), before.Truncate())
		r.Flows()
		assert.Equal(t, "id|city 1|Lyon 2|Bern 3|Graz", rows(r, "after"))
		assert.Equal(t, "1|Gent|(files) 1|Lyon|shop.a.events 1|Riga|shop.b.events 2|Bern|shop.a.events",
			selected(r, "SELECT id, city, _dg_source FROM public.events ORDER BY 1, 2"))
		assert.Equal(t, "id|city", rows(r, "before"))
	})
}

func TestStreamIsJudgedAgainstWhatALoadCreated(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure(perTable, "exclude_columns: {'*': [ssn]}")
		load(r, 0, "public.t", "--key=id", file(r, "secret", []string{field("ssn", `"string"`)}, object{"id": 1, "ssn": "s"}))
		r.Send(0, r.Writer(rig.Table("t", text("tax_id"))).Insert(row{2, "s"}))
		assert.Contains(t, r.Stops(control.ReasonSchemaDrift).Summary, "excluded or masked 'ssn'")
		assert.Equal(t, "id 1", rows(r, "t"))
	})
}

func TestFileFromBeforeARenameFillsTheRenamedColumn(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("tables: {public.listed: {schema_drift_mode: merge, renames: {city: town}}}")
		resumed := rig.Table("resumed", text("city"))
		r.Send(0, r.Writer(resumed).Insert(row{1, "Lyon"}), r.Writer(resumed.Rename("city", "town")).Insert(row{2, "Oslo"}),
			r.Writer(rig.Table("listed", text("town"))).Insert(row{2, "Oslo"}))
		r.Stops(control.ReasonSchemaDrift)
		r.Resume("--rename=city=town")
		r.Flows()
		r.Stop()
		for _, table := range []string{"listed", "resumed"} {
			load(r, 0, "public."+table, cities(r, "backfill", 1, "Bern"))
			assert.Equal(t, "id|town 1|Bern 2|Oslo", rows(r, table), table)
		}
	})
}

func TestReplacingLoadSupersedesDeadLetters(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("schema_drift_mode: strict")
		w, wider := r.Writer(rig.Table("t", text("city"))), r.Writer(rig.Table("t", text("city"), text("note")))
		r.Send(0, w.Insert(row{1, "Lyon"}), wider.Update(row{1, "stale", "n"}), wider.Insert(row{2, "gone", "n"}))
		r.Flows()
		r.Stop()
		fresh := cities(r, "fresh", 1, "Oslo")
		assert.Contains(t, load(r, 0, "public.t", fresh)[0], "has dead letters")
		load(r, 0, "public.t", "--mode=replace", fresh)
		assert.Zero(t, health(r, "t").DeadLetters)
		r.Restart()
		r.Flows()
		r.Command(0, "dlq", "replay", rig.Pipeline)
		assert.Equal(t, "id|city 1|Oslo", rows(r, "t"))
	})
}
