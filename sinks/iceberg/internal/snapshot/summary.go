package snapshot

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
)

// tally counts files for a snapshot's summary, from which engines estimate a table's size.
type tally struct{ dataFiles, records, deleteFiles, deletes, bytes int64 }

func (t *tally) add(data iceberg.DataFile) {
	if data.ContentType() == iceberg.EntryContentData {
		t.dataFiles, t.records = t.dataFiles+1, t.records+data.Count()
	} else {
		t.deleteFiles, t.deletes = t.deleteFiles+1, t.deletes+data.Count()
	}
	t.bytes += cmp.Or(orZero(data.ContentSizeInBytes()), data.FileSizeBytes())
}

func (d *Draft) summarize(data, deletes delta, keepsRows bool) *table.Summary {
	var added, removed, total tally
	for _, file := range slices.Concat(data.added, deletes.added) {
		added.add(file)
		total.add(file)
	}
	for _, m := range d.Base.manifests {
		for _, entry := range m.entries {
			if data.removes(entry) || deletes.removes(entry) {
				removed.add(entry.DataFile())
			} else {
				total.add(entry.DataFile())
			}
		}
	}
	summary := &table.Summary{Operation: table.OpOverwrite, Properties: iceberg.Properties{}}
	switch {
	case keepsRows:
		summary.Operation = table.OpReplace
	case added.deleteFiles+removed.deleteFiles+removed.dataFiles == 0:
		summary.Operation = table.OpAppend
	case added.dataFiles == 0:
		summary.Operation = table.OpDelete
	}
	for key, n := range map[string]int64{
		"added-data-files": added.dataFiles, "added-records": added.records, "added-files-size": added.bytes,
		"added-delete-files": added.deleteFiles, "added-position-deletes": added.deletes,
		"deleted-data-files": removed.dataFiles, "deleted-records": removed.records, "removed-files-size": removed.bytes,
		"removed-delete-files": removed.deleteFiles, "removed-position-deletes": removed.deletes,
		"total-data-files": total.dataFiles, "total-records": total.records, "total-files-size": total.bytes,
		"total-delete-files": total.deleteFiles, "total-position-deletes": total.deletes, "total-equality-deletes": 0,
	} {
		if n != 0 || strings.HasPrefix(key, "total-") {
			summary.Properties[key] = strconv.FormatInt(n, 10)
		}
	}
	return summary
}

// sameTotals is the summary of a snapshot that has the files of the current one.
func sameTotals(t *catalog.Table) *table.Summary {
	summary := &table.Summary{Operation: table.OpAppend, Properties: iceberg.Properties{}}
	for key, value := range summaryOf(t.CurrentSnapshot()) {
		if strings.HasPrefix(key, "total-") {
			summary.Properties[key] = value
		}
	}
	return summary
}

// AddedRows counts those of a table's current snapshot.
func AddedRows(t *catalog.Table) int {
	return summaryOf(t.CurrentSnapshot()).GetInt("added-records", 0)
}
