package policy

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

type row = debeziumsim.Row

const (
	placeholder = "__debezium_unavailable_value"
	perTable    = "pause_scope: table"
)

func text(name string) debeziumsim.Column    { return rig.Column(name, debeziumsim.Text) }
func integer(name string) debeziumsim.Column { return rig.Column(name, debeziumsim.Int32) }

// rows returns a table of schema public on one line: its columns, then its rows.
func rows(r *rig.Rig, table string) string {
	r.T.Helper()
	return strings.Join(r.Rows("public."+table), " ")
}

func selected(r *rig.Rig, sql string) string {
	r.T.Helper()
	return strings.Join(r.Select(sql), " ")
}

func typeOf(r *rig.Rig, table, column string) string {
	r.T.Helper()
	return selected(r, "SELECT lower(data_type) FROM information_schema.columns WHERE table_name = '"+table+"' AND column_name = '"+column+"'")
}

func tablesLike(r *rig.Rig, pattern string) string {
	r.T.Helper()
	return selected(r, "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public' AND table_name LIKE '"+pattern+"' ORDER BY 1")
}

// stopped settles, and returns the open stops by table, without the schema.
func stopped(r *rig.Rig) map[string]control.Message {
	r.T.Helper()
	stops := map[string]control.Message{}
	for _, stop := range r.Settle() {
		stops[strings.TrimPrefix(stop.Table, "public.")] = stop
	}
	return stops
}

func resume(r *rig.Rig, table string, flags ...string) {
	r.T.Helper()
	r.Resume(append([]string{"--table", "public." + table}, flags...)...)
}

func refused(r *rig.Rig, table string, flags ...string) string {
	r.T.Helper()
	return r.Refused(append([]string{"--table", "public." + table}, flags...)...)
}

func health(r *rig.Rig, table string) status.Table {
	r.T.Helper()
	tables := r.Status().Tables
	at := slices.IndexFunc(tables, func(t status.Table) bool { return t.Name == "public."+table })
	require.GreaterOrEqual(r.T, at, 0, "monitor does not list %s", table)
	return tables[at]
}

// awaitRunning waits out a rebuild.
func awaitRunning(r *rig.Rig) {
	r.T.Helper()
	r.Await("the status to be running", func() bool { return r.Status().Status == status.Running })
}

func decode[T any](r *rig.Rig, code int, args ...string) (result T) {
	r.T.Helper()
	stdout, _ := r.Command(code, append(args, "--json")...)
	require.NoError(r.T, json.Unmarshal([]byte(stdout), &result), stdout)
	return result
}

// verdicts spells out a message's changes as "column_added note apply".
func verdicts(m control.Message) (changes []string) {
	for _, c := range m.Changes {
		changes = append(changes, strings.Join(strings.Fields(string(c.Kind)+" "+c.Column+" "+string(c.Action)), " "))
	}
	return changes
}

// deadLetters reads the whole dead-letter topic.
func deadLetters(r *rig.Rig) (letters []*kgo.Record) {
	const topic = rig.Pipeline + ".dlq"
	ends, err := r.Admin.ListEndOffsets(r.T.Context(), topic)
	require.NoError(r.T, err)
	var total int64
	for _, end := range ends[topic] {
		total += max(end.Offset, 0)
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(r.Brokers()...), kgo.ConsumeTopics(topic))
	require.NoError(r.T, err)
	defer client.Close()
	for int64(len(letters)) < total {
		fetches := client.PollFetches(r.T.Context())
		require.NoError(r.T, fetches.Err())
		letters = append(letters, fetches.Records()...)
	}
	return letters
}

func header(record *kgo.Record, name string) string {
	for _, h := range record.Headers {
		if h.Key == name {
			return string(h.Value)
		}
	}
	return ""
}
