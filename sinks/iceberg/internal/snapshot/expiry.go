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

// Expiry returns the updates that remove the snapshots which are too many or too old. Their files are left to a sweep.
func Expiry(t *catalog.Table, options Options) (updates []table.Update) {
	if !options.Maintain || !t.Collects() {
		return nil
	}
	properties := t.Properties()
	least := properties.GetInt(table.MinSnapshotsToKeepKey, 1)
	maxAge := int64(properties.GetInt(table.MaxSnapshotAgeMsKey, int(usualMaxAge.Milliseconds())))
	isOld := func(s *table.Snapshot, maxAge int64) bool { return time.Now().UnixMilli()-s.TimestampMs > maxAge }
	named := map[int64]bool{}
	for name, ref := range t.Refs() {
		named[ref.SnapshotID] = true
		if name == table.MainBranch || ref.SnapshotRefType != table.BranchRef {
			continue
		}
		// Another branch keeps what Iceberg's own rule would.
		for newer, s := range table.AncestorsOf(ref.SnapshotID, t.SnapshotByID) {
			if newer >= cmp.Or(orZero(ref.MinSnapshotsToKeep), least) && isOld(&s, cmp.Or(orZero(ref.MaxSnapshotAgeMs), maxAge)) {
				break
			}
			named[s.SnapshotID] = true
		}
	}
	if undone := undoneChange(t); undone != nil {
		named[undone.SnapshotID] = true
	}
	snapshots := t.Snapshots()
	slices.SortFunc(snapshots, func(a, b table.Snapshot) int { return cmp.Compare(b.SequenceNumber, a.SequenceNumber) })
	for newer, s := range snapshots {
		if !named[s.SnapshotID] && newer >= least && (newer >= options.KeepSnapshots || isOld(&s, maxAge)) {
			// Older catalogs take one id in each update.
			updates = append(updates, table.NewRemoveSnapshotsUpdate([]int64{s.SnapshotID}, false))
		}
	}
	return updates
}
