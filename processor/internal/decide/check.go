package decide

import (
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// Check gives the verdict that a topic's next record would get if it had a shape.
// With sameKey, the shape takes the key that the table has. The decision has a Need, or a Verdict
// with the Steps that it would take, and the verdict IfBlocked.
func Check(f Facts, topic string, shape schemas.Shape, sameKey bool) Decision {
	if last := f.State.Last(topic); sameKey && last != nil {
		shape.Key = keyWithin(last.Shape.Key, shape, f.Policy.Renames)
	}
	c := f.caseOf(catalog.Sighting{
		Record: control.Origin{Topic: topic}, Shape: shape, Name: catalog.SourceName{Topic: topic},
		At: order.Never,
	})
	if c.Live == nil {
		return needTables(c.Names())
	}
	v := catalog.Judge(c)
	d := f.foresee(c, v)
	d.Steps = v.Steps
	d.IfBlocked = func(blocked *sinks.BlockedError) Decision { return f.foresee(c, obstructed(v, blocked)) }
	return d
}

func (f Facts) foresee(c catalog.Case, v catalog.Verdict) Decision {
	verdict := f.report().Drift(c, v)
	verdict.Record = nil
	verdict.ID = ""
	verdict.By = ""
	if v.Action == policy.Pause || v.Action == policy.Fail {
		verdict.Choices = f.report().DriftOffers(c, v)
	}
	return Decision{Verdict: &verdict}
}

// keyWithin returns what a shape has of a key.
func keyWithin(key []string, shape schemas.Shape, renames map[string]string) (names []string) {
	for _, name := range key {
		if shape.Find(name) < 0 {
			name = renames[name]
		}
		if shape.Find(name) >= 0 {
			names = append(names, name)
		}
	}
	return names
}
