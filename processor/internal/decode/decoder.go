// Package decode turns records into events. It finds each record's schemas,
// compiles a plan for each pair of them, and leaves out the excluded columns.
// It knows nothing of destinations.
package decode

import (
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/schemas"
)

// These bound what a table remembers, whatever its topic holds.
const (
	// MaxPlans is how many plans are kept compiled.
	MaxPlans         = 256
	maxConnectorRuns = 1024
)

// Options are the settings that decide how a table's records decode.
type Options struct {
	Policy policy.Table
	// Placeholder, Binary and DeletedField are as in schemas.Options.
	Placeholder, Binary, DeletedField string
}

// Decoder decodes the records of one table, for one goroutine at a time.
type Decoder struct {
	options  Options
	registry *registry.Reader
	plans    map[PlanKey]*Plan
	// connectorRuns has the ids of the connector's runs whose records have been met.
	connectorRuns map[string]bool
}

// New returns a decoder with nothing cached.
func New(client *registry.Client, options Options) *Decoder {
	return &Decoder{options: options, registry: client.Reader(), plans: map[PlanKey]*Plan{}, connectorRuns: map[string]bool{}}
}

// PlanKey is a topic and a pair of schemas, of which either may be nil.
type PlanKey struct {
	Topic      string
	Key, Value *schemas.Schema
}

// Plan is a pair of schemas, compiled.
type Plan struct {
	PlanKey
	*schemas.Plan
	// Expanded has the layout that each nested field was compiled with.
	Expanded map[string]bool
	// KeyHasNames is set where a key's bytes spell out its columns' names, as in Connect's JSON.
	KeyHasNames bool
}

// Compile returns the plan for a pair of schemas. A plan depends on the table's
// state, and is cached until ForgetPlans.
func (d *Decoder) Compile(state *catalog.State, key PlanKey) (*Plan, error) {
	if p, ok := d.plans[key]; ok {
		return p, nil
	}
	expanded := map[string]bool{}
	options := schemas.Options{
		Placeholder:  d.options.Placeholder,
		Binary:       d.options.Binary,
		DeletedField: d.options.DeletedField,
		Exclude:      func(column string) bool { return state.Excludes(d.options.Policy, column) },
		Expand: func(path string, array bool) bool {
			expand, seen := state.Expanded[path]
			if !seen {
				expand = d.options.Policy.Expands(path, array)
			}
			expanded[path] = expand
			return expand
		},
	}
	if last := state.Last(key.Topic); last != nil {
		options.Known = last.Shape
	}
	compiled, err := schemas.Compile(key.Key, key.Value, options)
	if err != nil {
		return nil, err
	}
	if len(d.plans) >= MaxPlans {
		d.ForgetPlans()
	}
	d.plans[key] = &Plan{PlanKey: key, Plan: compiled, Expanded: expanded}
	return d.plans[key], nil
}

// ForgetPlans is for when the table's state has changed.
func (d *Decoder) ForgetPlans() { clear(d.plans) }

// ForgetSchemas makes the decoder ask the registry again, in case that was wiped or restored.
func (d *Decoder) ForgetSchemas() { d.registry.Refresh() }

// meetConnectorRun forgets the schemas when the connector has restarted, since
// that is when it registers them again, perhaps with a registry that was wiped.
func (d *Decoder) meetConnectorRun(id []byte) {
	if d.connectorRuns[string(id)] {
		return
	}
	if len(d.connectorRuns) >= maxConnectorRuns {
		clear(d.connectorRuns)
	}
	d.connectorRuns[string(id)] = true
	d.ForgetSchemas()
}
