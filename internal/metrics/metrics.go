// Package metrics is what a member tells Prometheus. Its names and labels are promised.
package metrics

import (
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

const prefix = "driftgate_"

// Metrics are those of one member. All methods are safe for concurrent use, and do no I/O.
type Metrics struct {
	registry *prometheus.Registry
	member   string
	started  time.Time

	events, rejected, skipped, unavailable, drift, alerts *prometheus.CounterVec
	batchSize, decoding, writing, latency                 *prometheus.HistogramVec
	client                                                clientMetrics

	// counted has the IDs of this member's drifts, since the control topic can be read again.
	counted sync.Map
}

// New returns a member's metrics. Each scrape calls snapshot.
func New(member string, pipelines []string, snapshot func() []Pipeline) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), gauges(snapshot))
	f := factory{promauto.With(registry)}
	seconds := prometheus.ExponentialBuckets(0.001, 2, 16)
	m := &Metrics{
		registry: registry, member: member, started: time.Now().Truncate(time.Millisecond), // as Kafka does
		events:      f.counter("events_total", "Records written, by operation.", "table", "op"),
		rejected:    f.counter("rejected_records_total", "Records sent to the dead-letter topic.", "table"),
		skipped:     f.counter("skipped_records_total", "Records that changed no row.", "table"),
		unavailable: f.counter("unavailable_values_total", "Large values that Debezium left out and no stored row had.", "table"),
		drift:       f.counter("drift_total", "Schema changes that this member reported.", "kind", "action"),
		alerts:      f.counter("alert_requests_total", "Requests to receivers of alerts.", "receiver", "outcome"),
		batchSize:   f.histogram("batch_records", "Records in a transaction.", prometheus.ExponentialBuckets(1, 4, 10)),
		decoding:    f.histogram("batch_decode_seconds", "Time to check and decode a batch.", seconds),
		writing:     f.histogram("batch_commit_seconds", "Time to write and commit a batch.", seconds),
		latency: f.histogram("end_to_end_seconds", "Time from the source's commit of a batch's latest record to the warehouse's.",
			prometheus.ExponentialBuckets(0.01, 2, 20)),
		client: newClientMetrics(f),
	}
	// increase() misses the first count of a series that did not begin at zero.
	for _, pipeline := range pipelines {
		for _, kind := range policy.Kinds() {
			for _, action := range policy.Actions(kind) {
				m.drift.WithLabelValues(pipeline, string(kind), string(action))
			}
		}
	}
	return m
}

// CountBilled reports a pipeline's billed bytes from now on. It may be called once for each.
func (m *Metrics) CountBilled(pipeline string, sink sinks.Biller) {
	m.registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name: prefix + "warehouse_billed_bytes_total", Help: "Bytes that the warehouse has billed for.", ConstLabels: prometheus.Labels{"pipeline": pipeline},
	}, func() float64 { return float64(sink.BytesBilled()) }))
}

// factory makes metrics whose first label is the pipeline.
type factory struct{ promauto.Factory }

func (f factory) counter(name, help string, labels ...string) *prometheus.CounterVec {
	return f.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, append([]string{"pipeline"}, labels...))
}

func (f factory) histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	return f.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, append([]string{"pipeline"}, labels...))
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// Commit counts a transaction.
func (m *Metrics) Commit(pipeline string, c processor.Commit) {
	records := c.Rejected + c.Skipped
	for _, op := range []schemas.Op{schemas.OpSnapshot, schemas.OpInsert, schemas.OpUpdate, schemas.OpDelete} {
		m.events.WithLabelValues(pipeline, c.Table, op.String())
	}
	for op, count := range c.Events {
		m.events.WithLabelValues(pipeline, c.Table, op.String()).Add(float64(count))
		records += count
	}
	m.rejected.WithLabelValues(pipeline, c.Table).Add(float64(c.Rejected))
	m.skipped.WithLabelValues(pipeline, c.Table).Add(float64(c.Skipped))
	m.unavailable.WithLabelValues(pipeline, c.Table).Add(float64(c.Unavailable))
	m.batchSize.WithLabelValues(pipeline).Observe(float64(records))
	m.decoding.WithLabelValues(pipeline).Observe(c.Decoding.Seconds())
	m.writing.WithLabelValues(pipeline).Observe(c.Writing.Seconds())
	if !c.SourceTime.IsZero() {
		m.latency.WithLabelValues(pipeline).Observe(max(time.Since(c.SourceTime).Seconds(), 0))
	}
}

// Observe takes each control message. Only the process that reported a drift
// counts it, so a sum over members and restarts has each once.
func (m *Metrics) Observe(message control.Message) {
	if message.Type != control.SchemaDrift || message.By != m.member || message.Time.Before(m.started) {
		return
	}
	if _, again := m.counted.LoadOrStore(message.ID, true); again {
		return
	}
	for _, change := range message.Changes {
		m.drift.WithLabelValues(message.Pipeline, string(change.Kind), string(change.Action)).Inc()
	}
}

// AlertRequest counts one attempt to deliver alerts.
func (m *Metrics) AlertRequest(pipeline, receiver string, err error) {
	delivered, failed := m.alerts.WithLabelValues(pipeline, receiver, "delivered"), m.alerts.WithLabelValues(pipeline, receiver, "failed")
	if err != nil {
		failed.Inc()
	} else {
		delivered.Inc()
	}
}
