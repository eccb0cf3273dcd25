//go:build warehouses

package warehouses

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/emulator"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

// to gives the answer to each request whose body has a text.
func (a answer) to(text string) emulator.Fault {
	return func(w http.ResponseWriter, r emulator.Request, _ func()) bool {
		if !strings.Contains(r.Body, text) {
			return false
		}
		w.WriteHeader(a.status)
		_, _ = io.WriteString(w, a.body)
		return true
	}
}

func testDoctor(t *testing.T, s site) {
	s.Writer(rig.Table("unwritten"))
	stdout, _ := s.Command(0, "doctor")
	assert.Contains(t, stdout, "reached the warehouse")
	for _, r := range s.proxy.Take() {
		assert.NotContains(t, r.Body, "CREATE")
	}

	s.proxy.Inject(s.wrongLogin.to(""))
	stdout, stderr := s.Command(1, "doctor")
	assert.Regexp(t, "check the user and its key|check credentials_file", stdout)
	assert.NotContains(t, stdout+stderr, emulator.Password)
}

// awaitHeartbeats returns once the broker has had that many more of the group's heartbeats.
func awaitHeartbeats(r *rig.Rig, count int32) {
	var seen atomic.Int32
	r.Broker.ControlKey(kmsg.Heartbeat.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		seen.Add(1)
		return nil, nil, false
	})
	r.Await("the member's heartbeats", func() bool { return seen.Load() >= count })
}

func testBadRecordAndIdle(t *testing.T, s site) {
	s.configure("pause_scope: table")
	events, quiet := s.Writer(rig.Table("events", rig.Column("due", debeziumsim.Date))), s.Writer(rig.Table("quiet"))
	s.Send(0, quiet.Insert(row{1}), events.Insert(row{1, time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)}),
		events.Insert(row{2, time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)}))
	assert.Contains(t, s.Stops(control.ReasonBadRecord).Summary, "the years 1 to 9999")
	assert.Equal(t, []string{"1|9999-12-31"}, s.Select("SELECT id, due FROM public.events"))

	// One table is stopped and one has caught up. A slow machine cannot make this fail.
	s.proxy.Take()
	s.Status()
	awaitHeartbeats(s.Rig, 7) // They span three seconds, in which each of the member's checks runs more than once.
	assert.Empty(t, s.proxy.Take(), "an idle pipeline costs nothing")
}

// testUnknownOutcomeAndQuota appends, so that a batch written twice would show.
func testUnknownOutcomeAndQuota(t *testing.T, s site) {
	s.configure("write_mode: append")
	w := s.Writer(rig.Table("visits"))
	s.Send(0, w.Insert(row{1}))
	s.Flows()

	for i, applied := range []bool{true, false} {
		var lost atomic.Bool
		s.proxy.Inject(func(w http.ResponseWriter, r emulator.Request, forward func()) bool {
			if !strings.Contains(r.Body, "COMMIT") || lost.Swap(true) {
				return false
			}
			if applied {
				forward()
			}
			_, _ = io.WriteString(w, "<html>a gateway's page</html>")
			return true
		})
		s.Send(0, w.Insert(row{2 + i}))
		s.Flows()
		assert.True(t, lost.Load())
	}

	s.proxy.Inject(s.overQuota.to("INSERT INTO"))
	s.Send(0, w.Insert(row{4}))
	s.Await("the status to show the quota", func() bool {
		now := s.Status()
		return now.Status == status.Retrying && strings.Contains(now.Outages[0].Summary, "exceeded its quota")
	})
	s.proxy.Inject(nil)
	s.Flows()
	assert.Equal(t, []string{"1", "2", "3", "4"}, s.Select("SELECT id FROM public.visits ORDER BY id"))
}
