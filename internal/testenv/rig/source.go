package rig

import (
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
)

// Table returns a table in schema public, keyed by an integer id, with these nullable columns after it.
func Table(name string, columns ...debeziumsim.Column) debeziumsim.Table {
	t := debeziumsim.Table{Name: name, Key: []string{"id"}, Columns: []debeziumsim.Column{{Name: "id", Type: debeziumsim.Int32}}}
	t.Columns = append(t.Columns, columns...)
	return t
}

// Column returns a nullable column.
func Column(name string, t debeziumsim.Type) debeziumsim.Column {
	return debeziumsim.Column{Name: name, Type: t, Nullable: true}
}

// Writer registers a version of a table, and creates its topic if need be.
// Records take their place in the source's order when they are made, not when they are sent.
func (r *Rig) Writer(t debeziumsim.Table) *debeziumsim.Writer {
	w, err := r.Connector.Writer(r.T.Context(), t)
	require.NoError(r.T, err)
	r.CreateTopic(w.Topic)
	return w
}

// CreateTopic makes a topic unless it exists.
func (r *Rig) CreateTopic(topic string) {
	if _, err := r.Admin.CreateTopic(r.T.Context(), Partitions, 1, nil, topic); !errors.Is(err, kerr.TopicAlreadyExists) {
		require.NoError(r.T, err)
	}
}

// Send writes copies of the records to one partition, so that they can be sent again.
func (r *Rig) Send(partition int32, records ...*kgo.Record) {
	r.T.Helper()
	copies := make([]*kgo.Record, len(records))
	for i, record := range records {
		copies[i] = &kgo.Record{
			Topic: record.Topic, Partition: partition, Key: record.Key, Value: record.Value,
			Headers: record.Headers, Timestamp: record.Timestamp,
		}
	}
	require.NoError(r.T, r.Client.ProduceSync(r.T.Context(), copies...).FirstErr())
}

// UseCapture points the configuration at a capture's registry, with these settings, and creates its empty topics.
func (r *Rig) UseCapture(name string, settings ...string) *capture.Capture {
	c := capture.Load(r.T, name)
	r.RegistryURL = c.Registry(r.T)
	r.Configure(settings...)
	c.CreateTopics(r.T, r.Brokers())
	return c
}

// Source makes a database with a script, and has the connector's records name it. It returns a pipeline's setting for it.
// The database has no replication slot, so a repair from it needs --force.
func (r *Rig) Source(script string) (setting string) {
	dsn := pgtest.DSN(r.T)
	conn, err := pgx.Connect(r.T.Context(), dsn)
	require.NoError(r.T, err)
	defer conn.Close(r.T.Context())
	_, err = conn.Exec(r.T.Context(), script)
	require.NoError(r.T, err)
	r.Connector, err = debeziumsim.NewConnector(conn.Config().Database, r.RegistryURL)
	require.NoError(r.T, err)
	return fmt.Sprintf("source: {type: postgres, dsn: %q}", dsn)
}
