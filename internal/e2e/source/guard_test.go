package source

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/doctor"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

func TestRepairFromAnotherDatabaseIsRefused(t *testing.T) {
	s := onPostgres(t)
	s.Configure()
	s.withPeople(40)
	s.flows()
	s.Stop()
	other := pgtest.Private(t, sourceSettings...)
	require.NoError(t, prepare(other))
	refused := func(why string) {
		t.Helper()
		s.configure()
		assert.Contains(t, s.verify(1, "--repair")["public.people"].Reason, why)
		assert.Len(t, s.Select(allPeople), 40)
	}
	const create = "CREATE TABLE people (id int PRIMARY KEY, city text, age int)"
	own := s.dsn

	wrong, dsn := newDatabase(t, other, "elsewhere")
	s.dsn = dsn
	_, err := wrong.Exec(t.Context(), create)
	require.NoError(t, err)
	refused(`the source is "elsewhere"`)

	wrong, s.dsn = newDatabase(t, other, s.name)
	refused("the source has no table public.people")
	for _, step := range [][2]string{
		{create, "it has no replication slot"},
		{"INSERT INTO people SELECT n, 'city ' || n, n FROM generate_series(1, 39) n", "it has no replication slot"},
		{"TRUNCATE people", "it has no replication slot"},
		{"SELECT pg_create_logical_replication_slot('other', 'pgoutput')", "it lacks the rows that the table got last"},
	} {
		_, err = wrong.Exec(t.Context(), step[0])
		require.NoError(t, err)
		refused(step[1])
	}
	s.dsn = own
	s.configure()
	s.verify(0)
}

func TestWhatTheRoleCannotSeeIsNamed(t *testing.T) {
	s := onPostgres(t)
	s.withPeople(10)
	s.flows()
	s.sql("ALTER TABLE people ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON people USING (id < 3)")
	assert.Contains(t, s.verify(1, "--repair")["public.people"].Reason, `ALTER ROLE "reader" BYPASSRLS`)
	s.sql("ALTER TABLE people DISABLE ROW LEVEL SECURITY; REVOKE SELECT ON people FROM reader")
	assert.Contains(t, s.verify(1, "--repair")["public.people"].Reason, `GRANT SELECT ON "public"."people" TO "reader"`)
	s.same(allPeople)
	assert.Equal(t, status.Running, s.Status().Status)
}

func TestSourceThatIsDownHoldsUpOnlyTheComparison(t *testing.T) {
	s := onPostgres(t)
	s.dsn = "postgres://reader:hush-hush@127.0.0.1:1/" + s.name
	s.configure("verify: {every: 1s}")
	w := s.withPeople(3)
	s.flows()
	w = s.Writer(w.Table.Add(rig.Column("note", people.Columns[1].Type)))
	s.change("ALTER TABLE people ADD note text; UPDATE people SET note = 'n' WHERE id = 1", one(func() *kgo.Record { return w.Update(row{1, "city 1", 1, "n"}) }))
	s.flows()
	s.same("SELECT id, note FROM public.people")
	s.Await("the cause to show", func() bool { return s.table("public.people").Unverified != "" })
	assert.Equal(t, status.Running, s.Status().Status)
	_, stderr := s.Command(1, "verify", rig.Pipeline)
	assert.Contains(t, stderr, "the source cannot be read now")
	assert.NotContains(t, stderr+s.Log()+s.table("public.people").Unverified, "hush-hush")
}

func TestDoctorAsksTheSource(t *testing.T) {
	s := onPostgres(t)
	s.withPeople(1)
	s.sql(`CREATE TABLE idle (id int PRIMARY KEY); CREATE PUBLICATION p FOR TABLE idle, people WITH (publish = 'insert');
		ALTER TABLE people REPLICA IDENTITY NOTHING, ADD twice int GENERATED ALWAYS AS (2 * age) STORED; REVOKE SELECT ON people FROM reader;
		CREATE TABLE unpublished (id int PRIMARY KEY)`)
	s.Writer(rig.Table("unpublished"))
	stdout, _ := s.Try("doctor", "--json")
	var findings []doctor.Finding
	require.NoError(t, json.Unmarshal([]byte(stdout), &findings), stdout)
	var found []string
	for _, f := range findings {
		found = append(found, fmt.Sprint(f.Check, f.Objects))
	}
	assert.Subset(t, found, []string{
		"replica_identity[public.people]", "publication[p]", "publication[public.unpublished]", "generated_columns[public.people.twice]",
		"source[public.people]", "tables_without_topics[public.idle]",
	})
	assert.NotContains(t, found, "unsent_columns[]")
}
