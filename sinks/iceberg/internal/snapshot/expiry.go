package snapshot

import (
	"cmp"
	"slices"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
)

// usualMaxAge is Iceberg's own default.
const usualMaxAge = 5 * 24 * time.Hour

// Collects reports whether a table lets its files be removed, which one that shares them with another does not.
func Collects(t *catalog.Table) bool { return t.Properties().GetBool(table.GCEnabledKey, true) }

// Expiry returns the updates that remove the snapshots which are too many or too old. Their files are left to a sweep.
func Expiry(t *catalog.Table, options Options) (updates []table.Update) {
	if !options.Maintain || !Collects(t) {
		return nil
	}
	properties := t.Properties()
	least := properties.GetInt(table.MinSnapshotsToKeepKey, 1)
	oldest := time.Now().UnixMilli() - int64(properties.GetInt(table.MaxSnapshotAgeMsKey, int(usualMaxAge.Milliseconds())))
	named := map[int64]bool{}
	for _, ref := range t.Refs() {
		named[ref.SnapshotID] = true
	}
	if undone := undoneChange(t); undone != nil {
		named[undone.SnapshotID] = true
	}
	snapshots := t.Snapshots()
	slices.SortFunc(snapshots, func(a, b table.Snapshot) int { return cmp.Compare(b.SequenceNumber, a.SequenceNumber) })
	for newer, s := range snapshots {
		if !named[s.SnapshotID] && newer >= least && (newer >= options.KeepSnapshots || s.TimestampMs < oldest) {
			// Older catalogs take one id in each update.
			updates = append(updates, table.NewRemoveSnapshotsUpdate([]int64{s.SnapshotID}, false))
		}
	}
	return updates
}
