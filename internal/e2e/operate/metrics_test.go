package operate

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/internal/testenv/stack/child"
	"github.com/driftgate/driftgate/processor/control"
)

// sum adds up, over members, the series of a metric that have these labels.
func sum(r *rig.Rig, members []*rig.Member, metric string, labels ...string) (total float64) {
	for _, m := range members {
		for line := range strings.Lines(get(r.T, urlOf(m)+"/metrics")) {
			matches := strings.HasPrefix(line, "driftgate_"+metric+"{")
			for _, label := range labels {
				matches = matches && strings.Contains(line, label)
			}
			if matches {
				value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
				require.NoError(r.T, err)
				total += value
			}
		}
	}
	return total
}

func TestMetricsThroughAPauseAndARestart(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	configure(r, "")
	r.Connector.Now = func() time.Time { return time.Now().Add(-time.Hour) }
	before, after := r.Writer(people), r.Writer(people.Drop("city"))
	members := []*rig.Member{r.Start(), r.Start()}
	await := func(want float64, metric string, labels ...string) {
		t.Helper()
		r.Await(fmt.Sprint(metric, labels, " to be ", want), func() bool { return sum(r, members, metric, labels...) == want })
	}
	r.Send(0, before.Insert(row{1, "Lyon"}), before.Insert(row{2, "Oslo"}), before.Update(row{1, "Bern"}), after.Insert(row{3}))
	r.Stops(control.ReasonSchemaDrift)
	await(2, "events_total", `op="insert"`, `table="public.people"`)
	await(1, "events_total", `op="update"`)
	await(2, "pipeline_state", `reason="SCHEMA_DRIFT"`, `state="paused"`)
	await(1, "drift_total", `action="pause"`, `kind="column_dropped"`)
	await(1, "lag_records", `group="main"`, `partition="0"`, `topic="shop.public.people"`)
	r.Send(1, after.Insert(row{4}), after.Insert(row{5}))
	await(3, "lag_records")
	assert.Positive(t, sum(r, members, "kafka_fetched_records_total"))
	for _, m := range members {
		get(t, urlOf(m)+"/readyz")
	}

	r.Stop()
	members = []*rig.Member{r.Start()}
	await(3, "lag_records")
	r.Await("the waiting record's age", func() bool { return sum(r, members, "freshness_seconds") >= 3600 })
	assert.InDelta(t, (7*24-1)*3600, sum(r, members, "retention_left_seconds"), 600)
	assert.Zero(t, sum(r, members, "drift_total"))
	r.Resume("--accept")
	await(1, "pipeline_state", `state="running"`)
	await(0, "lag_records")
	await(0, "freshness_seconds")
	await(0, "stop_start_timestamp_seconds")
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"check", "config", "prometheus.yml"}, {"test", "rules", "rules_test.yml"}} {
		cmd := exec.CommandContext(t.Context(), program(t, "prometheus", "promtool"), args...)
		cmd.Dir = examples + "monitoring"
		out, err := cmd.CombinedOutput()
		assert.NoError(t, err, string(out))
	}
}

// startPrometheus runs the example's configuration, faster and against one member, and returns its URL.
func startPrometheus(t *testing.T, binary string, m *rig.Member) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(examples+"monitoring")))
	file := filepath.Join(dir, "prometheus.yml")
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	text = []byte(strings.NewReplacer("driftgate:9464", m.Addr().String(), "5s", "1s").Replace(string(text)))
	require.NoError(t, os.WriteFile(file, text, 0o600))
	port, err := child.FreePort()
	require.NoError(t, err)
	cmd := exec.Command(binary, "--config.file", file, "--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", child.Address(port))
	process, err := child.Start(cmd, filepath.Join(dir, "log"), syscall.SIGKILL)
	require.NoError(t, err)
	t.Cleanup(process.Stop)
	base := "http://" + child.Address(port)
	require.NoError(t, process.Await(time.Minute, func(context.Context) error {
		response, err := http.Get(base + "/-/ready")
		if err == nil && response.Body.Close() == nil && response.StatusCode != http.StatusOK {
			err = fmt.Errorf("it answered %s", response.Status)
		}
		return err
	}))
	return base
}

// hasData reports whether a query gives a number.
func hasData(t *testing.T, prometheus, query string) bool {
	var answer struct {
		Data struct {
			Result []struct{ Value [2]json.RawMessage }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(get(t, prometheus+"/api/v1/query?query="+url.QueryEscape(query))), &answer))
	for _, series := range answer.Data.Result {
		if string(series.Value[1]) != `"NaN"` {
			return true
		}
	}
	return false
}

func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	text, err := os.ReadFile(examples + "monitoring/grafana/dashboards/driftgate.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	for _, panel := range dashboard.Panels {
		require.NotEmpty(t, panel.Targets)
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$pipeline", rig.Pipeline, "$__rate_interval", "5m").Replace(target.Expr))
		}
	}
	return queries
}

func TestEveryPanelAndRuleHasDataInPrometheus(t *testing.T) {
	t.Parallel()
	binary, promtool := program(t, "prometheus", "prometheus"), program(t, "prometheus", "promtool")
	r := rig.New(t, rig.Postgres)
	source := r.Source("CREATE TABLE people (id int PRIMARY KEY, city text); INSERT INTO people VALUES (1, 'Lyon')")
	configure(r, newWebhook(t).setting("webhook"), source, "verify: {every: 1h}")
	before := r.Writer(people)
	r.Send(0, before.Snapshot(row{1, "Lyon"}))
	m := r.Start()
	r.Flows()
	r.Await("a comparison", func() bool { return r.Status().Tables[0].Verification != nil })
	prometheus := startPrometheus(t, binary, m)
	r.Await("a first scrape", func() bool { return hasData(t, prometheus, "driftgate_events_total") })
	r.Send(0, before.Insert(row{2, "Oslo"}), r.Writer(people.Retype("city", debeziumsim.Int32)).Insert(row{3, 1}))

	rules, err := os.ReadFile(examples + "monitoring/rules.yml")
	require.NoError(t, err)
	queries := append(dashboardQueries(t), regexp.MustCompile(`driftgate_\w+`).FindAllString(string(rules), -1)...)
	for _, query := range append(queries, `ALERTS{alertname="DriftgatePaused", alertstate="firing", reason="SCHEMA_DRIFT"}`) {
		r.Await("data for "+query, func() bool { return hasData(t, prometheus, query) })
	}

	page := get(t, urlOf(m)+"/metrics")
	lint := exec.CommandContext(t.Context(), promtool, "check", "metrics")
	lint.Stdin = strings.NewReader(page)
	out, err := lint.CombinedOutput()
	assert.NoError(t, err, string(out))
	manual, err := os.ReadFile("../../../docs/monitoring.md")
	require.NoError(t, err)
	for _, name := range regexp.MustCompile(`# TYPE driftgate_(\w+)`).FindAllStringSubmatch(page, -1) {
		assert.True(t, strings.Contains(string(manual), "`"+name[1]+"`"), "the manual lacks %s", name[1])
	}
}
