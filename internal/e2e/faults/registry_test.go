package faults

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

// These have the same bytes on the wire, so either decodes the other's records, wrongly.
var (
	cityFirst    = people.Add(rig.Column("country", debeziumsim.Text))
	countryFirst = cityFirst.Drop("city").Add(rig.Column("city", debeziumsim.Text))
)

// reuseID wipes the registry, and gives the old writer's id to the other schema.
func reuseID(r *rig.Rig, old *debeziumsim.Writer) *debeziumsim.Writer {
	r.Registry.Reset()
	w := r.Writer(countryFirst)
	require.Equal(r.T, old.ValueID, w.ValueID)
	return w
}

func fromRestartedConnector(record *kgo.Record) *kgo.Record {
	record.Headers = slices.Clone(record.Headers)
	at := slices.IndexFunc(record.Headers, func(h kgo.RecordHeader) bool { return h.Key == "__debezium.context.runId" })
	record.Headers[at].Value = []byte("01900000-0000-7000-8000-000000000002")
	return record
}

func TestReusedSchemaIDStopsAMemberThatHasTheOldSchemaCached(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	old := r.Writer(cityFirst)
	r.Send(0, old.Insert(row{1, "Lyon", "France"}))
	r.Flows()
	r.Send(0, fromRestartedConnector(reuseID(r, old).Insert(row{2, "Norway", "Oslo"})))
	assert.Contains(t, r.Stops(control.ReasonStateLost).Summary, "the registry now gives another schema")
	assert.Equal(t, []string{"id|city|country", "1|Lyon|France"}, r.Rows("public.people"))

	r.Resume("--restart")
	r.Flows()
	assert.Equal(t, []string{"id|city|country", "1|Lyon|France", "2|Oslo|Norway"}, r.Rows("public.people"))
	assert.Equal(t, status.Incomplete, r.Status().Status)
}

func TestReusedSchemaIDStopsOldRecordsUntilTheRegistryIsRestored(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	old := r.Writer(cityFirst)
	r.Send(0, old.Insert(row{1, "Lyon", "France"}))
	r.Flows()
	r.Stop()
	r.Send(0, old.Insert(row{2, "Oslo", "Norway"}))
	reuseID(r, old)
	assert.Contains(t, r.Stops(control.ReasonStateLost).Summary, "the registry now gives another schema")
	assert.Equal(t, []string{"id|city|country", "1|Lyon|France"}, r.Rows("public.people"))

	r.Registry.Reset()
	r.Writer(cityFirst)
	r.Resume()
	r.Flows()
	assert.Equal(t, []string{"id|city|country", "1|Lyon|France", "2|Oslo|Norway"}, r.Rows("public.people"))
	assert.Equal(t, status.Running, r.Status().Status)
}
