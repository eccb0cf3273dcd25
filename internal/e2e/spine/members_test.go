package spine

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

func tables(r *rig.Rig, count int, change func(debeziumsim.Table) debeziumsim.Table) (writers []*debeziumsim.Writer) {
	for i := range count {
		writers = append(writers, r.Writer(change(rig.Table(fmt.Sprint("t", i), text("city")))))
	}
	return writers
}

func unchanged(t debeziumsim.Table) debeziumsim.Table { return t }

func awaitShare(r *rig.Rig, tables int, members ...*rig.Member) {
	r.Await("the tables to be shared out", func() bool {
		for _, m := range members {
			if len(m.Tables(rig.Pipeline)) != tables {
				return false
			}
		}
		return true
	})
}

// refuseOffsetCommits leaves the warehouse as the only one who knows how far the group has got.
func refuseOffsetCommits(r *rig.Rig) {
	r.Broker.ControlKey(int16(kmsg.OffsetCommit), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.Broker.KeepControl()
		commit := request.(*kmsg.OffsetCommitRequest)
		response := commit.ResponseKind().(*kmsg.OffsetCommitResponse)
		for _, topic := range commit.Topics {
			refused := kmsg.OffsetCommitResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
			for _, p := range topic.Partitions {
				refused.Partitions = append(refused.Partitions,
					kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: kerr.OffsetMetadataTooLarge.Code})
			}
			response.Topics = append(response.Topics, refused)
		}
		return response, nil, true
	})
}

func TestTableThatMovesBeforeKafkaHasItsOffsetIsNotAppendedTwice(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	r.Configure("write_mode: append")
	refuseOffsetCommits(r)
	writers, id := tables(r, 2, unchanged), 0
	wave := func() {
		for range 6 {
			id++
			for _, w := range writers {
				r.Send(int32(id%rig.Partitions), w.Insert(row{id, "Lyon"}))
			}
		}
	}
	first := r.Start()
	wave()
	r.Flows()
	second := r.Start()
	wave()
	awaitShare(r, 1, first, second)
	wave()
	first.Stop()
	wave()
	r.Flows()
	for i := range writers {
		assert.Equal(t, []string{"24|24"}, r.Select(fmt.Sprintf("SELECT count(*), count(DISTINCT id) FROM public.t%d", i)))
	}
}

func TestPauseOutlastsARestart(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		before, after := r.Writer(people), r.Writer(people.Drop("city"))
		r.Send(0, before.Insert(row{1, "Lyon"}), after.Insert(row{2}))
		stop := r.Stops(control.ReasonSchemaDrift)
		r.Stop()
		r.Send(1, after.Insert(row{3}))
		r.Command(3, "run", "--until-idle")
		assert.Equal(t, []string{"id|city", "1|Lyon"}, r.Rows("public.people"))
		assert.Equal(t, stop.ID, r.Status().Stops[0].ID)

		queued, _ := r.Command(0, "pipeline", "resume", rig.Pipeline, "--keep", "city")
		assert.Contains(t, queued, "queued")
		r.Command(0, "run", "--until-idle")
		assert.Equal(t, []string{"id|city", "1|Lyon", "2|NULL", "3|NULL"}, r.Rows("public.people"))
		assert.Equal(t, []string{"column_dropped city pause"}, r.Changes("public.people"))
	})
}

func TestPauseHoldsEveryMemberAndResumeFreesThemAll(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	writers := tables(r, 4, unchanged)
	send := func(id int, writers []*debeziumsim.Writer) {
		for _, w := range writers {
			r.Send(int32(id%rig.Partitions), w.Insert(row{id, "Lyon"}))
		}
	}
	send(1, writers)
	r.Flows()
	writers[0] = r.Writer(writers[0].Table.Rename("city", "town"))
	send(2, writers[:1])
	r.Stops(control.ReasonSchemaDrift)

	r.Stop()
	send(3, writers)
	send(4, writers)
	awaitShare(r, 2, r.Start(), r.Start())
	r.Stops(control.ReasonSchemaDrift)
	const counts = "SELECT (SELECT count(*) FROM public.t0), (SELECT count(*) FROM public.t1), (SELECT count(*) FROM public.t2), (SELECT count(*) FROM public.t3)"
	assert.Equal(t, []string{"1|1|1|1"}, r.Select(counts))

	r.Resume("--rename", "city=town")
	r.Flows()
	assert.Equal(t, []string{"4|3|3|3"}, r.Select(counts))
}

func TestMemberWhoseTableWasClaimedStartsFromTheStoredOffsets(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	r.Configure("write_mode: append")
	w := r.Writer(people)
	r.Send(0, w.Insert(row{1, "Lyon"}))
	r.Flows()
	r.Exec("UPDATE _dg_meta._dg_tables SET epoch = epoch + 100")
	r.Send(0, w.Insert(row{2, "Oslo"}))
	r.Flows()
	assert.Equal(t, []string{"id|city", "1|Lyon", "2|Oslo"}, r.Rows("public.people"))
}
