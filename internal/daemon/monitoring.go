package daemon

import (
	"cmp"
	"context"
	"sync"

	"github.com/driftgate/driftgate/internal/alerts"
	"github.com/driftgate/driftgate/internal/metrics"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/statuspage"
	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/sources/kafka"
)

// setUpMonitoring makes the metrics, the alerts and the status page. It starts nothing.
func (d *Daemon) setUpMonitoring() {
	var names []string
	for i := range d.config.Pipelines {
		names = append(names, d.config.Pipelines[i].Name)
	}
	d.metrics = metrics.New(d.options.Member, names, d.snapshot)
	d.page = statuspage.New(d.options.Member, d.config.Pipelines, d)
	d.alerts = alerts.New(alerts.Config{
		Receivers: d.config.Alerts, Pipelines: names, Member: d.options.Member, Members: d.members,
		OnRequest: d.metrics.AlertRequest, Logger: d.options.Logger,
	})
}

// monitor runs until stop, which comes after the pipelines' end so that their last alerts go out.
func (d *Daemon) monitor() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { d.alerts.Run(ctx, d.Control()) })
	running.Go(func() { d.page.Run(ctx) })
	for _, p := range d.pipelines {
		running.Go(func() { p.watchRetention(ctx) })
		running.Go(func() { p.watchHeartbeats(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func (d *Daemon) observe(m control.Message) {
	d.metrics.Observe(m)
	d.alerts.Observe(m)
	d.page.Observe(m)
	if d.options.Observe != nil {
		d.options.Observe(m)
	}
}

func (p *pipeline) onCommit(commit processor.Commit) {
	for _, count := range commit.Events {
		p.events.Add(int64(count))
	}
	p.daemon.metrics.Commit(p.config.Name, commit)
	if onCommit := p.daemon.options.OnCommit; onCommit != nil {
		onCommit(p.config.Name, commit)
	}
}

func (d *Daemon) members(ctx context.Context, pipeline string) (names []string, err error) {
	// The lag of no topic is asked for.
	group, err := kafka.DescribeGroup(ctx, d.cluster.Options(), d.pipeline(pipeline).config.Group, func(string) bool { return false })
	for _, m := range group.Members {
		names = append(names, m.ClientID)
	}
	return names, err
}

// snapshot tells what this member knows without asking anyone.
func (d *Daemon) snapshot() (all []metrics.Pipeline) {
	for _, p := range d.pipelines {
		s := metrics.Pipeline{Group: p.config.Group, Held: p.tables()}
		group, self := p.lastKnownGroup(), status.Self{Member: d.options.Member, Outages: p.outages(), Connectors: p.connectors()}
		if _, ready := d.Control().View(func(state *control.State) { s.Status = status.Of(p.config, state, group, self) }); !ready {
			self.Outages["broker"] = cmp.Or(self.Outages["broker"], "the control topic has not been read")
			s.Status = status.Of(p.config, new(control.State), group, self)
		}
		all = append(all, s)
	}
	return all
}

// Histories returns the schema history of each table of a pipeline that this member holds.
func (d *Daemon) Histories(pipeline string) map[string][]processor.Revision {
	if f := d.pipeline(pipeline).flow.Load(); f != nil {
		return f.gate.Histories()
	}
	return nil
}

// Progress returns the lag of this member's tables of a pipeline, and how many events it has written.
func (d *Daemon) Progress(pipeline string) statuspage.Progress {
	p := d.pipeline(pipeline)
	progress := statuspage.Progress{Events: p.events.Load(), LagStale: p.outages()["broker"] != ""}
	for _, table := range p.tables() {
		progress.Lag += table.Lag()
	}
	return progress
}
