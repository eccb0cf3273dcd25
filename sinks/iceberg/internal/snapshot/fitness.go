package snapshot

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/coltype"
)

// markKey names, in a table's properties, the sequence number of the sink's last change to it.
// In the summary of each of the sink's snapshots, it names the last change that the snapshot has.
// Properties stay when a table is rolled back, so the two then differ.
const markKey = "driftgate.last-change"

func markIn(properties iceberg.Properties) (mark int64, found bool) {
	mark, err := strconv.ParseInt(properties[markKey], 10, 64)
	return mark, err == nil
}

// heldMark returns the last of the sink's changes that the current snapshot has.
func heldMark(t *catalog.Table) int64 {
	last, _ := markIn(t.Properties())
	for s := range t.Ancestry {
		if mark, own := markIn(summaryOf(s)); own {
			return mark
		}
		if s.SequenceNumber < last {
			return 0
		}
	}
	return last
}

func summaryOf(s *table.Snapshot) iceberg.Properties {
	if s == nil || s.Summary == nil {
		return nil
	}
	return s.Summary.Properties
}

func isCurrent(t *catalog.Table) bool {
	last, _ := markIn(t.Properties())
	return heldMark(t) >= last
}

// undoneChange returns the snapshot of the sink's last change, if that was rolled back and has not expired.
func undoneChange(t *catalog.Table) *table.Snapshot {
	if isCurrent(t) {
		return nil
	}
	last, _ := markIn(t.Properties())
	for _, s := range t.Snapshots() {
		if mark, _ := markIn(summaryOf(&s)); mark == last && s.SequenceNumber == last {
			return &s
		}
	}
	return nil
}

// CheckCurrent returns a *sinks.BlockedError if a table lacks rows that its offsets count as written.
func CheckCurrent(t *catalog.Table) error {
	if isCurrent(t) {
		return nil
	}
	remedy := "rebuild the table"
	if undone := undoneChange(t); undone != nil {
		remedy = fmt.Sprintf("make snapshot %d current again, or %s", undone.SnapshotID, remedy)
	}
	return &sinks.BlockedError{Reason: fmt.Sprintf("%s lacks driftgate's last commit, as after a rollback: %s", t.Name, remedy)}
}

// CheckFit returns a *sinks.BlockedError if the sink cannot read and write a table rightly.
func CheckFit(t *catalog.Table, contents *Contents) error {
	refuse := func(column, obstacle, remedy string) error {
		return &sinks.BlockedError{Column: column, Reason: fmt.Sprintf("driftgate cannot write %s, since %s; %s, or give the table another destination", t.Name, obstacle, remedy)}
	}
	spec := t.PartitionSpec()
	switch {
	case t.Version() < 2:
		return refuse("", "it has format version 1, which has no deletes", "set its property format-version to 2")
	case spec.NumFields() > 0:
		var fields []string
		for _, f := range spec.Fields() {
			fields = append(fields, f.Name)
		}
		return refuse("", "it is partitioned by "+strings.Join(fields, ", "), "remove its partition spec and rewrite its files")
	case contents.obstacle != "":
		return refuse("", contents.obstacle, "rewrite its files as Parquet with another engine")
	}
	for _, f := range t.CurrentSchema().Fields() {
		if coltype.Of(f.Type).Kind == schemas.Other {
			return refuse(f.Name, fmt.Sprintf("its column %q has the type %s", f.Name, f.Type.Type()), "drop that column")
		}
		if f.InitialDefault != nil || f.WriteDefault != nil {
			return refuse(f.Name, fmt.Sprintf("its column %q has a default", f.Name), "drop that column")
		}
	}
	return nil
}
