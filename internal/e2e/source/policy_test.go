package source

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

func TestExcludedColumnIsNeitherReadNorWritten(t *testing.T) {
	s := onPostgres(t)
	s.configure("exclude_columns: {public.people: [city]}")
	s.withPeople(5)
	s.sql("REVOKE SELECT ON people FROM reader; GRANT SELECT (id, age) ON people TO reader")
	s.flows()
	s.Exec("DELETE FROM public.people WHERE id = 2")
	assert.Equal(t, [5]int64{5, 1, 0, 0, 1}, s.verify(0, "--repair")["public.people"].counts())
	assert.NotContains(t, s.Columns("public.people"), "city")
}

func TestMaskedColumnIsComparedAndMendedAsDigests(t *testing.T) {
	onEachSink(t, func(s *site) {
		s.configure("mask_columns: {public.people: [city, age]}", "mask_key: "+strings.Repeat("k", 32))
		s.withPeople(5)
		s.flows()
		s.verify(0)
		second := s.Select("SELECT city, age FROM public.people WHERE id = 2")
		s.sql("UPDATE people SET city = 'city 2', age = 2 WHERE id = 1")
		stdout, _ := s.Command(3, "verify", rig.Pipeline, "--values")
		assert.NotContains(s.t, stdout, "city 2")
		const freshness = "SELECT whole::int FROM _dg_meta.freshness WHERE verified_at IS NOT NULL"
		assert.Equal(s.t, []string{"0"}, s.Select(freshness))
		assert.Equal(s.t, [5]int64{5, 0, 0, 1, 1}, s.verify(0, "--repair")["public.people"].counts())
		assert.Equal(s.t, []string{"1"}, s.Select(freshness))
		assert.Equal(s.t, second, s.Select("SELECT city, age FROM public.people WHERE _dg_synced_at > (SELECT _dg_synced_at FROM public.people WHERE id = 5)"))
	})
}

func TestColumnThatTheConnectorLeavesOutIsNamedAndNotBrought(t *testing.T) {
	s := onPostgres(t)
	w := s.Writer(people)
	s.change("CREATE TABLE people (id int PRIMARY KEY, city text, age int, secret text); INSERT INTO people VALUES (1, 'a', 1, 'hush')",
		one(func() *kgo.Record { return w.Snapshot(row{1, "a", 1}) }))
	s.flows()
	assert.Equal(t, []string{"secret"}, s.verify(0, "--repair")["public.people"].LeftOut)
	assert.Equal(t, []string{"id|city|age", "1|a|1"}, s.Rows("public.people"))
}

func TestKeptAndSplitColumnsAreNoDifference(t *testing.T) {
	onEachSink(t, func(s *site) {
		s.configure("schema_drift_mode: automate")
		s.withPeople(3)
		s.flows()
		w := s.Writer(people.Drop("city").Retype("age", debeziumsim.Text))
		s.change("ALTER TABLE people DROP city, ALTER age TYPE text; UPDATE people SET age = 'one' WHERE id = 1", one(func() *kgo.Record { return w.Update(row{1, "one"}) }))
		s.flows()
		s.verify(0, "--repair")
		s.verify(0)
		assert.Equal(s.t, []string{"1|city 1|1|one", "2|city 2|2|2", "3|city 3|3|3"}, s.Rows("public.people")[1:])
	})
}

func TestSoftDeletedRowsAreNone(t *testing.T) {
	onEachSink(t, func(s *site) {
		s.configure("write_mode: soft_delete")
		w := s.withPeople(4)
		s.change("DELETE FROM people WHERE id = 1", func() []*kgo.Record { return w.Delete(1) })
		s.flows()
		s.verify(0)
		s.sql("DELETE FROM people WHERE id = 2")
		s.Exec("UPDATE public.people SET _dg_deleted = true WHERE id = 3")
		assert.Equal(s.t, [5]int64{2, 1, 1, 0, 2}, s.verify(0, "--repair")["public.people"].counts())
		assert.ElementsMatch(s.t, []string{"1|city 1", "2|city 2"}, s.Select("SELECT id, city FROM public.people WHERE _dg_deleted"))
	})
}

func TestShardsWithTheSameKeys(t *testing.T) {
	onEachSink(t, func(s *site) {
		s.configure(`tables: {public.pets: {shards: '.*\.pets_\d'}}`)
		for _, name := range []string{"pets_1", "pets_2"} {
			w := s.Writer(rig.Table(name, rig.Column("name", debeziumsim.Text)))
			s.change("CREATE TABLE "+name+" (id int PRIMARY KEY, name text); INSERT INTO "+name+" VALUES (1, '"+name+"')", one(func() *kgo.Record { return w.Snapshot(row{1, name}) }))
		}
		s.flows()
		s.verify(0)
		s.sql("INSERT INTO pets_1 VALUES (2, 'new'); UPDATE pets_2 SET name = 'changed'")
		assert.Equal(s.t, [5]int64{3, 1, 0, 1, 2}, s.verify(0, "--repair")["public.pets"].counts())
		assert.ElementsMatch(s.t, []string{"1|pets_1|1", "2|new|1", "1|changed|2"}, s.Select("SELECT id, name, right(_dg_source, 1) FROM public.pets"))
	})
}

func TestRowsOfAnIgnoredTruncateStay(t *testing.T) {
	s := onPostgres(t)
	s.configure("rules: {table_truncated: pause}")
	w := s.withPeople(3)
	s.change("TRUNCATE people", one(w.Truncate))
	s.Stops(control.ReasonSchemaDrift)
	s.Resume("--accept")
	s.change("INSERT INTO people VALUES (9, 'new', 9)", one(func() *kgo.Record { return w.Insert(row{9, "new", 9}) }))
	s.flows()
	found := s.verify(0, "--repair", "--force")["public.people"]
	assert.Equal(t, int64(3), found.Kept)
	assert.Len(t, s.Select(allPeople), 4)
}

func TestLogIsNamedAsNoCopy(t *testing.T) {
	s := onPostgres(t)
	s.configure("write_mode: append")
	s.withPeople(1)
	s.flows()
	assert.Contains(t, s.verify(1)["public.people"].Reason, "write_mode: append")
	_, stderr := s.Command(1, "verify", rig.Pipeline, "--table", "public.peeple")
	assert.Contains(t, stderr, "public.people")
}
