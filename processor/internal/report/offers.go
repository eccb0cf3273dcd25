package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// maxOffers bounds what a stop offers; every other combination of flags still works.
const maxOffers = 8

// BlockedByDestination is the rule of a finding whose DDL the warehouse has refused.
const BlockedByDestination = "the destination blocks it"

// Offer is the command that resumes the table with a resolution.
func (t Table) Offer(r control.Resolution, effect string) control.Choice {
	return control.Choice{Command: r.CommandLine(t.Pipeline, t.Route.ID), Effect: effect}
}

// RebuildCommand is the command that rebuilds the table from its topic.
func (t Table) RebuildCommand() string {
	return fmt.Sprintf("driftgate table rebuild %s %s", control.Quote(t.Pipeline), control.Quote(t.Route.ID))
}

// OfferRemoval is for a table whose destination is gone.
func (t Table) OfferRemoval() control.Choice {
	return control.Choice{Command: fmt.Sprintf("driftgate table remove %s %s", control.Quote(t.Pipeline), control.Quote(t.Route.ID)), Effect: "forget the table, if it is retired"}
}

func (t Table) offerReplay() control.Choice {
	return control.Choice{
		Command: "driftgate dlq replay " + control.Quote(t.Pipeline),
		Effect:  "try the rejected records again, once the policy or the destination allows them",
	}
}

// option is one way to resolve one finding.
type option struct {
	choose func(*control.Resolution)
	effect string
	// column is set where a rename to it makes the option needless.
	column string
}

func (o option) of(column string) option {
	o.column = column
	return o
}

// DriftOffers offers the likeliest resolution, and then those that differ from
// it in one finding. Each is judged, so that it is known to work and shows its DDL.
func (t Table) DriftOffers(c catalog.Case, v catalog.Verdict) (offers []control.Choice) {
	options := openOptions(c, v)
	var likeliest []option
	for _, ways := range options {
		likeliest = append(likeliest, ways[0])
	}
	offers = append(offers, t.offerIfItWorks(c, v, likeliest)...)
	for i, ways := range options[:min(len(options), maxOffers)] {
		for way := 1; way < len(ways) && len(offers) < maxOffers; way++ {
			chosen := slices.Clone(likeliest)
			chosen[i] = ways[way]
			for _, offer := range t.offerIfItWorks(c, v, chosen) {
				if !slices.ContainsFunc(offers, func(other control.Choice) bool { return other.Command == offer.Command }) {
					offers = append(offers, offer)
				}
			}
		}
	}
	plain := t.Offer(control.Resolution{}, "go on, once you have mended the destination or changed the policy")
	if slices.ContainsFunc(v.Findings, func(f catalog.Finding) bool { return f.Source == BlockedByDestination || f.Source == catalog.Unguarded }) {
		return append([]control.Choice{plain}, offers...)
	}
	if slices.ContainsFunc(v.Findings, func(f catalog.Finding) bool { return f.Kind == schemas.KeyChanged }) && c.State.Exists() {
		offers = append(offers, control.Choice{Command: t.offerSnapshot(c.State).Command, Effect: "fill a new copy under the new key"})
	}
	if key := c.State.LostKey(c.Seen); key != nil {
		keep := t.Offer(control.Resolution{Keep: key, Force: v.Action == policy.Fail}, "go on finding rows by ("+strings.Join(key, ", ")+"); the table is then in doubt")
		offers = slices.Insert(offers, 0, keep)
	}
	if slices.ContainsFunc(v.Findings, func(f catalog.Finding) bool { return givesNewKeys(f, c.Seen.Shape) }) && c.State.Exists() {
		offers = slices.Insert(offers, 0, control.Choice{Command: t.offerSnapshot(c.State).Command, Effect: "fill a new copy, since the source's rows have new keys"})
	}
	return append(offers, plain)
}

// givesNewKeys reports whether a key's column has a type that its old values do not simply become.
func givesNewKeys(f catalog.Finding, shape schemas.Shape) bool {
	return f.Kind == schemas.TypeChanged && slices.Contains(shape.Key, f.Column()) && f.New.Type.Kind != schemas.Text && f.New.Type.Kind != schemas.Decimal
}

// openOptions lists the ways to resolve each finding that needs a choice, the likeliest first.
func openOptions(c catalog.Case, v catalog.Verdict) (options [][]option) {
	for _, f := range v.Findings {
		if f.Action == policy.Pause || f.Action == policy.Fail {
			if ways := optionsFor(f); len(ways) > 0 {
				options = append(options, ways)
			}
		} else if f.RenamedTo != "" && !f.Renamed && slices.Contains(c.Seen.Shape.Key, f.RenamedTo) {
			options = append(options, optionsFor(f)[:1]) // the drop alone would pass, but not the key that it changes
		}
	}
	return options
}

// offerIfItWorks returns the one offer that makes the chosen options, or none.
func (t Table) offerIfItWorks(c catalog.Case, v catalog.Verdict, chosen []option) []control.Choice {
	r := control.Resolution{Force: v.Action == policy.Fail, Rename: map[string]string{}}
	var effects []string
	for _, o := range chosen {
		if o.column != "" && slices.Contains(slices.Collect(maps.Values(r.Rename)), o.column) {
			continue // A masked column's new name needs no choice of its own.
		}
		o.choose(&r)
		effects = append(effects, o.effect)
	}
	// Renaming a key column leaves the key as it was.
	inKey := func(name string) bool { return slices.Contains(c.Seen.Shape.Key, name) }
	if r.Rekey && slices.ContainsFunc(slices.Collect(maps.Values(r.Rename)), inKey) {
		r.Rekey = false
		effects = effects[:len(effects)-1]
	}
	c.Resolution = &r
	outcome := catalog.Judge(c)
	if len(effects) == 0 || outcome.Refusal != "" || outcome.Next == nil && outcome.Action != policy.Reject {
		return nil
	}
	offer := t.Offer(r, strings.Join(effects[:min(len(effects), maxSummarized)], "; "))
	offer.DDL = c.Dialect.Statements(outcome.Steps)
	return []control.Choice{offer}
}

func optionsFor(f catalog.Finding) []option {
	name := f.Column()
	say := func(format string) string { return fmt.Sprintf(format, "'"+name+"'") }
	keep := func(effect string) option {
		return option{choose: func(r *control.Resolution) { r.Keep = append(r.Keep, name) }, effect: say(effect)}
	}
	ignore := option{choose: func(r *control.Resolution) { r.Ignore = append(r.Ignore, name) }, effect: say("leave out the new values of %s")}
	retype := option{choose: func(r *control.Resolution) { r.Retype = append(r.Retype, name) }, effect: say("convert %s, if no stored value is lost")}
	accept := func(r *control.Resolution) { r.Accept = true }
	switch f.Kind {
	case schemas.ColumnDropped:
		ways := []option{
			keep("keep %s with its stored values"),
			{choose: func(r *control.Resolution) { r.Drop = append(r.Drop, name) }, effect: say("drop %s and its values")},
			{choose: func(r *control.Resolution) { r.Empty = append(r.Empty, name) }, effect: say("keep %s, and empty it as rows change")},
		}
		if f.Generated { // What is kept would go stale.
			return []option{ways[1], ways[2], ways[0]}
		}
		if f.RenamedTo == "" {
			return ways
		}
		rename := option{choose: func(r *control.Resolution) { r.Rename[name] = f.RenamedTo }, effect: say("rename %s") + " to '" + f.RenamedTo + "', with its data"}
		return append([]option{rename}, ways...)
	case schemas.ColumnAdded:
		if f.Replaces != "" {
			return []option{ignore.of(name), keep("let %s into the destination as it is").of(name)}
		}
		return []option{keep("add %s"), ignore}
	case schemas.TypeWidened, schemas.PrecisionRaised:
		leave := keep("leave %s as it is; a value that does not fit is a bad record")
		if f.Source == BlockedByDestination {
			return []option{leave}
		}
		return []option{retype, leave}
	case schemas.TypeNarrowed:
		return []option{keep("leave %s as wide as it is"), retype}
	case schemas.TypeChanged:
		split := option{choose: accept, effect: say("keep %s, and send the new values to a sibling column")}
		if catalog.PrintsAlike(f.Change) {
			return []option{retype, split, ignore}
		}
		return []option{split, retype, ignore}
	case schemas.KeyChanged:
		return []option{{choose: func(r *control.Resolution) { r.Rekey = true }, effect: "take the new key, unless stored rows collide under it"}}
	case schemas.TableAdded:
		return []option{{choose: accept, effect: "add the table"}}
	}
	if f.MayCome {
		return []option{keep("go on, since %s is a column that is yet to come")}
	}
	return nil
}
