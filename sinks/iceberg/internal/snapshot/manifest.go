package snapshot

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/apache/iceberg-go"

	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
)

// fullManifest is the number of entries from which a manifest is left as it is. Smaller ones are merged at each commit.
const fullManifest = 64

type manifest struct {
	file iceberg.ManifestFile
	// entries are those of the files that are still in the table.
	entries []iceberg.ManifestEntry
}

// entryID tells the entries of a snapshot apart. Deletion vectors share a path.
type entryID struct {
	path   string
	offset int64
}

func idOf(data iceberg.DataFile) entryID {
	return entryID{data.FilePath(), *cmp.Or(data.ContentOffset(), new(int64))}
}

func readList(files catalog.Files, list string) ([]iceberg.ManifestFile, error) {
	in, err := files.Open(list)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	listed, err := iceberg.ReadManifestList(in)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", list, err)
	}
	return listed, nil
}

func readManifests(files catalog.Files, list string, known []*manifest) ([]*manifest, error) {
	listed, err := readList(files, list)
	if err != nil {
		return nil, err
	}
	byPath := map[string]*manifest{}
	for _, m := range known {
		byPath[m.file.FilePath()] = m
	}
	manifests := make([]*manifest, len(listed))
	for i, file := range listed {
		manifests[i] = &manifest{file: file}
		if same := byPath[file.FilePath()]; same != nil && same.file.SequenceNum() == file.SequenceNum() {
			manifests[i].entries = same.entries
		} else if manifests[i].entries, err = readEntries(files, file); err != nil {
			return nil, err
		}
	}
	return manifests, nil
}

func readEntries(files catalog.Files, file iceberg.ManifestFile) (entries []iceberg.ManifestEntry, err error) {
	for entry, err := range file.Entries(files, true) {
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", file.FilePath(), err)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// Reachable returns the paths of all files that some snapshot of a table needs, by their base names.
func Reachable(t *catalog.Table, files catalog.Files) (map[string]string, error) {
	paths := map[string]string{}
	add := func(file string) (isNew bool) {
		_, known := paths[path.Base(file)]
		paths[path.Base(file)] = file
		return !known
	}
	for _, s := range t.Snapshots() {
		add(s.ManifestList)
		listed, err := readList(files, s.ManifestList)
		if err != nil {
			return nil, err
		}
		for _, file := range listed {
			if !add(file.FilePath()) {
				continue
			}
			entries, err := readEntries(files, file)
			if err != nil {
				return nil, err
			}
			for _, entry := range entries {
				add(entry.DataFile().FilePath())
			}
		}
	}
	return paths, nil
}

// delta is what a snapshot does to the entries of its parent.
type delta struct {
	added   []iceberg.DataFile
	removed map[entryID]bool
}

// writeManifests returns the manifests of one content after a delta. It writes one at most.
func (d *Draft) writeManifests(content iceberg.ManifestContent, change delta) (listed []iceberg.ManifestFile, err error) {
	untouched := len(change.added)+len(change.removed) == 0
	var merged []iceberg.ManifestEntry
	for _, m := range d.Base.manifests {
		switch {
		case m.file.ManifestContent() != content || len(m.entries) == 0:
		case untouched, len(m.entries) >= fullManifest && !slices.ContainsFunc(m.entries, change.removes):
			listed = append(listed, m.file)
		default:
			merged = append(merged, m.entries...)
		}
	}
	if untouched {
		return listed, nil
	}
	var encoded bytes.Buffer
	w, err := iceberg.NewManifestWriter(d.Table.Version(), &encoded, d.Table.PartitionSpec(), d.schema, d.id, iceberg.WithManifestWriterContent(content))
	if err != nil {
		return nil, err
	}
	for _, data := range change.added {
		err = errors.Join(err, w.Add(iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &d.id, nil, nil, data)))
	}
	for _, entry := range merged {
		if change.removes(entry) {
			err = errors.Join(err, w.Delete(entry))
		} else {
			err = errors.Join(err, w.Existing(entry))
		}
	}
	if err := errors.Join(err, w.Close()); err != nil {
		return nil, err
	}
	name := d.newPath(d.Table.MetadataFolder(), "m.avro")
	file, err := w.ToManifestFile(name, int64(encoded.Len()))
	if err != nil {
		return nil, err
	}
	return append(listed, file), d.files.WriteFile(name, encoded.Bytes())
}

func (d delta) removes(entry iceberg.ManifestEntry) bool { return d.removed[idOf(entry.DataFile())] }

// writeList gives a snapshot its place after all that the table has, and writes its manifest list.
func writeList(t *catalog.Table, files catalog.Files, s *table.Snapshot, manifests []iceberg.ManifestFile) (err error) {
	s.SequenceNumber, s.TimestampMs = t.LastSequenceNumber()+1, max(time.Now().UnixMilli(), t.LastUpdatedMillis())
	var encoded bytes.Buffer
	var w *iceberg.ManifestListWriter
	if t.Version() == 2 {
		w, err = iceberg.NewManifestListWriterV2(&encoded, s.SnapshotID, s.SequenceNumber, s.ParentSnapshotID)
	} else {
		w, err = iceberg.NewManifestListWriterV3(&encoded, s.SnapshotID, s.SequenceNumber, t.NextRowID(), s.ParentSnapshotID)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(w.AddManifests(manifests), w.Close()); err != nil {
		return err
	}
	if t.Version() > 2 {
		s.FirstRowID, s.AddedRows = new(t.NextRowID()), new(*w.NextRowID()-t.NextRowID())
	}
	return files.WriteFile(s.ManifestList, encoded.Bytes())
}

// unplaced undoes what writeList gave to a manifest of its own snapshot.
func unplaced(m iceberg.ManifestFile) iceberg.ManifestFile {
	least := m.MinSequenceNum()
	if least == m.SequenceNum() {
		least = -1
	}
	return iceberg.NewManifestFile(m.Version(), m.FilePath(), m.Length(), m.PartitionSpecID(), m.SnapshotID()).
		Content(m.ManifestContent()).SequenceNum(-1, least).Partitions(m.Partitions()).
		AddedFiles(m.AddedDataFiles()).ExistingFiles(m.ExistingDataFiles()).DeletedFiles(m.DeletedDataFiles()).
		AddedRows(m.AddedRows()).ExistingRows(m.ExistingRows()).DeletedRows(m.DeletedRows()).Build()
}
