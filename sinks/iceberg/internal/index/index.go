// Package index finds a key's rows in a table's files. It is built from those files, and is never stored.
//
// Each row that it has met gets an ordinal. Memory holds eight bytes for a key: part of its
// digest, and the ordinal. A temporary file holds each ordinal's whole digest, which settles a match.
package index

import (
	"context"
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/snapshot"
)

// slack is how many ordinals of rows that are gone never cause a fresh start.
const slack = 1 << 20

// Index is one table's, for one key and one goroutine at a time.
//
// It holds the rows of a snapshot and those that drafts of it have added. A draft's
// deletes count only once they are committed, so a rollback needs nothing undone.
type Index struct {
	Hasher
	fields []iceberg.NestedField

	slots   slots
	digests digestLog
	// segments are in the order of their ordinals.
	segments []*segment
	// list is that of the snapshot.
	list string
}

// segment is a data file, whose rows have consecutive ordinals.
type segment struct {
	file  *snapshot.File
	first uint32
	// repeats has the rows with the key of the row before, as in a child table. Only the first of such a run has a slot.
	repeats *roaring.Bitmap
}

// New returns an empty index by some fields.
func New(fields []iceberg.NestedField) *Index {
	return &Index{Hasher: NewHasher(fields), fields: fields}
}

// Sync brings the index to a draft, whoever wrote the snapshots in between. It reads the keys of the files that it does not have.
func (x *Index) Sync(ctx context.Context, d *snapshot.Draft) error {
	if x.list != d.Base.List {
		x.follow(d.Base)
	}
	known := map[string]bool{}
	for _, s := range x.segments {
		known[s.file.Path] = true
	}
	for _, f := range d.Files() {
		if known[f.Path] {
			continue
		}
		err := x.add(f, func(visit func(uint32, Digest) error) error {
			return d.Read(ctx, f, x.fields, f.Live(), func(position uint32, key []schemas.Value) error { return visit(position, x.Sum(key)) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// follow forgets the files that are gone, and those in which a deleted row is back, as after a rollback.
func (x *Index) follow(base *snapshot.Contents) {
	var held int64
	x.segments = slices.DeleteFunc(x.segments, func(s *segment) bool {
		now := base.File(s.file.Path)
		if now == nil || now.Deleted != s.file.Deleted && now.Deleted.AndCardinality(s.file.Deleted) < s.file.Deleted.GetCardinality() {
			return true
		}
		s.file, held = now, held+int64(now.Rows)
		return false
	})
	if used := int64(x.digests.len()); used > min(8*held+slack, math.MaxUint32/2+held) {
		x.clear()
	}
	x.list = base.List
}

// clear has the next Sync read every file.
func (x *Index) clear() {
	x.digests.close()
	x.slots.clear()
	x.digests, x.segments = digestLog{}, nil
}

// Add takes in a file that a draft has just written, with the digest of each of its rows.
func (x *Index) Add(f *snapshot.File, digestAt func(position uint32) Digest) error {
	return x.add(f, func(visit func(uint32, Digest) error) error {
		for position := range f.Rows {
			if err := visit(position, digestAt(position)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (x *Index) add(f *snapshot.File, keys func(visit func(position uint32, digest Digest) error) error) error {
	if int64(x.digests.len())+int64(f.Rows) >= math.MaxUint32 {
		return errors.New("the table has more than two billion rows, which is the most that can be upserted")
	}
	s := &segment{file: f, first: x.digests.len(), repeats: roaring.New()}
	x.segments = append(x.segments, s)
	var last Digest
	err := keys(func(position uint32, digest Digest) error {
		if digest == last && s.first+position == x.digests.len() {
			s.repeats.Add(position)
		} else if err := x.slots.insert(digest, s.first+position, x.isLive); err != nil {
			return err
		}
		last = digest
		return x.digests.put(s.first+position, digest)
	})
	if err == nil {
		err = x.digests.pad(s.first + f.Rows)
	}
	if err != nil { // Slots may name ordinals that the log lacks.
		x.clear()
	}
	return err
}

// run returns the segment of an ordinal that has a slot, and the positions of its rows. The segment is nil if the file is gone.
func (x *Index) run(ordinal uint32) (s *segment, from, to uint32) {
	i := sort.Search(len(x.segments), func(i int) bool { return x.segments[i].first > ordinal })
	if i == 0 || ordinal-x.segments[i-1].first >= x.segments[i-1].file.Rows {
		return nil, 0, 0
	}
	s = x.segments[i-1]
	from = ordinal - s.first
	to = from + 1
	for s.repeats.Contains(to) {
		to++
	}
	return s, from, to
}

func (x *Index) isLive(ordinal uint32) bool {
	s, from, to := x.run(ordinal)
	for position := from; position < to; position++ {
		if !s.file.Deleted.Contains(position) {
			return true
		}
	}
	return false
}

// Find shows visit the rows with a key that the snapshot does not delete. Some may be in
// the files of another draft, and some the caller's draft may have deleted.
func (x *Index) Find(digest Digest, visit func(f *snapshot.File, position uint32)) (err error) {
	x.slots.find(digest, func(ordinal uint32) (keep bool) {
		if !x.isLive(ordinal) {
			return false
		}
		whole, readErr := x.digests.get(ordinal)
		if err = errors.Join(err, readErr); whole != digest {
			return true
		}
		s, from, to := x.run(ordinal)
		for position := from; position < to; position++ {
			if !s.file.Deleted.Contains(position) {
				visit(s.file, position)
			}
		}
		return true
	})
	return err
}
