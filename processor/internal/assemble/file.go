package assemble

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/decode"
	"github.com/driftgate/driftgate/processor/internal/fold"
	"github.com/driftgate/driftgate/processor/internal/notes"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources"
)

// About this much of a file is held at a time.
const (
	fileBytes   = 4 << 20
	fileRecords = 100_000
)

// Blocks is the content of an Avro container file.
type Blocks interface {
	// Next returns the next block, decompressed, and how many records it has, or io.EOF.
	Next() (block []byte, count int, err error)
}

// File is the input of a load: a container file's records, some at a time. Its
// schema was judged beforehand, and any record that is not written blocks it.
type File struct {
	blocks  Blocks
	plan    *decode.Plan
	binding []*binding

	// block is what is left of the current one, and inBlock counts its records.
	block   []byte
	inBlock int
	// err ends the file, once the records before it are done.
	err error

	run   sources.Run
	bytes int
	// Records counts those that were read so far.
	Records int
}

var _ Input = (*File)(nil)

// NewFile returns the input of a file whose records have one plan and one binding.
func NewFile(blocks Blocks, plan *decode.Plan, rows *fold.Binding) *File {
	return &File{
		blocks: blocks, plan: plan, binding: []*binding{{rows: rows}},
		run: sources.Run{Partition: sources.Partition{Topic: catalog.FileStream, Number: -1}},
	}
}

// Fill makes sure that there are records to assemble. It returns io.EOF at the file's end.
func (f *File) Fill() error {
	if f.run.Done < len(f.run.Records) {
		return nil
	}
	f.run.Records = f.run.Records[:0]
	f.run.Done = 0
	f.bytes = 0
	for f.err == nil && f.bytes < fileBytes && len(f.run.Records) < fileRecords {
		f.err = f.readOne()
	}
	if len(f.run.Records) > 0 {
		return nil
	}
	return f.err
}

// readOne takes the next record, or else the next block.
func (f *File) readOne() error {
	if f.inBlock == 0 {
		if len(f.block) > 0 {
			return fmt.Errorf("the block that ends with record %d has %d bytes left over", f.Records, len(f.block))
		}
		block, count, err := f.blocks.Next()
		f.block = slices.Clone(block) // the reader reuses its buffer
		f.inBlock = count
		return err
	}
	size, err := f.plan.Value.Measure(f.block)
	if err != nil {
		return fmt.Errorf("record %d: %w", f.Records+1, err)
	}
	f.run.Records = append(f.run.Records, sources.Record{Value: f.block[:size], Offset: int64(f.Records)})
	f.block = f.block[size:]
	f.inBlock--
	f.bytes += size
	f.Records++
	return nil
}

// Advance implements Input.
func (f *File) Advance(t *Txn) { f.run.Done = t.done[0] }

// open leaves the progress alone, since a file's records have no place in the source's order.
func (f *File) open(*order.Progress) (heads []*head, bytes int) {
	h := &head{run: &f.run, next: f.run.Done, stream: &order.Stream{}, cursor: &order.Cursor{}, bindings: f.binding}
	return []*head{h}, f.bytes
}

func (f *File) read(_ context.Context, b *builder, h *head) error {
	err := f.plan.Decode(nil, h.raw.Value, &b.batch.Arena, &h.Event)
	if op := h.Event.Op; err == nil && (op == schemas.OpTruncate || op == schemas.OpNone) {
		err = errors.New("it is an event that is not about one row")
	}
	if err != nil {
		h.fault = undecodable(err)
	}
	return nil
}

func (f *File) missed(*builder, *head) notes.Columns { return 0 }

func (f *File) settle(_ *builder, _ *head, o outcome) bool { return o == written }
