package daemon

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka"
)

const (
	warehouseComponent = "warehouse"
	// waitingInterval is the time between two looks at the group while the warehouse is locked.
	waitingInterval = time.Second
)

// openSink waits for as long as another process holds the warehouse's file, and shows that in the status.
func (p *pipeline) openSink(ctx context.Context) (sinks.Sink, error) {
	waiting, stop := context.WithCancel(ctx)
	var showing sync.WaitGroup
	defer p.locked.Store(nil)
	defer showing.Wait()
	defer stop()
	return p.daemon.warehouses.Open(ctx, p.config, func(cause error) {
		if p.locked.Swap(new(cause.Error())) == nil {
			p.log.Warn("waiting for the warehouse", "error", cause)
			showing.Go(func() { p.showWaiting(waiting) })
		}
	})
}

// showWaiting keeps this member in its group until ctx ends, since only the outage of a
// live member counts. It stays out while another member works: that one has the
// file and needs the tables, and this one is only standing by.
func (p *pipeline) showWaiting(ctx context.Context) {
	place := placeholder{pipeline: p}
	defer place.leave()
	for {
		if err := p.showWaitingOnce(ctx, &place); err != nil && ctx.Err() == nil {
			p.log.Debug("cannot show that the warehouse is locked; trying again", "error", err)
		}
		if !retry.Sleep(ctx, waitingInterval) {
			return
		}
	}
}

func (p *pipeline) showWaitingOnce(ctx context.Context, place *placeholder) error {
	d := p.daemon
	members, err := d.members(ctx, p.config.Name)
	if err != nil {
		return err
	}
	causes, err := p.warehouseOutages(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(members, func(name string) bool { return name != d.options.Member && causes[name] == "" }) {
		place.leave()
		return nil
	}
	// The outage comes first, so that the member is never seen without it.
	if cause := *p.locked.Load(); causes[d.options.Member] != cause {
		outage := control.Message{
			Type: control.Outage, Pipeline: p.config.Name, By: d.options.Member,
			Component: warehouseComponent, Summary: cause,
		}
		if err := d.Control().Publish(ctx, outage); err != nil {
			return err
		}
	}
	return place.join(ctx)
}

// warehouseOutages returns the logged cause for each member that cannot reach the warehouse.
func (p *pipeline) warehouseOutages(ctx context.Context) (map[string]string, error) {
	causes := map[string]string{}
	err := p.daemon.cluster.View(ctx, func(state *control.State) {
		for _, outage := range state.Pipeline(p.config.Name).Outages {
			if outage.Component == warehouseComponent {
				causes[outage.By] = outage.Summary
			}
		}
	})
	return causes, err
}

// placeholder is a member of a pipeline's group that reads nothing.
type placeholder struct {
	pipeline *pipeline
	// subscriber is nil while it is out of the group.
	subscriber *kafka.Subscriber
}

// join gives no instance id, so that leaving frees the tables at once.
func (h *placeholder) join(ctx context.Context) error {
	if h.subscriber != nil {
		return nil
	}
	d := h.pipeline.daemon
	c := h.pipeline.config
	subscriber, err := kafka.NewSubscriber(kafka.SubscriberConfig{
		Client: d.cluster.Options(), Group: c.Group, ClientID: d.options.Member,
		Match: d.config.Reads(c), Ledger: closedLedger{c}, Undivided: true,
		SessionTimeout: d.config.Kafka.SessionTimeout, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	h.subscriber = subscriber
	_, err = subscriber.Subscribe(ctx, c.Source())
	return err
}

func (h *placeholder) leave() {
	if h.subscriber != nil {
		_ = h.subscriber.Close() // It never fails.
		h.subscriber = nil
	}
}

// closedLedger is a sources.Ledger that grants no table.
type closedLedger struct{ config *config.Pipeline }

func (l closedLedger) TableOf(topic string) (string, bool) {
	route, read := l.config.Route(topic)
	return route.ID, read
}

func (closedLedger) Acquire(ctx context.Context, _ string, _ []sources.Log) (sources.Grant, error) {
	<-ctx.Done()
	return sources.Grant{}, ctx.Err()
}

func (closedLedger) TopicRemoved(context.Context, string) {}
