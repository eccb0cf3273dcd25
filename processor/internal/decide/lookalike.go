package decide

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/internal/catalog"
)

// guardLookalike keeps from a new table the values that are excluded or masked in a table
// which it may be under a new name. It reports false if there is nothing to guard.
func (f Facts) guardLookalike(seen catalog.Sighting) (Decision, bool) {
	if f.State.Exists() || f.State.Vetted || seen.Plain || seen.Partial || seen.Snapshot && f.Orders.WasPresent || !f.HoldsRows || !f.GuardsColumns {
		return Decision{}, false
	}
	secrets := map[string][]string{} // by the table that guards them
	for _, table := range f.Tables() {
		if names := slices.Concat(catalog.Private(f.PolicyOf(table), seen)); table != f.Route.Table && len(names) > 0 {
			secrets[table] = names
		}
	}
	if len(secrets) == 0 {
		return Decision{}, false
	}
	if f.Evidence.Peers == nil {
		return need(NeedPeers), true
	}
	for _, table := range slices.Sorted(maps.Keys(secrets)) {
		known, alike := f.compareWithPeer(table, seen)
		if !known && f.mayWaitForPeers() {
			return awaitPeer(fmt.Sprintf("it has a column that is excluded or masked in %s, and waits to be compared with that table", table)), true
		}
		if known && !alike {
			continue
		}
		d := f.change(f.State.Clone(), nil)
		d.State.Vetted = true
		excluded, masked := catalog.Private(f.PolicyOf(table), seen)
		d.State.Hide(excluded)
		d.State.Mask(masked...)
		d.State.Raise(catalog.Doubt{
			Text:   fmt.Sprintf("it looks like %s under a new name, so it may lack that table's rows, and '%s' is left out or masked as it is there", table, strings.Join(secrets[table], "', '")),
			Advice: "`driftgate pipeline revoke` lets a column in",
		})
		return d, true
	}
	return Decision{}, false
}

func (f Facts) compareWithPeer(table string, seen catalog.Sighting) (known, alike bool) {
	for id, peer := range f.Evidence.Peers {
		for _, stream := range peer.State.Streams() {
			if strings.HasSuffix("."+id, "."+table) {
				known = true
				alike = alike || catalog.LooksLike(seen.Shape, peer.State.Last(stream).Shape)
			}
		}
	}
	return known, alike
}
