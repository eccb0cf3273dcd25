//go:build compat

package compat

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hamba/avro/v2/ocf"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

// visitEveryState is the tour's route. Each step begins where the one before it ended.
func (t *tour) visitEveryState() {
	people, payments := t.newTable("people"), t.newTable("payments")
	people.insert(2)
	payments.insert(2)
	t.visitMistakes()
	t.visitStopped()

	m := t.join(t.program)
	t.visitRunning()
	t.visitDrift(people)
	t.visitOutage(people)
	t.visitRebuild(people)
	t.visitDeadLetters(people)
	t.visitFailure(payments)
	t.visitLog()
	m.Stop()
	t.seen.add("exit code: %d from `run` at SIGTERM", m.exitCode())

	t.try("while failed", "run", "--until-idle")
	t.visitLoad()
}

func (t *tour) visitMistakes() {
	require.NoError(t.T, os.WriteFile(filepath.Join(t.Dir, "wrong.yaml"), []byte("no_such_key: 1\n"), 0o600))
	t.try("as an unknown command", "no-such-command")
	t.try("as an unknown command", "pipeline no-such-command")
	t.try("with an unknown flag", "monitor", "--no-such-flag")
	t.try("with an unknown key", "monitor", "--config", "wrong.yaml")
	t.try("with no configuration", "monitor", "--config", "absent.yaml")
	t.try("with an unknown pipeline", "pipeline show", "no-such-pipeline")
	t.try("with a new file", "init", "--config", "new.yaml")
	t.try("with a file that exists", "init", "--config", "new.yaml")
}

func (t *tour) visitStopped() {
	t.try("while stopped", "monitor", "--exit-code")
	t.try("while stopped", "pipeline allow", rig.Pipeline, "type_narrowed=keep", "--table", "public.other")
	t.try("with records to read", "run", "--until-idle")
	t.try("with all in order", "doctor")
	t.try("with no change", "check")
}

func (t *tour) visitRunning() {
	t.Broker.ControlKey(int16(kmsg.Heartbeat), func(request kmsg.Request) (kmsg.Response, error, bool) {
		throttled := request.ResponseKind().(*kmsg.HeartbeatResponse)
		throttled.ThrottleMillis = 1
		return throttled, nil, true
	})
	t.awaitMetric("driftgate_kafka_throttled_seconds_total")
	t.awaitMetric("driftgate_retention_seconds")
	t.look("running")
	t.try("with sound SQL", "query", rig.Pipeline, "SELECT id FROM public.people")
	t.try("with wrong SQL", "query", rig.Pipeline, "SELECT id FROM public.absent")
	t.try("while running", "pipeline pause", rig.Pipeline, "--reason", "maintenance")
	t.try("after a pause", "pipeline resume", rig.Pipeline)
	t.try("with no stop", "pipeline resume", rig.Pipeline)
}

func (t *tour) visitDrift(people *table) {
	people.rename("city", "town")
	t.try("with a change that would block", "check")
	people.insert(1)
	t.look("paused")
	t.awaitAlert("SCHEMA_DRIFT")
	t.awaitMetric("driftgate_alert_requests_total")
	t.try("with no choice", "pipeline resume", rig.Pipeline)
	t.try("at a drift", "pipeline resume", rig.Pipeline, "--rename", "city=town", "--dry-run")
	t.try("at a drift", "pipeline resume", rig.Pipeline, "--rename", "city=town")
	t.awaitMetric("driftgate_end_to_end_seconds_count")
	t.look("running")
}

func (t *tour) visitOutage(people *table) {
	people.add("mood", debeziumsim.Text)
	t.Registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	people.insert(1)
	t.look("retrying")
	t.try("with the registry down", "doctor")
	t.Registry.ClearInterceptors()
	t.await("the outage to end", func(p pipelineStatus) bool { return p.Status == "running" && p.Lag == 0 })
}

func (t *tour) visitRebuild(people *table) {
	t.try("while running", "table rebuild", rig.Pipeline, people.name(), "--from-snapshot")
	people.snapshot(people.ids()...)
	t.look("incomplete")
	t.await("the snapshot to be read", func(p pipelineStatus) bool { return p.Lag == 0 })
	t.try("during a rebuild", "table rebuild", rig.Pipeline, people.name(), "--finish")
}

func (t *tour) visitDeadLetters(people *table) {
	damaged := people.writer.Insert(people.newRow(99))
	damaged.Value = damaged.Value[:9]
	t.Send(0, damaged)
	t.look("paused")
	t.try("at a bad record", "pipeline resume", rig.Pipeline, "--reject-all")
	t.look("degraded")
	t.try("while degraded", "dlq list", rig.Pipeline)
	t.try("with a letter that does not decode", "dlq replay", rig.Pipeline)
	t.try("with an unknown decision", "pipeline revoke", rig.Pipeline, "no-such-decision")
}

func (t *tour) visitFailure(payments *table) {
	payments.drop("city")
	payments.insert(1)
	t.look("failed")
	t.try("while failed", "pipeline resume", rig.Pipeline)
	t.awaitAlert(payments.name())
}

func (t *tour) visitLog() {
	t.try("at the end", "events")
	t.try("at the end", "events", "--type", "table_status")
	t.try("at the end", "events", "--type", "joined")
}

func (t *tour) visitLoad() {
	file, err := os.Create(filepath.Join(t.Dir, "rows.avro"))
	require.NoError(t.T, err)
	defer file.Close()
	encoder, err := ocf.NewEncoder(`{"type":"record","name":"Row","fields":[{"name":"id","type":"int"}]}`, file)
	require.NoError(t.T, err)
	require.NoError(t.T, encoder.Encode(struct {
		ID int `avro:"id"`
	}{1}))
	require.NoError(t.T, encoder.Close())
	require.NoError(t.T, os.WriteFile(filepath.Join(t.Dir, "damaged.avro"), []byte("Obj\x01"), 0o600))
	t.try("with a sound file", "load", rig.Pipeline, "--table", "public.loaded", "--key", "id", "rows.avro")
	t.try("with a damaged file", "load", rig.Pipeline, "--table", "public.loaded", "damaged.avro")
}

// awaitAlert waits until the webhook has been told of something. Alerts come in order, so it has all the earlier ones too.
func (t *tour) awaitAlert(text string) {
	t.await("an alert about "+text, func(pipelineStatus) bool {
		return slices.ContainsFunc(t.received(), func(body string) bool { return strings.Contains(body, text) })
	})
}
