package source

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

const allPeople = "SELECT id, city, age FROM public.people"

func (s *site) damagePeople() {
	s.Exec("DELETE FROM public.people WHERE id BETWEEN 101 AND 200")
	s.Exec("UPDATE public.people SET city = 'tampered' WHERE id = 7")
	s.Exec("INSERT INTO public.people (id, city) VALUES (987654, 'stranger')")
}

func TestDamageIsNamedShownAndMendedInPlace(t *testing.T) {
	onEachSink(t, func(s *site) {
		t := s.t
		s.withPeople(1200)
		s.flows()
		assert.Equal(t, [5]int64{1200}, s.verify(0)["public.people"].counts())
		require.NotNil(t, s.table("public.people").Verification)

		s.Exec("CREATE VIEW public.towns AS SELECT city FROM public.people")
		s.damagePeople()
		assert.Equal(t, [5]int64{1200, 100, 1, 1}, s.verify(3)["public.people"].counts())
		named, _ := s.Command(3, "verify", rig.Pipeline, "--examples", "200")
		assert.Regexp(t, `different +id=7 +city\n`, named)
		assert.Regexp(t, `extra +id=987654\n`, named)
		assert.NotContains(t, named, "tampered")
		valued, _ := s.Command(3, "verify", rig.Pipeline, "--examples", "200", "--values")
		assert.Contains(t, valued, `city is "tampered", and "city 7" at the source`)
		assert.Equal(t, status.Diverged, s.Status().Status)
		assert.Contains(t, s.table("public.people").Doubts[0].Choices[0].Command, "--repair")

		untouched := s.Select("SELECT id, _dg_position FROM public.people WHERE id = 8")
		assert.Equal(t, [5]int64{1200, 100, 1, 1, 102}, s.verify(0, "--repair")["public.people"].counts())
		s.same(allPeople)
		assert.Equal(t, untouched, s.Select("SELECT id, _dg_position FROM public.people WHERE id = 8"))
		assert.Len(t, s.Select("SELECT * FROM public.towns"), 1200)
		assert.Equal(t, status.Running, s.Status().Status)

		events, _ := s.Command(0, "events", "--json")
		assert.Contains(t, events, string(control.ReasonDiverged))
		assert.NotRegexp(t, `tampered|stranger|city 7|[^.\d]987654`, events+s.Log())
		refusal, _ := s.Command(3, "table", "rebuild", rig.Pipeline, "public.people")
		assert.Contains(t, refusal, "the rows that a repair has written")
	})
}

func TestRepairWithNoMemberRunning(t *testing.T) {
	onEachSink(t, func(s *site) {
		w := s.withPeople(300)
		s.flows()
		s.Stop()
		s.damagePeople()
		assert.Equal(s.t, control.Mended, s.verify(0, "--repair")["public.people"].Result)
		s.same(allPeople)

		s.change("UPDATE people SET age = 0 WHERE id = 1", one(func() *kgo.Record { return w.Update(row{1, "city 1", 0}) }))
		assert.Contains(s.t, s.verify(1)["public.people"].Reason, "1 records behind Kafka, and no member is running")
	})
}

func TestScheduleMendsWithNobodyAsking(t *testing.T) {
	s := onPostgres(t)
	s.configure("verify: {every: 1s, repair: true}")
	s.withPeople(300)
	s.flows()
	s.Await("the first comparison", func() bool { return s.table("public.people").Verification != nil })
	s.damagePeople()
	s.awaitSame("public.people", allPeople)
}

func TestKeysThatSortOtherwiseInTheWarehouse(t *testing.T) {
	onEachSink(t, func(s *site) {
		w := s.Writer(debeziumsim.Table{Name: "words", Key: []string{"n", "word"}, Columns: []debeziumsim.Column{
			{Name: "n", Type: debeziumsim.Int32}, {Name: "word", Type: debeziumsim.Text}, rig.Column("v", debeziumsim.Int32),
		}})
		stems := []string{"a", "B", "é", "_z", "Z", " a", "ß", "it's", "a ", "🙂"}
		s.sql(`CREATE TABLE words (n int, word text COLLATE "und-x-icu", v int, PRIMARY KEY (word, n))`)
		s.sql("INSERT INTO words SELECT n % 3, stem || n, n FROM unnest($1::text[]) stem, generate_series(1, 150) n", stems)
		s.change("SELECT", func() (records []*kgo.Record) {
			for _, stem := range stems {
				for n := 1; n <= 150; n++ {
					records = append(records, w.Snapshot(row{n % 3, fmt.Sprint(stem, n), n}))
				}
			}
			return records
		})
		s.flows()
		assert.Equal(s.t, [5]int64{1500}, s.verify(0)["public.words"].counts())
		s.Exec("UPDATE public.words SET word = 'b7' WHERE word = 'B7'")
		assert.Equal(s.t, [5]int64{1500, 1, 1, 0, 2}, s.verify(0, "--repair")["public.words"].counts())
		s.same("SELECT n, word, v FROM public.words")
	})
}

func TestTableWithNoSnapshotIsFilled(t *testing.T) {
	onEachSink(t, func(s *site) {
		s.configure("verify: {repair: true}")
		w := s.Writer(people)
		s.sql("CREATE TABLE people (id int PRIMARY KEY, city text, age int); INSERT INTO people SELECT n, 'old', n FROM generate_series(1, 25000) n")
		s.change("INSERT INTO people VALUES (0, 'new', 0)", one(func() *kgo.Record { return w.Insert(row{0, "new", 0}) }))
		s.flows()
		s.awaitSame("public.people", "SELECT city, count(*), sum(age), sum(id) FROM public.people GROUP BY city")
	})
}

func TestTableWhoseRecordsHaveAllAgedOutIsFilled(t *testing.T) {
	s := onPostgres(t)
	w := s.withPeople(50)
	var offsets kadm.Offsets
	offsets.AddOffset(w.Topic, 0, 50, -1)
	_, err := s.Admin.DeleteRecords(t.Context(), offsets)
	require.NoError(t, err)
	s.flows()
	assert.Contains(t, s.verify(3)["public.people"].Reason, "no record left")
	assert.Equal(t, [5]int64{50, 50, 0, 0, 50}, s.verify(0, "--repair")["public.people"].counts())
	s.change("UPDATE people SET age = 0 WHERE id = 1", one(func() *kgo.Record { return w.Update(row{1, "city 1", 0}) }))
	s.flows()
	s.awaitSame("public.people", allPeople)
}

func TestRowThatTheDestinationRefusesStaysDiverged(t *testing.T) {
	s := onPostgres(t)
	s.withPeople(30)
	s.flows()
	s.Exec("DELETE FROM public.people WHERE id < 20")
	s.Exec("ALTER TABLE public.people ADD CHECK (id <> 13)")
	found := s.verify(3, "--repair")["public.people"]
	assert.Equal(t, [5]int64{30, 19, 0, 0, 18}, found.counts())
	assert.Contains(t, found.Reason, "the destination refuses it")
	assert.Equal(t, status.Diverged, s.Status().Status)
}

func TestDoubledRowInDuckDB(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.New(t, rig.DuckDB), "doubled")
	s.withPeople(5)
	s.flows()
	s.Exec("INSERT INTO public.people SELECT * FROM public.people WHERE id = 2")
	assert.Equal(t, [5]int64{5, 0, 1, 0, 1}, s.verify(0, "--repair")["public.people"].counts())
	s.same(allPeople)
}
