package check

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/schemas"
)

// beforeAnyMigration has the stops that a capture's schema causes by itself.
var beforeAnyMigration = map[string]string{
	"pg-generated":         "public.lines column_dropped total pause",
	"pg-regex-merged":      "pg_regex_merged.kilns key_changed pause",
	"pg-router-two-tables": "public.pets key_changed pause",
}

// notForeseen has what depends on something else than a script's statements.
var notForeseen = map[string][]string{
	// The connector reads its records only after the rename, and the new name never gets one.
	"pg-lagging-connector": {"public.logins key_changed pause", "public.user_logins table_added apply"},
	"pg-outbox":            {"events.parcel table_added apply"}, // A transform makes the table.
}

// notOfTheDatabase matches what a script does to the connector, or only to pass the time.
var notOfTheDatabase = regexp.MustCompile(`(?m)^select pg_(sleep|drop_replication_slot).*$`)

// differential is a capture's script in two parts, with the settings of its connector.
type differential struct {
	*capture.Capture
	schema, migration string
	connector         string
}

func load(t *testing.T, name string) differential {
	d := differential{Capture: capture.Load(t, name)}
	d.schema, d.migration, _ = strings.Cut(notOfTheDatabase.ReplaceAllString(d.Script, ""), "-- start the connector")
	d.Connector["topic.prefix"] = strings.ReplaceAll(name, "-", "_")
	text, err := json.Marshal(d.Connector)
	require.NoError(t, err)
	d.connector = string(text)
	return d
}

func (d differential) use(s *site) (flags []string) {
	scope := "table" // Some stops have no way on.
	if strings.HasPrefix(d.Name, "mysql") {
		scope = "pipeline" // A renamed table's new name waits for the old one.
	}
	s.UseCapture(d.Name, "on_bad_record: reject", "pause_scope: "+scope, "destination: 'of_{schema}.{table}'", fmt.Sprintf("debezium: {binary_handling_mode: %s}", cmp.Or(d.Connector["binary.handling.mode"], "bytes")))
	return []string{"--connector", s.file("connector.json", d.connector)}
}

// ship gives the gate the records, and takes the first way on at each stop of a migration.
func (d differential) ship(s *site) (stops []control.Message) {
	capture.Produce(s.t, s.Brokers(), d.Records)
	for again := true; again; {
		again = false
		for _, stop := range s.Settle() {
			if slices.ContainsFunc(stops, func(met control.Message) bool { return met.ID == stop.ID }) || stop.Reason != control.ReasonSchemaDrift {
				continue
			}
			if stops = append(stops, stop); strings.Contains(stop.Choices[0].Command, "resume") {
				s.Resume(strings.Fields(stop.Choices[0].Command)[4:]...)
				again = true
			}
		}
	}
	return stops
}

// foretells requires that the verdict given beforehand has just the changes that the gate then logs, with the same actions.
func (d differential) foretells(t *testing.T, open func(t *testing.T, schema string) *site) {
	s := open(t, d.schema)
	stdout, code := s.Try(s.args(d.migration, append(d.use(s), "--json", "--offline")...)...)
	require.Contains(t, []int{0, 3}, code, stdout)
	foretold := s.parse(stdout)
	d.ship(s)
	snapshotted := func(table string) bool {
		_, bare, _ := strings.Cut(table, ".")
		return regexp.MustCompile(`create table (\w+\.)?`+regexp.QuoteMeta(bare)+`\b`).MatchString(d.schema) || bare == "pets"
	}
	logged := slices.DeleteFunc(spelt(s.Events(control.SchemaDrift)...), func(change string) bool {
		words := strings.Fields(change)
		return words[1] == "table_added" && snapshotted(words[0]) || change == beforeAnyMigration[d.Name] || slices.Contains(notForeseen[d.Name], change)
	})
	assert.ElementsMatch(t, logged, slices.DeleteFunc(changesOf(foretold), func(change string) bool { return slices.Contains(notForeseen[d.Name], change) }))
	t.Logf("%d changes", len(logged))
	if code == 3 {
		d.passesOnceApproved(t, open)
	}
}

func (d differential) passesOnceApproved(t *testing.T, open func(t *testing.T, schema string) *site) {
	s := open(t, d.schema)
	stdout, _ := s.Try(s.args(d.migration, append(d.use(s), "--json", "--approve")...)...)
	var foretold, stopped []string
	for name, f := range s.parse(stdout) {
		if f.Action.Blocks() {
			foretold = append(foretold, name)
		}
	}
	for _, stop := range d.ship(s) {
		stopped = append(stopped, stop.Table)
	}
	assert.ElementsMatch(t, foretold, stopped)
	assert.Equal(t, d.Name == "pg-uuid-key", len(stopped) > 0, "only new keys for all rows cannot be approved")
}

// createsAlike requires that each table of the schema is foretold with the very DDL that its first record gets.
func (d differential) createsAlike(t *testing.T, s *site) {
	foretold := s.check(0, d.schema, append(d.use(s), "--offline")...)
	d.ship(s)
	compared := 0
	for _, event := range s.Events(control.SchemaDrift) {
		if event.Changes[0].Kind == schemas.TableAdded {
			assert.Equal(t, event.DDL, foretold[event.Table].DDL)
			compared++
		}
	}
	assert.Positive(t, compared)
}

func TestVerdictIsWhatTheGateDoesWithEachCapture(t *testing.T) {
	t.Parallel()
	for _, name := range slices.DeleteFunc(capture.Names(), func(name string) bool { return !strings.HasPrefix(name, "pg-") }) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			load(t, name).foretells(t, func(t *testing.T, schema string) *site { return onPostgres(t, schema) })
		})
	}
}

func TestEveryTypeIsPredictedAsTheConnectorSendsIt(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"pg-types", "pg-types-text", "pg-odd-types", "pg-large-values", "pg-shop", "pg-identity-index"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			load(t, name).createsAlike(t, onPostgres(t, ""))
		})
	}
}
