package spine

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

// diskBroker takes the place of a rig's broker. It keeps its logs in files, so that it can be restarted and a log can be cut.
type diskBroker struct {
	rig  *rig.Rig
	dir  string
	port int
}

func newDiskBroker(r *rig.Rig) *diskBroker {
	b := &diskBroker{rig: r, dir: r.T.TempDir(), port: int(netip.MustParseAddrPort(r.Brokers()[0]).Port())}
	r.Broker.Close()
	b.start(b.port)
	r.T.Cleanup(func() {
		r.Stop()
		r.Broker.Close()
	})
	return b
}

func (b *diskBroker) start(port int) {
	cluster, err := kfake.NewCluster(kfake.Ports(port), kfake.DataDir(b.dir), kfake.GroupMinSessionTimeout(time.Second))
	require.NoError(b.rig.T, err)
	b.rig.Broker = cluster
}

func (b *diskBroker) logDir(topic string) string {
	return filepath.Join(b.dir, "partitions", topic+"-0")
}

// replica copies a topic's first partition as it is now.
func (b *diskBroker) replica(topic string) (dir string) {
	dir = b.rig.T.TempDir()
	require.NoError(b.rig.T, os.CopyFS(dir, os.DirFS(b.logDir(topic))))
	return dir
}

// failOver makes a replica the leader. It takes records on another port, so that no member sees its log before those.
func (b *diskBroker) failOver(topic, replica string, records ...*kgo.Record) {
	r := b.rig
	r.Broker.Close()
	require.NoError(r.T, os.RemoveAll(b.logDir(topic)))
	require.NoError(r.T, os.CopyFS(b.logDir(topic), os.DirFS(replica)))
	b.start(0)
	elect(r, topic)
	b.send(records...)
	r.Broker.Close()
	b.start(b.port)
}

// send writes to the first partition as a new producer, since a cut log has forgotten the old one's sequence numbers.
func (b *diskBroker) send(records ...*kgo.Record) {
	r := b.rig
	client, err := kgo.NewClient(kgo.SeedBrokers(r.Brokers()...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	require.NoError(r.T, err)
	defer client.Close()
	require.NoError(r.T, client.ProduceSync(r.T.Context(), records...).FirstErr())
}

func elect(r *rig.Rig, topic string) {
	require.NoError(r.T, r.Broker.MoveTopicPartition(topic, 0, r.Broker.LeaderFor(topic, 0)))
}

func inserts(w *debeziumsim.Writer, firstID, count int) (records []*kgo.Record) {
	for i := range count {
		records = append(records, w.Insert(row{firstID + i, "Lyon"}))
	}
	return records
}

func TestLogThatLostItsTailIsStateLost(t *testing.T) {
	t.Parallel()
	const kept, lost = 10, 5
	for _, member := range []string{"running", "down"} {
		for _, added := range []int{0, lost, 2 * lost} {
			t.Run(fmt.Sprintf("member %s, %d new records", member, added), func(t *testing.T) {
				t.Parallel()
				r := rig.New(t, rig.DuckDB)
				broker, w := newDiskBroker(r), r.Writer(people)
				r.Send(0, inserts(w, 0, kept)...)
				replica := broker.replica(w.Topic)
				r.Send(0, inserts(w, 100, lost)...)
				r.Flows()
				if member == "down" {
					r.Stop()
				}
				broker.failOver(w.Topic, replica, inserts(w, 200, added)...)
				if member == "down" {
					r.Start()
				}

				stop := awaitStop(r, control.ReasonStateLost)
				assert.Contains(t, stop.Summary, "cut short")
				assert.Contains(t, stop.Choices[0].Command, "--restart")
				r.Resume("--restart")
				broker.send(inserts(w, 300, 1)...)
				r.Flows()
				assert.Equal(t, []string{fmt.Sprint(kept + lost + added + 1)}, r.Select("SELECT count(*) FROM public.people"))
				r.Await("the table to show as incomplete", func() bool { return r.Status().Status == status.Incomplete })
			})
		}
	}
}

func TestChangeOfLeaderIsNoAlarm(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.DuckDB)
	r.Configure("write_mode: append")
	w := r.Writer(people)
	r.Send(0, inserts(w, 0, 3)...)
	r.Flows()
	elect(r, w.Topic)
	r.Send(0, inserts(w, 100, 3)...)
	r.Flows()
	r.Stop()
	elect(r, w.Topic)
	r.Send(0, inserts(w, 200, 3)...)
	r.Flows()
	assert.Equal(t, []string{"9"}, r.Select("SELECT count(*) FROM public.people"))
	assert.Empty(t, r.Events(control.Stop))
}
