package check

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

var people = rig.Table("people", rig.Column("city", debeziumsim.Text), rig.Column("age", debeziumsim.Int32), rig.Column("fax", debeziumsim.Text))

// flowing returns a site whose warehouse has that table, with one row.
func flowing(t *testing.T, settings ...string) *site {
	t.Parallel()
	s := onPostgres(t, "CREATE TABLE people (id int PRIMARY KEY, city text, age int, fax text);", settings...)
	s.Send(0, s.Writer(people).Snapshot(row{1, "Lyon", 30, "11"}))
	s.Flows()
	return s
}

func TestApprovedMigrationShipsWithNoStopAndKeepsItsData(t *testing.T) {
	for _, mode := range []string{"pause", "strict", "fail", "automate"} {
		t.Run(mode, func(t *testing.T) {
			s := flowing(t, "schema_drift_mode: "+mode)
			const migration = `ALTER TABLE people RENAME age TO years; ALTER TABLE people ALTER years TYPE bigint, DROP fax, ADD mobile text, ADD tier text DEFAULT 'basic'`
			id := s.check(0, migration, "--approve")["public.people"].Approval
			shown, _ := s.Command(0, "pipeline", "show", rig.Pipeline)
			assert.Regexp(t, `(?s)`+id+` .*migration.sql: 5 changes until .*column_renamed age renamed to 'years': apply`, shown)
			s.check(0, migration)

			next := people.Rename("age", "years").Retype("years", debeziumsim.Int64).Drop("fax").Add(rig.Column("mobile", debeziumsim.Text)).
				Add(debeziumsim.Column{Name: "tier", Type: debeziumsim.Text, Nullable: true, Default: "basic"})
			s.Send(0, s.Writer(next).Insert(row{2, "Oslo", 5_000_000_000, "22", "gold"}))
			s.Flows()
			assert.Equal(t, []string{"1|30|11|NULL|basic", "2|5000000000|NULL|22|gold"}, s.Select("SELECT id, years, fax, mobile, tier FROM people ORDER BY id"))
			s.Green()
		})
	}
}

func onlyKey(t debeziumsim.Table) row { return append(row{2}, make(row, len(t.Columns)-1)...) }

func TestOnlyWhatWasApprovedPasses(t *testing.T) {
	for name, shipped := range map[string]debeziumsim.Table{
		"another column": people.Drop("fax").Drop("city"),
		"another name":   people.Rename("city", "place"),
		"another type":   people.Retype("age", debeziumsim.Double),
	} {
		t.Run(name, func(t *testing.T) {
			s := flowing(t)
			s.check(0, "ALTER TABLE people RENAME city TO town; ALTER TABLE people DROP fax, ALTER age TYPE text", "--approve")
			s.Send(0, s.Writer(shipped).Insert(onlyKey(shipped)))
			s.Stops(control.ReasonSchemaDrift)
		})
	}
}

func TestApprovalEnds(t *testing.T) {
	s := flowing(t)
	const migration = "ALTER TABLE people DROP fax"
	s.Command(0, "pipeline", "revoke", rig.Pipeline, s.check(0, migration, "--approve")["public.people"].Approval)
	s.check(0, migration, "--approve", "--for", "1ns")
	s.check(3, migration)
	events, _ := s.Command(0, "events", "--type", "allow")
	assert.Regexp(t, `by \S+: migration.sql 1 change until`, events)
	s.Send(0, s.Writer(people.Drop("fax")).Insert(row{2, "Oslo", 9}))
	s.Stops(control.ReasonSchemaDrift)
}

func TestColumnThatIsCopiedAndSwappedIn(t *testing.T) {
	s := flowing(t)
	s.check(0, `ALTER TABLE people ADD next text; UPDATE people SET next = age || ' years'; ALTER TABLE people DROP age; ALTER TABLE people RENAME next TO age`, "--approve")
	copied := people.Add(rig.Column("next", debeziumsim.Text))
	s.Send(0, s.Writer(copied).Update(row{1, "Lyon", 30, "11", "30 years"}), s.Writer(copied.Drop("age").Rename("next", "age")).Insert(row{2, "Oslo", "22", "9 years"}))
	s.Flows()
	assert.Equal(t, []string{"1|30 years", "2|9 years"}, s.Select("SELECT id, age FROM people ORDER BY id"))
	s.Green()
}

func TestExcludedColumnStaysOutUnderItsApprovedName(t *testing.T) {
	s := flowing(t, "exclude_columns: {public.people: [fax]}")
	s.check(3, "ALTER TABLE people DROP fax, ADD copy text", "--approve")
	s.check(0, "ALTER TABLE people RENAME fax TO telefax", "--approve")
	s.Send(0, s.Writer(people.Rename("fax", "telefax")).Insert(row{2, "Oslo", 9, "22"}))
	s.Flows()
	assert.Equal(t, []string{"id", "city", "age"}, s.Columns("people"))
}

func TestRecordFromBeforeAnApprovedKeyIsNotLostInSilence(t *testing.T) {
	s := flowing(t)
	s.check(0, "ALTER TABLE people DROP CONSTRAINT people_pkey, ADD PRIMARY KEY (id, age)", "--approve")
	rekeyed := people.Drop("age").Add(debeziumsim.Column{Name: "age", Type: debeziumsim.Int32})
	rekeyed.Columns[2], rekeyed.Columns[3], rekeyed.Key = rekeyed.Columns[3], rekeyed.Columns[2], []string{"id", "age"}
	late := s.Writer(people).Delete(1)
	s.Send(1, s.Writer(rekeyed).Insert(row{2, "Oslo", 9, "22"}))
	s.Flows()
	s.Send(0, late...)
	s.Settle()
	assert.True(t, len(s.Select("SELECT 1 FROM people WHERE id = 1")) == 0 || s.Status().Status != status.Running)
}

func TestOnlineKnowsTheDestination(t *testing.T) {
	s := flowing(t, "schema_drift_mode: replace")
	s.Exec("CREATE VIEW faxes AS SELECT fax FROM people")
	s.check(0, "ALTER TABLE people DROP fax", "--offline")
	assert.Contains(t, s.check(3, "ALTER TABLE people DROP fax")["public.people"].Summary, "faxes")

	s.Restart()
	s.check(3, "ALTER TABLE people DROP city")
	s.Command(0, "pipeline", "allow", rig.Pipeline, "column_dropped=keep")
	s.check(0, "ALTER TABLE people DROP city")

	s.exec("ALTER TABLE people DROP age;")
	stdout, stderr := s.Command(0, s.args("ALTER TABLE people ADD n int")...)
	assert.NotContains(t, stdout, "'age'")
	assert.Contains(t, stderr, "lacks 'age'")
}

func TestExcludedColumnStaysOutWhenItsNameIsTakenOrReused(t *testing.T) {
	for migration, shipped := range map[string]debeziumsim.Table{
		"ALTER TABLE people RENAME fax TO was; ALTER TABLE people ADD fax text": people.Rename("fax", "was").Add(rig.Column("fax", debeziumsim.Text)),
		"ALTER TABLE people DROP city; ALTER TABLE people RENAME fax TO city":   people.Drop("city").Rename("fax", "city"),
	} {
		t.Run(migration, func(t *testing.T) {
			s := flowing(t, "exclude_columns: {public.people: [fax]}")
			s.check(0, migration, "--approve")
			values := onlyKey(shipped)
			values[slices.IndexFunc(shipped.Columns, func(c debeziumsim.Column) bool { return c.Name == "age" })+1] = "hush"
			s.Send(0, s.Writer(shipped).Insert(values))
			s.Flows()
			assert.NotContains(t, strings.Join(s.Select("SELECT * FROM people"), ""), "hush")
		})
	}
}

func TestApprovalSaysNothingOfAnotherDefault(t *testing.T) {
	s := flowing(t)
	s.check(0, "ALTER TABLE people ADD tier text", "--approve")
	s.Send(0, s.Writer(people.Add(debeziumsim.Column{Name: "tier", Type: debeziumsim.Text, Default: "basic"})).Insert(row{2, nil, nil, nil, "gold"}))
	s.Flows()
	assert.Equal(t, []string{"basic", "gold"}, s.Select("SELECT tier FROM people ORDER BY id"))
}

func TestTwoReleasesWithNoRecordBetween(t *testing.T) {
	s := flowing(t)
	const first = "ALTER TABLE people RENAME city TO town;"
	s.check(0, first, "--approve")
	s.exec(first)
	s.check(3, "ALTER TABLE people RENAME town TO place")
	s.check(0, "ALTER TABLE people RENAME town TO place", "--approve")
	s.Send(0, s.Writer(people.Rename("city", "place")).Insert(row{2, "Oslo", 9, "22"}))
	s.Flows()
	assert.Equal(t, []string{"Lyon", "Oslo"}, s.Select("SELECT place FROM people ORDER BY id"))
}
