// Package daemon wires a configuration's pipelines to Kafka, the registry and
// their sinks, and runs them in one process.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/driftgate/driftgate/internal/alerts"
	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/metrics"
	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/internal/statuspage"
	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/registry"
)

// Options are a daemon's settings beyond the configuration. All may be left zero.
type Options struct {
	Logger *slog.Logger
	// Member names this daemon in events and as Kafka's client id; by default its host and process id.
	Member string
	// OnCommit is called after each transaction, from many goroutines.
	OnCommit func(pipeline string, commit processor.Commit)
	// KafkaHooks gives the franz-go hooks of a pipeline's subscriber.
	KafkaHooks func(pipeline string) []kgo.Hook
	// Observe is called with each control message, recent old ones too, and must not block.
	Observe func(control.Message)
	// SourceTick is processor.Source.Tick.
	SourceTick time.Duration
}

// Daemon runs the pipelines of one configuration, once.
type Daemon struct {
	// Mux serves the configuration's http address. Routes may be added before Run.
	Mux *http.ServeMux

	config     *config.Config
	options    Options
	cluster    *clients.Cluster
	registry   *registry.Client
	warehouses *clients.Warehouses
	pipelines  []*pipeline
	listener   net.Listener
	metrics    *metrics.Metrics
	alerts     *alerts.Alerter
	page       *statuspage.Page
	// unreadable says why the control topic cannot be read, if it cannot.
	unreadable atomic.Pointer[string]
}

// New checks what it can without a network, binds the http address, and starts to
// follow the control topic. Run or RunUntilIdle must come next, and frees all that.
func New(c *config.Config, o Options) (d *Daemon, err error) {
	if err := c.NeedAll(); err != nil {
		return nil, err
	}
	o.Logger = cmp.Or(o.Logger, slog.Default())
	if o.Member == "" {
		o.Member = defaultMember()
	}
	d = &Daemon{config: c, options: o, warehouses: clients.NewWarehouses(o.Logger)}
	d.setUpMonitoring()
	d.Mux = d.routes()
	if d.registry, err = clients.NewRegistry(c); err != nil {
		return nil, err
	}
	for i := range c.Pipelines {
		p := &c.Pipelines[i]
		traits, err := clients.TraitsOf(p)
		if err != nil {
			return nil, err
		}
		d.pipelines = append(d.pipelines, &pipeline{daemon: d, config: p, sinkTraits: traits, log: o.Logger.With("pipeline", p.Name)})
		if p.Database == nil {
			continue
		}
		if d.pipelines[i].database, err = clients.OpenDatabase(c, p); err != nil {
			return nil, fmt.Errorf("pipeline %s: %w", p.Name, err)
		}
	}
	if c.HTTP != config.HTTPOff {
		if d.listener, err = net.Listen("tcp", c.HTTP); err != nil {
			return nil, fmt.Errorf("%w; set `http` to a free address, or to off", err)
		}
	}
	if d.cluster, err = clients.ConnectRecent(c, d.observe); err != nil {
		if d.listener != nil {
			_ = d.listener.Close()
		}
		return nil, err
	}
	return d, nil
}

// daemons tells apart those of one process.
var daemons atomic.Int32

func defaultMember() string {
	host, _ := os.Hostname()
	name := fmt.Sprintf("%s-%d", host, os.Getpid())
	if n := daemons.Add(1); n > 1 {
		return fmt.Sprintf("%s-%d", name, n)
	}
	return name
}

// Control returns the follower of the control topic that all the pipelines share.
func (d *Daemon) Control() *control.Follower { return d.cluster.Control }

// Addr returns the address that was bound, or nil if http is off.
func (d *Daemon) Addr() net.Addr {
	if d.listener == nil {
		return nil
	}
	return d.listener.Addr()
}

// Run runs the pipelines until ctx ends, commits what is done, and returns nil.
// A service that is out of reach is retried; only a wrong setting is an error.
func (d *Daemon) Run(ctx context.Context) error {
	stopServing, stopMonitoring := d.serveHTTP(), d.monitor()
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { d.watchControl(ctx); return nil })
	for _, p := range d.pipelines {
		running.Go(func() error {
			if err := p.run(ctx); err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, ctx.Err()) {
				return fmt.Errorf("pipeline %s: %w", p.config.Name, err)
			}
			return nil
		})
	}
	err := running.Wait()
	stopMonitoring()
	stopServing()
	d.cluster.Close()
	return errors.Join(err, d.warehouses.Close())
}

// watchControl tells why the control topic cannot be read. The follower retries
// in silence, and no data flows until it succeeds.
func (d *Daemon) watchControl(ctx context.Context) {
	for retry.Sleep(ctx, time.Second) {
		if _, ready := d.Control().View(func(*control.State) {}); ready {
			d.unreadable.Store(nil)
			continue
		}
		attempt, cancel := context.WithTimeout(ctx, 10*time.Second)
		err := d.config.Kafka.ExplainLogin(d.Control().Sync(attempt))
		cancel()
		if err != nil && ctx.Err() == nil && d.unreadable.Swap(new(err.Error())) == nil {
			d.options.Logger.Warn("waiting for the control topic", "error", err)
		}
	}
}
