package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/sources/kafka"
)

// statusTimeout is how long Status waits for the brokers before it tells what this member knows alone.
const statusTimeout = 2 * time.Second

func (d *Daemon) routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if obstacles := d.obstacles(); len(obstacles) > 0 {
			http.Error(w, strings.Join(obstacles, "\n"), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(d.page.Status(r.Context())) // the client has gone
	})
	mux.Handle("GET /metrics", d.metrics.Handler())
	d.page.Mount(mux)
	return mux
}

func (d *Daemon) serveHTTP() (stop func()) {
	if d.listener == nil {
		return func() {}
	}
	d.options.Logger.Info("serving the status page, metrics and health", "url", "http://"+d.listener.Addr().String())
	server := &http.Server{Handler: d.Mux, ReadHeaderTimeout: 10 * time.Second}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(d.listener) }) // it ends with Close
	return func() {
		_ = server.Close()
		serving.Wait()
	}
}

// obstacles lists why the daemon is not ready. A stop is none: it would block the rollout that carries its fix.
func (d *Daemon) obstacles() (obstacles []string) {
	if _, ready := d.Control().View(func(*control.State) {}); !ready {
		obstacles = append(obstacles, "the control topic has not been read")
	}
	for _, p := range d.pipelines {
		outages := p.outages()
		for _, component := range slices.Sorted(maps.Keys(outages)) {
			obstacles = append(obstacles, fmt.Sprintf("%s cannot reach the %s", p.config.Name, component))
		}
		if p.flow.Load() == nil {
			obstacles = append(obstacles, p.config.Name+" has not started")
		}
	}
	return obstacles
}

// Status reports on each pipeline, also while the brokers are out of reach.
func (d *Daemon) Status(ctx context.Context) []status.Pipeline {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	statuses := make([]status.Pipeline, len(d.pipelines))
	var asking sync.WaitGroup
	for i, p := range d.pipelines {
		asking.Go(func() { statuses[i] = p.status(ctx) })
	}
	asking.Wait()
	return statuses
}

// Tables describes the tables of a pipeline that this member holds. It does no I/O.
func (d *Daemon) Tables(pipeline string) []kafka.TableStatus {
	if p := d.pipeline(pipeline); p != nil {
		return p.tables()
	}
	return nil
}

// pipeline returns nil if there is none of that name.
func (d *Daemon) pipeline(name string) *pipeline {
	for _, p := range d.pipelines {
		if p.config.Name == name {
			return p
		}
	}
	return nil
}

func (p *pipeline) status(ctx context.Context) (s status.Pipeline) {
	k := p.daemon.cluster
	group, err := k.Group(ctx, p.config)
	self := status.Self{Member: p.daemon.options.Member, Outages: p.outages(), Connectors: p.connectors()}
	if err != nil {
		group = p.lastKnownGroup()
		self.LagStale = true
		self.Outages["broker"] = cmp.Or(self.Outages["broker"], err.Error())
	}
	if k.View(ctx, func(state *control.State) { s = status.Of(p.config, state, group, self) }) != nil {
		self.Outages["broker"] = cmp.Or(self.Outages["broker"], "the control topic has not been read")
		s = status.Of(p.config, new(control.State), group, self)
	}
	return s
}

func (p *pipeline) lastKnownGroup() (group kafka.GroupStatus) {
	for _, table := range p.tables() {
		for _, partition := range table.Partitions {
			group.Partitions = append(group.Partitions, kafka.GroupPartition{Partition: partition.Partition, Lag: partition.Lag()})
		}
	}
	return group
}
