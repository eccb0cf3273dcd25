// Package decode turns records into events. It finds each record's schemas,
// compiles a plan for each pair of them, leaves out the excluded columns and masks the masked.
// It knows nothing of destinations.
package decode

import (
	"errors"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/mask"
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
	// MaskKey is nil where no record is decoded, or none has a masked column.
	MaskKey *mask.Key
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
	// OwnKey is set where the table's key is not that of its records, and is read from their values.
	OwnKey bool
	// TableInKey is the place of the column by which Debezium's router names a row's table, or -1.
	TableInKey int

	shape   schemas.Shape
	options schemas.Options
	maskKey *mask.Key
	masks   mask.Places
	// keyless reads the old row, once that was asked for.
	keyless *schemas.Plan
}

// Shape returns the columns that Decode gives, with the table's key.
func (p *Plan) Shape() schemas.Shape { return p.shape }

var errNoMaskKey = errors.New("it has masked columns, and the pipeline has no mask_key")

// Decode is schemas.Plan's, and masks the values.
func (p *Plan) Decode(key, value []byte, arena *schemas.Arena, into *schemas.Event) error {
	switch err := p.Plan.Decode(key, value, arena, into); {
	case err != nil || p.masks == nil:
		return err
	case p.maskKey == nil:
		return errNoMaskKey
	}
	p.maskKey.Event(into, p.masks, arena)
	return nil
}

// keyBy makes the plan find its rows by other columns than the records' key.
func (p *Plan) keyBy(key []string) (err error) {
	p.OwnKey = true
	if p.Value == nil { // A tombstone does not have those, and is skipped.
		return nil
	}
	if p.Plan, err = schemas.Compile(nil, p.Value, p.options); err != nil {
		return err
	}
	p.shape = p.Plan.Shape()
	p.shape.Key = key
	for _, name := range key {
		if at := p.shape.Find(name); at < 0 || p.shape.Columns[at].Child != "" {
			return fmt.Errorf("the table's `key` names column %q, which the record lacks or the policy excludes", name)
		}
	}
	return nil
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
		options.Known = mask.ClearShape(last.Shape)
	}
	compiled, err := schemas.Compile(key.Key, key.Value, options)
	if err != nil {
		return nil, err
	}
	if len(d.plans) >= MaxPlans {
		d.ForgetPlans()
	}
	p := &Plan{PlanKey: key, Plan: compiled, Expanded: expanded, shape: compiled.Shape(), options: options}
	own := state.OwnKey(d.options.Policy, len(p.shape.Key) > 0)
	if len(own) > 0 && compiled.Rows() && key.Topic != catalog.FileStream && !slices.Equal(slices.Sorted(slices.Values(own)), slices.Sorted(slices.Values(p.shape.Key))) {
		if err := p.keyBy(own); err != nil {
			return nil, err
		}
	}
	p.shape = state.Shaped(d.options.Policy, d.options.MaskKey, p.shape, expanded)
	p.maskKey, p.masks = d.options.MaskKey, mask.PlacesOf(p.shape)
	p.TableInKey = p.shape.Find("__dbz__physicalTableIdentifier")
	d.plans[key] = p
	return p, nil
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
