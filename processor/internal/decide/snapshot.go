package decide

import "github.com/driftgate/driftgate/processor/internal/sidetopics"

// closingScan returns the scan by which a rebuild's snapshot is known to have ended, while that is not stored yet.
//
// A notification does not say when its scan began, nor whether a condition filtered
// it. So one that answers another signal than the rebuild's own counts only if all
// its rows have come, and if they are no fewer than the old copy has.
func (f Facts) closingScan() *sidetopics.Scan {
	if f.RebuildPhase() != RebuildFilling || f.State.HasSource() || f.Progress.SnapshotRows == nil {
		return nil
	}
	snapshot := f.State.Rebuild.Snapshot
	if snapshot == nil || snapshot.Ended {
		return nil
	}
	for _, scan := range f.Scans {
		own := snapshot.Signal != "" && scan.Signal == snapshot.Signal && f.recordsSinceFilling() >= scan.Rows
		whole := scan.Ended.After(snapshot.Asked) && int64(*f.Progress.SnapshotRows) >= scan.Rows && scan.Rows >= snapshot.OldRows
		if own || whole && snapshot.OldRows >= 0 {
			return &scan
		}
	}
	return nil
}

func (f Facts) recordsSinceFilling() (records int64) {
	for topic, ends := range f.State.Rebuild.Ends {
		for partition := range f.Progress.Peek(topic).Cursors {
			records += f.Progress.Next(topic, partition) - ends[partition]
		}
	}
	return records
}

// EndSnapshot makes a rebuild's swap due once the table has read what Kafka had when its snapshot had ended.
func EndSnapshot(f Facts) Decision {
	scan := f.closingScan()
	if scan == nil || len(f.Logs) == 0 || f.LogsAt.Before(scan.Seen) {
		return Decision{}
	}
	d := f.change(f.State.Clone(), nil)
	d.State.Rebuild.Snapshot.Ended = true
	d.State.Rebuild.Ends = endsOf(f.Logs)
	return d
}
