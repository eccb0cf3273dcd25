package decide

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/internal/catalog"
)

// guardLookalike keeps from a new table the columns that are excluded from a table
// which it may be under a new name. It reports false if there is nothing to guard.
func (f Facts) guardLookalike(seen catalog.Sighting) (Decision, bool) {
	if f.State.Exists() || f.State.Vetted || seen.Plain || seen.Partial || seen.Snapshot && f.Orders.WasPresent || !f.HoldsRows || !f.ExcludesColumns {
		return Decision{}, false
	}
	secrets := map[string][]string{} // by the table that they are excluded from
	for _, table := range f.Tables() {
		other := f.PolicyOf(table)
		for _, c := range seen.Shape.Columns {
			if table != f.Route.Table && other.Excludes(c.Name) && !slices.Contains(seen.Shape.Key, c.Name) {
				secrets[table] = append(secrets[table], c.Name)
			}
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
			return awaitPeer(fmt.Sprintf("it has a column that is excluded from %s, and waits to be compared with that table", table)), true
		}
		if known && !alike {
			continue
		}
		d := f.change(f.State.Clone(), nil)
		d.State.Vetted = true
		d.State.Hide(secrets[table])
		d.State.Raise(catalog.Doubt{
			Text:   fmt.Sprintf("it looks like %s under a new name, so it may lack that table's rows, and '%s' is left out as it is there", table, strings.Join(secrets[table], "', '")),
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
