package daemon

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/driftgate/driftgate/internal/alerts"
	"github.com/driftgate/driftgate/internal/heartbeat"
	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/processor/control"
)

const (
	// heartbeatInterval is the time between two looks, unless source_silence asks for a quicker answer.
	heartbeatInterval = 5 * time.Second
	heartbeatTimeout  = 15 * time.Second
	longestGrace      = time.Minute
)

// connectors returns what was last seen of the pipeline's connectors. It does no I/O.
func (p *pipeline) connectors() []heartbeat.Connector {
	if last := p.heartbeats.Load(); last != nil {
		return *last
	}
	return nil
}

// reconnectGrace is how long a connector gets to reach brokers that were down.
func (p *pipeline) reconnectGrace() time.Duration {
	return min(cmp.Or(p.config.SourceSilence.Limit, longestGrace), longestGrace)
}

// watchHeartbeats keeps connectors current, and logs when a silence begins and ends, until ctx ends.
func (p *pipeline) watchHeartbeats(ctx context.Context) {
	interval := min(max(p.reconnectGrace()/5, 200*time.Millisecond), heartbeatInterval)
	p.lookAtHeartbeats(ctx)
	for retry.Sleep(ctx, interval) {
		p.lookAtHeartbeats(ctx)
	}
}

// lookAtHeartbeats looks once. Just after an outage, which kept the connector from Kafka too, it begins no silence.
func (p *pipeline) lookAtHeartbeats(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, heartbeatTimeout)
	defer cancel()
	grace, began := p.reconnectGrace(), time.Now()
	connectors, err := p.daemon.cluster.Heartbeats(ctx, p.config)
	// The client outwaits a short outage, which then shows only as a slow answer.
	if err != nil || time.Since(began) > max(grace/3, time.Second) {
		p.brokersFailed.Store(time.Now().UnixMilli())
	}
	if err != nil {
		p.log.Debug("cannot look at the heartbeats", "error", err) // the outage is reported elsewhere
		return
	}
	var open bool
	_, ready := p.daemon.Control().View(func(s *control.State) { open = s.Pipeline(p.config.Name).Silence.Reason == control.ReasonSilent })
	if !open && time.Since(time.UnixMilli(p.brokersFailed.Load())) < grace {
		if !ready { // a silence may be open, and must not be ended
			return
		}
		heartbeat.Excuse(connectors)
	}
	p.heartbeats.Store(&connectors)
	p.logSilence(ctx, connectors)
}

// logSilence publishes the notice that is due, if any. What fails is found again by the next look.
func (p *pipeline) logSilence(ctx context.Context, connectors []heartbeat.Connector) {
	var notice control.Message
	var due bool
	_, ready := p.daemon.Control().View(func(s *control.State) { notice, due = alerts.SilenceNotice(p.config.Name, s, connectors) })
	if !ready || !due {
		return
	}
	// Members can disagree, by their clocks or their settings, and would then begin and end silences in turn.
	members, err := p.daemon.members(ctx, p.config.Name)
	notice.By = p.daemon.options.Member
	if err != nil || len(members) == 0 || slices.Min(members) != notice.By {
		return
	}
	if p.daemon.Control().Publish(ctx, notice) == nil {
		p.log.Warn(notice.Summary, "event", notice.Type, "reason", notice.Reason)
	}
}
