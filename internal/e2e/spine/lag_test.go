package spine

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

func TestLagOfATableThatPausesWithinABatchIsWhatIsUnwritten(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.DuckDB)
	w := r.Writer(people)
	r.Send(0, w.Insert(row{0, "Lyon"}))
	r.Flows()
	r.Stop()
	r.Send(0, inserts(w, 1, 300)...)
	r.Send(0, &kgo.Record{Topic: w.Topic, Value: []byte("not Avro")}, w.Insert(row{301, "Oslo"}))
	m := r.Start()
	r.Stops(control.ReasonBadRecord)
	assert.EqualValues(t, 2, lagSeenBy(m))
	r.Await("the group's lag to follow", func() bool { return r.Status().Lag == 2 })
}

func TestLagOutlastsTheBroker(t *testing.T) {
	r, w, m := flowingPeople(t)
	r.Command(0, "pipeline", "pause", rig.Pipeline)
	r.Stops(control.ReasonManual)
	r.Send(0, inserts(w, 1, 100)...)
	r.Await("the member to see the records", func() bool { return lagSeenBy(m) == 100 })
	r.Broker.Close()
	r.Await("the member to give up its table", func() bool {
		tables := m.Tables(rig.Pipeline)
		return len(tables) == 0 || tables[0].Acquiring
	})
	assert.EqualValues(t, 100, lagSeenBy(m))
}
