// Package catchup waits until a table has all that its source had done at some moment, and until
// a replica has all that the table has. Only then does a difference between the two mean anything.
package catchup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/mirror"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/internal/store"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/database"
)

// Behind says what a wait was given up on. Another may succeed.
type Behind string

func (b Behind) Error() string { return string(b) }

// Table returns a table as it is committed now.
type Table func(context.Context) (decide.Facts, error)

// Config sets up a Waiter. The fields from Logs on are those of processor.Source.
type Config struct {
	Source    database.Database
	Warehouse *store.Warehouse
	// Quiet is how long a connector that gives no other sign must have sent nothing.
	Quiet, Patience time.Duration
	Logs            func(ctx context.Context, topics []string) ([]sources.Log, error)
	Heartbeat       func(ctx context.Context, topic string) (last time.Time, sent bool)
	Running         func(ctx context.Context) bool
}

// Waiter serves the tables of one pipeline. It is safe for concurrent use.
type Waiter struct {
	Config
	mu sync.Mutex
	// sent has, by connector, the last moment of which all is known to be in Kafka.
	sent map[string]database.Server
}

// New returns a Waiter.
func New(c Config) *Waiter { return &Waiter{Config: c, sent: map[string]database.Server{}} }

// Until asks until there is no reason left to wait. It gives up with the reason once nothing has moved for the Patience.
func (w *Waiter) Until(ctx context.Context, ask func() (reason string, moved bool, err error)) error {
	backoff := retry.Backoff{First: 20 * time.Millisecond, Max: 500 * time.Millisecond}
	if w.Warehouse.Metered() {
		backoff = retry.Backoff{First: time.Second, Max: 15 * time.Second}
	}
	for movedAt := time.Now(); ; {
		reason, moved, err := ask()
		switch {
		case reason == "" || err != nil:
			return err
		case moved:
			movedAt = time.Now()
		case time.Since(movedAt) > w.Patience:
			return Behind(reason)
		}
		if !retry.Sleep(ctx, backoff.Next()) {
			return ctx.Err()
		}
	}
}

// Pass returns once the table has all that the source had committed at a moment.
func (w *Waiter) Pass(ctx context.Context, table Table, moment database.Server) error {
	if err := w.awaitSent(ctx, table, moment); err != nil {
		return err
	}
	return w.Drain(ctx, table)
}

// Drain returns once the table has all that Kafka has now.
func (w *Waiter) Drain(ctx context.Context, table Table) error {
	f, err := table(ctx)
	if err != nil {
		return err
	}
	logs, err := w.Logs(ctx, slices.Collect(maps.Keys(f.Progress.Streams)))
	if err != nil {
		return err
	}
	var before int64
	return w.Until(ctx, func() (string, bool, error) {
		if f, err = table(ctx); err != nil {
			return "", false, err
		}
		var lag int64
		for _, log := range logs {
			lag += max(log.End-max(f.Progress.Next(log.Partition.Topic, log.Partition.Number), log.Start), 0)
		}
		moved := lag != before
		if before = lag; lag == 0 {
			return "", true, nil
		}
		reason := fmt.Sprintf("it is %d records behind Kafka", lag)
		if stalled := w.Stalled(ctx, f); stalled != "" {
			return "", false, Behind(reason + ", and " + stalled)
		}
		return reason + ", and gets no further; `driftgate monitor` says why", moved, nil
	})
}

// Stalled says why waiting for a table's owner is of no use, or is empty.
func (w *Waiter) Stalled(ctx context.Context, f decide.Facts) string {
	switch {
	case f.Orders.Held:
		return "is stopped; resume it first"
	case w.Running != nil && !w.Running(ctx):
		return "no member is running; start `driftgate run` first"
	}
	return ""
}

// awaitSent returns once the connector has put into Kafka all that the source had committed at a moment.
func (w *Waiter) awaitSent(ctx context.Context, table Table, moment database.Server) error {
	f, err := table(ctx)
	if err != nil {
		return err
	}
	stream := f.State.LiveStreams()[0]
	connector := mirror.Connector(f.State, stream)
	w.mu.Lock()
	known, ok := w.sent[connector]
	w.mu.Unlock()
	if ok && known.Identity == moment.Identity && moment.Position.Words != [3]uint64{} && moment.Position.Compare(known.Position) <= 0 {
		return nil
	}
	s := &sending{Waiter: w, moment: moment, connector: connector, topic: order.TopicOf(stream), quietSince: time.Now()}
	s.beat, _ = w.Heartbeat(ctx, s.topic)
	if err := w.Until(ctx, func() (string, bool, error) { return s.ask(ctx, table) }); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sent[connector] = moment
	return nil
}

// sending is one wait for a connector.
type sending struct {
	*Waiter
	moment           database.Server
	connector, topic string
	// beat is the last heartbeat from before the wait, and offsets adds up those of the connector's tables.
	beat       time.Time
	offsets    int64
	quietSince time.Time
}

// snapshotQuiet is how many times as long a connector must be quiet after a snapshot's row, since a snapshot has pauses.
const snapshotQuiet = 3

// ask goes by a later record if there is one. An idle source sends none, and then the connector must be seen to have nothing to send.
func (s *sending) ask(ctx context.Context, table Table) (reason string, moved bool, err error) {
	f, err := table(ctx)
	if err != nil || s.isLater(store.Snapshot{State: f.State, Progress: f.Progress}) {
		return "", true, err
	}
	peers, err := s.Warehouse.Peers(ctx, sinks.TableID{Pipeline: f.Pipeline})
	if err != nil {
		return "", false, err
	}
	var offsets int64
	for _, peer := range peers {
		if s.isLater(peer) {
			return "", true, nil
		}
		offsets += s.offsetsOf(peer)
	}
	if moved = offsets != s.offsets; moved {
		s.offsets = offsets
		s.quietSince = time.Now()
	}
	server, err := s.Source.Server(ctx)
	if err != nil {
		return "", moved, err
	}
	if confirmed, reason := bySlots(server.Slots, s.moment.Position); confirmed || reason != "" {
		s.quietSince = time.Now()
		return reason, moved, nil
	}
	if beat, sent := s.Heartbeat(ctx, s.topic); sent && !beat.After(s.beat) {
		return "the connector has sent no heartbeat meanwhile, so it may have changes yet to send; check it in Kafka Connect", moved, nil
	}
	quiet := s.Quiet
	if f.Progress.Track(f.State.LiveStreams()[0]).InSnapshot && time.Since(f.Progress.At) < snapshotQuiet*quiet {
		quiet *= snapshotQuiet
	}
	if time.Since(s.quietSince) < quiet {
		return "the connector is still sending earlier changes", moved, nil
	}
	return "", moved, nil
}

// isLater reports whether a table has a record of the connector that was committed after the moment. The connector sends in that order.
func (s *sending) isLater(table store.Snapshot) bool {
	return slices.ContainsFunc(table.State.LiveStreams(), func(stream string) bool {
		track := table.Progress.Track(stream)
		dated := track.Latest.Position.Kind == s.moment.Position.Kind && !track.InSnapshot
		return dated && mirror.Connector(table.State, stream) == s.connector && track.Latest.Time > s.moment.Now.UnixMicro()
	})
}

func (s *sending) offsetsOf(table store.Snapshot) (sum int64) {
	for _, stream := range table.State.LiveStreams() {
		if mirror.Connector(table.State, stream) != s.connector {
			continue
		}
		for _, cursor := range table.Progress.Peek(order.TopicOf(stream)).Cursors {
			sum += cursor.Next
		}
	}
	return sum
}

// bySlots tells what PostgreSQL knows of its readers. Which slot is the connector's is not known, so it goes only by what all have in common.
func bySlots(slots []database.Slot, at schemas.Position) (confirmed bool, behind string) {
	every := func(holds func(database.Slot) bool) bool {
		return len(slots) > 0 && !slices.ContainsFunc(slots, func(s database.Slot) bool { return !holds(s) })
	}
	switch {
	case every(func(s database.Slot) bool { return s.Confirmed.Compare(at) >= 0 }):
		return true, ""
	case every(func(s database.Slot) bool { return !s.Active }):
		return false, fmt.Sprintf("no connector is reading the source's slot %s, so changes may be waiting there; start the connector", slots[0].Name)
	case every(func(s database.Slot) bool {
		return !s.Active || s.Sent.Kind != schemas.NoPosition && s.Sent.Compare(at) < 0
	}):
		return false, "the connector has not read the source's log that far"
	}
	return false, ""
}

// Has reports whether a server has the latest change of each of a table's streams.
func Has(server database.Server, f decide.Facts) bool {
	return !slices.ContainsFunc(f.State.LiveStreams(), func(stream string) bool { return !has(server, f.Progress.Track(stream)) })
}

func has(server database.Server, track order.Track) bool {
	latest, replica := track.Latest, server.Replica
	at := schemas.Position{Kind: latest.Position.Kind, Words: [3]uint64{latest.Position.Words[0]}}
	switch at.Kind {
	case schemas.PostgresPosition:
		at.Words[0] = max(at.Words[0], latest.Position.Words[1])
		// A record's position is that of its change. Only the time tells whether a replica has the commit too.
		committed := replica == nil || track.InSnapshot || replica.Committed.IsZero() || replica.Committed.UnixMicro() >= latest.Time
		return server.Position.Compare(at) >= 0 && committed
	case schemas.BinlogPosition:
		at.Words[1] = latest.Position.Words[1]
		own := server.Position.Compare(at) >= 0 // The connector may read the replica's own log.
		return own && (replica == nil || replica.CaughtUp) || replica != nil && replica.Applied.Compare(at) >= 0
	case schemas.NoPosition:
		return true
	}
	return replica == nil || replica.CaughtUp || track.InSnapshot || replica.Committed.UnixMicro() >= latest.Time
}

// Reach returns once a replica has all that a table has. A primary always has.
func (w *Waiter) Reach(ctx context.Context, f decide.Facts) error {
	var before schemas.Position
	return w.Until(ctx, func() (string, bool, error) {
		server, err := w.Source.Server(ctx)
		if err != nil || server.Replica == nil || Has(server, f) {
			return "", true, err
		}
		moved := server.Replica.Applied != before
		before = server.Replica.Applied
		return "the source is a replica that is behind the table, and gets no further", moved, nil
	})
}
