package metrics

import (
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/sources/kafka"
)

// Pipeline is what one member knows of a pipeline at a scrape.
type Pipeline struct {
	Status status.Pipeline
	Group  string
	// Held are the member's own tables. Only it reports on them, so that sums over members are right.
	Held []kafka.TableStatus
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, append([]string{"pipeline"}, labels...), nil)
}

var (
	pipelineState = describe("pipeline_state", "1, for the pipeline's present state and the reason for it.", "state", "reason")
	tableState    = describe("table_state", "1, for the table's present state.", "table", "state")
	stopSince     = describe("stop_start_timestamp_seconds", "When an open stop began.", "table", "reason", "action")
	outage        = describe("outage", "1 while this member cannot reach a service, and otherwise 0.", "component")
	sourceSilent  = describe("source_silent", "1 while a connector has stopped sending heartbeats, and otherwise 0.")
	lastHeartbeat = describe("heartbeat_timestamp_seconds", "When a connector sent its last heartbeat.", "topic")
	lag           = describe("lag_records", "Offsets that are in Kafka and not yet in the warehouse.", "group", "table", "topic", "partition")
	freshness     = describe("freshness_seconds", "The age of the oldest record that is not yet written, or 0 if there is none.", "table")
	retentionLeft = describe("retention_left_seconds", "Time until Kafka may remove a record that is not yet written.", "table")
	retention     = describe("retention_seconds", "The shortest retention of the table's topics.", "table")
	deadLetters   = describe("dead_letters", "Rejected records that no later record or replay has made up for.", "table")
	verified      = describe("verified_timestamp_seconds", "When the table was last compared with its source.", "table")
	differing     = describe("differing_rows", "Rows that the last comparison has left different from the source, while the table is diverged.", "table")
)

// gauges works the present values out at each scrape, so that none outlives a table's move to another member.
type gauges func() []Pipeline

func (gauges) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{pipelineState, tableState, stopSince, outage, sourceSilent, lastHeartbeat, lag, freshness, retentionLeft, retention, deadLetters, verified, differing} {
		out <- d
	}
}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	for _, p := range g() {
		s := scrape{out, p, time.Now()}
		s.pipeline()
		for _, held := range p.Held {
			s.table(held)
		}
	}
}

type scrape struct {
	out chan<- prometheus.Metric
	Pipeline
	now time.Time
}

func (s scrape) set(d *prometheus.Desc, value float64, labels ...string) {
	metric, err := prometheus.NewConstMetric(d, prometheus.GaugeValue, value, append([]string{s.Status.Name}, labels...)...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(d, err)
	}
	s.out <- metric
}

func (s scrape) pipeline() {
	s.set(pipelineState, 1, string(s.Status.Status), reasonOf(s.Status))
	for _, component := range []string{"broker", "registry", "warehouse"} {
		down := slices.ContainsFunc(s.Status.Outages, func(o status.Outage) bool { return o.Component == component })
		s.set(outage, oneIf(down), component)
	}
	s.set(sourceSilent, oneIf(len(s.Status.Silences) > 0))
	for _, c := range s.Status.Heartbeats {
		if !c.Last.IsZero() {
			s.set(lastHeartbeat, float64(c.Last.Unix()), c.Topic)
		}
	}
	seen := map[[3]string]bool{}
	for _, stop := range s.Status.Stops {
		if labels := [3]string{stop.Table, string(stop.Reason), string(stop.Action)}; !seen[labels] {
			seen[labels] = true
			s.set(stopSince, float64(stop.Time.Unix()), labels[:]...)
		}
	}
}

// reasonOf gives a code. The sentence in Reason would make a series of each error.
func reasonOf(p status.Pipeline) string {
	if stop, held := status.Gravest(p.Stops); held {
		return string(stop.Reason)
	}
	if p.Status == status.Retrying {
		return p.Outages[0].Component
	}
	return ""
}

func (s scrape) table(held kafka.TableStatus) {
	for _, p := range held.Partitions {
		s.set(lag, float64(p.Lag()), s.Group, held.Table, p.Partition.Topic, strconv.Itoa(int(p.Partition.Number)))
	}
	if waited, known := status.Backlog(held, s.now); known {
		s.set(freshness, waited.Seconds(), held.Table)
	}
	if left, known := status.RetentionLeft(held, s.now); known {
		s.set(retentionLeft, left.Seconds(), held.Table)
		s.set(retention, held.Retention.Seconds(), held.Table)
	}
	if i := slices.IndexFunc(s.Status.Tables, func(t status.Table) bool { return t.ID == held.Table }); i >= 0 {
		s.set(tableState, 1, held.Table, string(s.Status.Tables[i].Status))
		s.set(deadLetters, float64(s.Status.Tables[i].DeadLetters), held.Table)
		s.verification(s.Status.Tables[i])
	}
}

func (s scrape) verification(t status.Table) {
	if v := t.Verification; v != nil {
		s.set(verified, float64(v.At.Unix()), t.ID)
		s.set(differing, oneIf(t.Diverged)*float64(v.Missing+v.Extra+v.Different-v.Mended), t.ID)
	}
}
