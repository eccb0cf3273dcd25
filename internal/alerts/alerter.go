package alerts

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/processor/control"
)

// Config sets up an Alerter. All but Timing is required.
type Config struct {
	Receivers []config.Alert
	Pipelines []string
	Member    string
	// Members names a pipeline's live members. The first by name sends, and the others stand by.
	Members func(ctx context.Context, pipeline string) ([]string, error)
	// OnRequest is told how each request went.
	OnRequest func(pipeline, receiver string, err error)
	Logger    *slog.Logger
	Timing    Timing
}

// Timing paces the requests. A zero field has its default.
type Timing struct {
	// Window is how long an alert waits for others of the same migration, and Gap the least time between requests.
	Window, Gap time.Duration
	// Standby is how long a member gives each one ahead of it to deliver.
	Standby time.Duration
	// Retry is the wait after a first failure. It doubles, up to a minute.
	Retry time.Duration
}

// grace is how long the last requests may hold up a shutdown.
const grace = 5 * time.Second

// Alerter delivers each alert to each receiver, at least once and in order.
type Alerter struct {
	cfg     Config
	started time.Time
	// By pipeline. The maps themselves never change.
	translators map[string]translator
	queues      map[string][]*queue
}

// New returns an Alerter, which must then Observe the control topic, with the messages that its state remembers.
func New(cfg Config) *Alerter {
	t := &cfg.Timing
	t.Window, t.Gap = cmp.Or(t.Window, 500*time.Millisecond), cmp.Or(t.Gap, 3*time.Second)
	t.Standby, t.Retry = cmp.Or(t.Standby, requestTimeout+5*time.Second), cmp.Or(t.Retry, time.Second)
	a := &Alerter{cfg: cfg, started: time.Now().Truncate(time.Millisecond), translators: map[string]translator{}, queues: map[string][]*queue{}}
	for _, pipeline := range cfg.Pipelines {
		a.translators[pipeline] = translator{}
		for i, settings := range cfg.Receivers {
			a.queues[pipeline] = append(a.queues[pipeline], newQueue(a, pipeline, newReceiver(i, settings)))
		}
	}
	return a
}

// Observe takes each control message, from one goroutine. It never blocks.
func (a *Alerter) Observe(m control.Message) {
	queues := a.queues[m.Pipeline]
	if len(queues) == 0 {
		return
	}
	alert, isAlert := a.translators[m.Pipeline].translate(m)
	for _, q := range queues {
		if isAlert {
			q.add(alert)
		} else if m.Type == control.Alerted {
			q.noteReceipt(m)
		}
	}
}

// Run delivers until ctx ends, and then makes one last, brief attempt at what
// is left. The follower must last until Run returns.
func (a *Alerter) Run(ctx context.Context, follower *control.Follower) {
	requests, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })()
	var running sync.WaitGroup
	for _, queues := range a.queues {
		for _, q := range queues {
			q.control = follower
			running.Go(func() { q.run(requests, ctx.Done()) })
		}
	}
	running.Wait()
}
