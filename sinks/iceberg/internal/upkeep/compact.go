package upkeep

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/snapshot"
)

// compaction copies the live rows of some files, in order, while the table is written on.
type compaction struct {
	draft   *snapshot.Draft
	sources []*snapshot.File
}

func (c *compaction) copyRows(ctx context.Context) error {
	fields := c.draft.Schema().Fields()
	_, err := c.draft.Append(func(add func([]schemas.Value) error) error {
		for _, f := range c.sources {
			if err := c.draft.Read(ctx, f, fields, f.Live(), func(_ uint32, row []schemas.Value) error { return add(row) }); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

// rebase puts the copies in their sources' place in a later draft. A row that has left its source since, by a delete
// or by another rewrite, is deleted in the copy too. It reports false, and changes nothing, if a deleted row is back.
func (c *compaction) rebase(onto *snapshot.Draft) bool {
	gone := roaring.New() // by place among all copied rows
	var first uint64
	for _, was := range c.sources {
		copied := uint64(was.LiveRows())
		if now := onto.Base.File(was.Path); now == nil {
			gone.AddRange(first, first+copied)
		} else if now.Deleted.AndCardinality(was.Deleted) < was.Deleted.GetCardinality() {
			return false
		} else {
			for position := range roaring.Values(roaring.AndNot(now.Deleted, was.Deleted)) {
				gone.Add(uint32(first + uint64(position) - was.Deleted.Rank(position)))
			}
		}
		first += copied
	}
	onto.TakeOver(c.draft)
	for _, was := range c.sources {
		if now := onto.Base.File(was.Path); now != nil {
			onto.DeleteAll(now, now.Live())
		}
	}
	for _, f := range c.draft.Added() {
		onto.DeleteAll(f, roaring.And(gone, f.Live()))
		gone = roaring.AddOffset64(gone, -int64(f.Rows))
	}
	return true
}
