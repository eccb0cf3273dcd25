package report

import (
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/driftgate/driftgate/processor/control"
)

// The components that can be out of reach.
const (
	Broker    = "broker"
	Registry  = "registry"
	Warehouse = "warehouse"
)

// newCauseEvery is how often an outage is logged again with another cause. Some differ each time, as by a port's number.
const newCauseEvery = 15 * time.Second

type blamed struct {
	component string
	error
}

func (b blamed) Unwrap() error { return b.error }

// Blame marks an error as an outage of a component. One that is not marked is the warehouse's.
func Blame(component string, err error) error { return blamed{component, err} }

// Outages is what a member cannot reach at present. It is safe for concurrent use.
type Outages struct {
	logger  *slog.Logger
	changed func()

	mu     sync.Mutex
	causes map[outageKey]string
}

// outageKey has the table too, so that one which flows does not hide another that cannot.
type outageKey struct{ component, table string }

// NewOutages returns an empty set. changed is called at each change, and must not block.
func NewOutages(logger *slog.Logger, changed func()) *Outages {
	return &Outages{logger: logger, changed: changed, causes: map[outageKey]string{}}
}

// SetComponent notes an outage that is no table's or, with a nil error, its end.
func (o *Outages) SetComponent(component string, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.set(outageKey{component: component}, err)
}

// SetTable notes what keeps a table from working or, with a nil error, that nothing does.
func (o *Outages) SetTable(table string, err error) {
	failed := Warehouse
	if b, ok := errors.AsType[blamed](err); ok {
		failed = b.component
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, component := range []string{Broker, Registry, Warehouse} {
		if component != failed {
			o.set(outageKey{component, table}, nil)
		}
	}
	o.set(outageKey{failed, table}, err)
}

// set logs the beginning and the end of an outage.
func (o *Outages) set(key outageKey, err error) {
	cause, known := o.causes[key]
	if err == nil && !known || err != nil && cause == err.Error() {
		return
	}
	logger := o.logger.With("component", key.component)
	if key.table != "" {
		logger = logger.With("table", key.table)
	}
	if err == nil {
		delete(o.causes, key)
		logger.Info("the " + key.component + " is back")
	} else {
		o.causes[key] = err.Error()
		logger.Warn("the "+key.component+" failed; trying again", "error", err)
	}
	o.changed()
}

// Present returns a cause for each component that is out of reach.
func (o *Outages) Present() map[string]string {
	o.mu.Lock()
	defer o.mu.Unlock()
	present := map[string]string{}
	for key, cause := range o.causes {
		present[key.component] = max(present[key.component], cause)
	}
	return present
}

// Reports returns the messages that bring what is logged of a member in line with its present outages.
func (o *Outages) Reports(pipeline, member string, logged []control.Message) (reports []control.Message) {
	add := func(component, cause string) {
		reports = append(reports, control.Message{Type: control.Outage, Pipeline: pipeline, By: member, Component: component, Summary: cause})
	}
	unlogged := o.Present()
	for _, m := range logged {
		if m.By != member {
			continue
		}
		if cause := unlogged[m.Component]; cause == "" || cause != m.Summary && time.Since(m.Time) >= newCauseEvery {
			add(m.Component, cause)
		}
		delete(unlogged, m.Component)
	}
	for component, cause := range unlogged {
		add(component, cause)
	}
	return reports
}
