package source

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

// everInDoubt reports whether a table's status was ever logged with a doubt.
func (s *site) everInDoubt() (doubts []string) {
	for _, m := range s.Events(control.TableStatus) {
		doubts = append(doubts, m.Health.Incomplete...)
	}
	return doubts
}

// awaitVouched keeps a test from changing every row before the member has seen any of them at the source.
func (s *site) awaitVouched() {
	s.Await("the source to be trusted", func() bool {
		return len(s.Select("SELECT 1 FROM _dg_meta._dg_tables WHERE state LIKE '%trusted%'")) > 0
	})
}

func (s *site) takeFirstOffer() control.Message {
	s.awaitPeople(status.Paused)
	stop := s.Stops(control.ReasonSchemaDrift)
	s.Command(0, strings.Fields(stop.Choices[0].Command)[1:]...)
	return stop
}

func TestChangesThatSendNoRecordHeal(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ change, query string }{
		"a rewrite":          {"ALTER TABLE people ALTER age TYPE int USING age * 100", allPeople},
		"made again":         {"DROP TABLE people; CREATE TABLE people (id int PRIMARY KEY, city text, age int); INSERT INTO people VALUES (77, 'x', 1)", allPeople},
		"emptied":            {"TRUNCATE people", "SELECT count(*) FROM public.people"},
		"a volatile default": {"ALTER TABLE people ADD lot int DEFAULT random() * 1000", "SELECT id, lot FROM public.people"},
		"widened":            {"ALTER TABLE people ALTER age TYPE bigint USING age + 5000000000", allPeople},
		"names swapped":      {"ALTER TABLE people RENAME age TO was; ALTER TABLE people DROP was, ADD age int DEFAULT 3", allPeople},
	} {
		t.Run(name, func(t *testing.T) {
			s := onPostgres(t)
			s.configure("verify: {repair: true}")
			s.withPeople(20)
			s.flows()
			s.awaitVouched()
			if s.sql(c.change); name == "made again" {
				assert.Contains(t, s.takeFirstOffer().Summary, "replaced")
			}
			s.awaitSame("public.people", c.query)
		})
	}
}

func TestPartitionThatIsEmptiedIsDivergedWithNoRepair(t *testing.T) {
	s := onPostgres(t)
	w := s.Writer(people)
	s.change(`CREATE TABLE people (id int PRIMARY KEY, city text, age int) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF people FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF people FOR VALUES FROM (10) TO (20);
		INSERT INTO people VALUES (1, 'a', 1), (11, 'b', 2), (12, 'c', 3)`,
		func() []*kgo.Record {
			return []*kgo.Record{w.Snapshot(row{1, "a", 1}), w.Snapshot(row{11, "b", 2}), w.Snapshot(row{12, "c", 3})}
		})
	s.flows()
	s.awaitVouched()
	s.sql("CREATE TABLE next PARTITION OF people FOR VALUES FROM (20) TO (30)")
	s.Await("the new partition to be seen", func() bool {
		return s.Select("SELECT json_array_length(state::json #> ARRAY['observed', '" + w.Topic + "', 'storage']) FROM _dg_meta._dg_tables")[0] == "3"
	})
	assert.Empty(t, s.everInDoubt())
	s.sql("TRUNCATE low")
	assert.Equal(t, int64(1), s.awaitPeople(status.Diverged).Verification.Extra)
	assert.Len(t, s.Select(allPeople), 3)
}

func TestHarmlessRewriteEndsGreenByItself(t *testing.T) {
	s := onPostgres(t)
	s.withPeople(5)
	s.flows()
	s.sql("VACUUM FULL people")
	s.Await("a comparison", func() bool { return s.table("public.people").Verification != nil })
	assert.Equal(t, status.Running, s.Status().Status)
}

func TestAddedColumnGetsTheValueThatItsOldRowsHave(t *testing.T) {
	onEachSink(t, func(s *site) {
		s.withPeople(3)
		s.flows()
		tier := debeziumsim.Column{Name: "tier", Type: debeziumsim.Text, Nullable: true, Default: "gold"}
		w := s.Writer(people.Add(tier).Add(debeziumsim.Column{Name: "later", Type: debeziumsim.Int32, Nullable: true, Default: 5}))
		s.change(`ALTER TABLE people ADD tier text DEFAULT 'basic', ADD later int; ALTER TABLE people ALTER tier SET DEFAULT 'gold', ALTER later SET DEFAULT 5;
			INSERT INTO people VALUES (4, 'new', 4)`, one(func() *kgo.Record { return w.Insert(row{4, "new", 4, "gold", 5}) }))
		s.flows()
		s.same("SELECT id, tier, later FROM public.people")
		assert.Empty(s.t, s.everInDoubt())
	})
}

func TestColumnAddedToAnIdleTableArrives(t *testing.T) {
	s := onPostgres(t)
	s.withPeople(3)
	s.flows()
	s.sql("ALTER TABLE people ADD price numeric(6, 2) DEFAULT 1.5, ADD hidden int")
	s.verify(0)
	s.same("SELECT id, price, hidden FROM public.people")
	assert.Empty(t, s.everInDoubt())

	// The connector turns out to send the one as text, and not to send the other.
	w := s.Writer(people.Add(rig.Column("price", debeziumsim.Text)))
	s.change("UPDATE people SET price = 2 WHERE id = 1", one(func() *kgo.Record { return w.Update(row{1, "city 1", 1, "2.00"}) }))
	s.flows()
	s.awaitSame("public.people", "SELECT id, price FROM public.people")
	assert.Equal(t, "id|city|age|price", s.Rows("public.people")[0])
}

func TestRenameIsProvenAndADropWithAnAddIsNone(t *testing.T) {
	s := onPostgres(t)
	s.configure("schema_drift_mode: replace", "rules: {column_renamed: apply}")
	s.withPeople(3)
	s.flows()
	w := s.Writer(people.Rename("city", "town").Drop("age").Add(rig.Column("years", debeziumsim.Int32)))
	s.change("ALTER TABLE people RENAME city TO town; ALTER TABLE people DROP age, ADD years int; UPDATE people SET years = 7 WHERE id = 1",
		one(func() *kgo.Record { return w.Update(row{1, "city 1", 7}) }))
	s.flows()
	s.same("SELECT id, town, years FROM public.people")
	assert.Empty(t, s.everInDoubt())
}

func TestRenameOnAnIdleTableStopsOnceWithTheRenameOffered(t *testing.T) {
	s := onPostgres(t)
	s.withPeople(3)
	s.flows()
	s.sql("ALTER TABLE people RENAME city TO town")
	assert.Contains(t, s.takeFirstOffer().Choices[0].Command, "--rename city=town")
	w := s.Writer(people.Rename("city", "town"))
	s.change("UPDATE people SET age = 0 WHERE id = 1", one(func() *kgo.Record { return w.Update(row{1, "city 1", 0}) }))
	s.flows()
	s.same("SELECT id, town, age FROM public.people")
}

func TestRenamedTableTakesItsDestinationAlong(t *testing.T) {
	s := onPostgres(t)
	s.configure("exclude_columns: {public.people: [city]}")
	s.withPeople(3)
	s.flows()
	folk := people
	folk.Name = "folk"
	w := s.Writer(folk)
	s.change("ALTER TABLE people RENAME TO folk; INSERT INTO folk VALUES (4, 'new', 4)", one(func() *kgo.Record { return w.Insert(row{4, "new", 4}) }))
	assert.Contains(t, s.takeFirstOffer().Summary, "public.folk")
	s.awaitSame("public.folk", "SELECT id, age FROM public.folk")
	assert.Equal(t, "id|age", s.Rows("public.folk")[0])
	s.awaitPeople(status.Running)
	require.Len(t, s.verify(0), 1)
}

func TestDroppedTableIsADoubtAndIsNeverEmptied(t *testing.T) {
	s := onPostgres(t)
	s.configure("verify: {repair: true}")
	s.withPeople(3)
	s.flows()
	s.sql("DROP TABLE people")
	assert.Contains(t, s.awaitPeople(status.Incomplete).Incomplete[0], "no longer has this table")
	s.verify(1, "--repair", "--force")
	assert.Len(t, s.Select(allPeople), 3)
	s.Command(0, "table", "accept", rig.Pipeline, "public.people")
	assert.Equal(t, status.Running, s.Status().Status)
}
