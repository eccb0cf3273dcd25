package rig

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/daemon"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/sources"
)

// Member is a running daemon.
type Member struct {
	*daemon.Daemon
	rig    *Rig
	config *config.Config
	cancel context.CancelFunc
	ended  chan error
}

// Start adds a member under the present configuration. It finds the topics
// that exist now at once, and later ones within seconds.
func (r *Rig) Start() *Member {
	r.T.Helper()
	c, err := config.Load(r.ConfigPath())
	require.NoError(r.T, err)
	r.started++
	name := fmt.Sprintf("member-%d", r.started)
	d, err := daemon.New(c, daemon.Options{Member: name, SourceTick: 300 * time.Millisecond, Logger: slog.New(slog.NewTextHandler(r, nil)).With("by", name)})
	require.NoError(r.T, err)
	ctx, cancel := context.WithCancel(context.Background())
	m := &Member{Daemon: d, rig: r, config: c, cancel: cancel, ended: make(chan error, 1)}
	go func() { m.ended <- d.Run(ctx) }()
	r.members = append(r.members, m)
	return m
}

// Stop ends the member in good order.
func (m *Member) Stop() {
	m.cancel()
	m.rig.members = slices.DeleteFunc(m.rig.members, func(other *Member) bool { return other == m })
	require.NoError(m.rig.T, <-m.ended)
}

// Stop ends every member.
func (r *Rig) Stop() {
	for len(r.members) > 0 {
		r.members[0].Stop()
	}
}

// Restart replaces the members with one that has these settings.
func (r *Rig) Restart(settings ...string) {
	r.Stop()
	r.Configure(settings...)
	r.Start()
}

// Settle starts a member if none is running, and waits until no command is open and every
// table has caught up or is held. It returns the open stops.
func (r *Rig) Settle() (stops []control.Message) {
	r.T.Helper()
	if len(r.members) == 0 {
		r.Start()
	}
	var quiet <-chan struct{}
	r.Await("every table to catch up or stop", func() bool {
		// An answer is logged a moment before the work that it starts, so it takes two quiet looks.
		previous := quiet
		stops, quiet = r.look()
		return quiet != nil && quiet == previous
	})
	return stops
}

// look returns the open stops and, if nothing is left to do, the mark of the control state that it saw.
func (r *Rig) look() (stops []control.Message, state <-chan struct{}) {
	first := r.members[0]
	pipeline, busy := &first.config.Pipelines[0], false
	require.NoError(r.T, first.Control().Sync(r.T.Context()))
	state, ready := first.Control().View(func(s *control.State) {
		stops, busy = status.Stops(pipeline, s), len(s.Pipeline(Pipeline).Tasks) > 0
	})
	ends, err := r.Admin.ListEndOffsets(r.T.Context())
	if err != nil || busy || !ready {
		return stops, nil
	}
	written := map[sources.Partition]int64{}
	for _, m := range r.members {
		for _, table := range m.Tables(Pipeline) {
			for _, p := range table.Partitions {
				if !table.Acquiring {
					written[p.Partition] = p.Next
				}
			}
		}
	}
	for topic, partitions := range ends {
		route, read := pipeline.Route(topic)
		if !read || strings.HasPrefix(topic, "__") || !first.config.Reads(pipeline)(topic) {
			continue
		}
		held := slices.ContainsFunc(stops, func(stop control.Message) bool { return status.Holds(stop, Pipeline, route.ID) })
		for number, end := range partitions {
			if next, owned := written[sources.Partition{Topic: topic, Number: number}]; !held && (!owned || next != end.Offset) {
				return stops, nil
			}
		}
	}
	return stops, state
}

// Flows is Settle, and requires that nothing is stopped.
func (r *Rig) Flows() {
	r.T.Helper()
	var summaries []string
	for _, stop := range r.Settle() {
		summaries = append(summaries, string(stop.Reason)+": "+stop.Summary)
	}
	require.Empty(r.T, strings.Join(summaries, "\n"), "no stop was expected")
}

// Stops is Settle, and requires one stop, for this reason.
func (r *Rig) Stops(reason control.Reason) control.Message {
	r.T.Helper()
	stops := r.Settle()
	require.Len(r.T, stops, 1, "one stop was expected")
	require.Equal(r.T, reason, stops[0].Reason, stops[0].Summary)
	return stops[0]
}
