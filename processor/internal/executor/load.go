package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/decode"
	"github.com/driftgate/driftgate/processor/internal/fold"
	"github.com/driftgate/driftgate/processor/internal/notes"
	"github.com/driftgate/driftgate/processor/internal/store"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// File is a processor.File.
type File struct {
	Name string
	Open func() (Blocks, error)
}

// Blocks is a processor.Blocks.
type Blocks interface {
	assemble.Blocks
	Schema() string
	Close() error
}

// Load is the loading of files that stand or fall together.
type Load struct {
	// Name is the table or the topic that the files are of.
	Name    string
	Replace bool
	Key     []string
	Files   []File
}

// loader is a Load under way.
type loader struct {
	Load
	table *Table
	plans []*decode.Plan // of each file
	rows  []int          // of each file
	// verdict is that on the files' joined schema, once there is one.
	verdict control.Message
}

// Run loads the files into a table that is claimed, and returns a report on each.
func (load Load) Run(ctx context.Context, t *Table) ([]control.Message, error) {
	t.ReadOrders()
	if err := decide.Loadable(t.Facts(), load.Replace); err != nil {
		return nil, err
	}
	l := &loader{Load: load, table: t, rows: make([]int, len(load.Files))}
	err := l.judgeAndWrite(ctx)
	rejection, rejected := errors.AsType[*decide.Rejection](err)
	if err != nil && !rejected {
		return nil, err
	}
	var reports []control.Message
	for i := range l.Files {
		reports = append(reports, l.report(i, rejection))
	}
	return reports, t.pipeline.Publisher.Publish(ctx, reports...)
}

func (l *loader) report(file int, rejection *decide.Rejection) control.Message {
	facts, name := l.table.Facts(), l.Files[file].Name
	summary := fmt.Sprintf("%s: %d rows loaded into %s", name, l.rows[file], facts.Route.Table)
	m := facts.Report(facts.State).Notice(control.ReasonFileLoaded, summary, time.Now().String())
	m.Changes = l.verdict.Changes
	m.Action = policy.Reject
	switch {
	case rejection == nil:
		m.Action = policy.Apply
		m.DDL = l.verdict.DDL
		m.Summary += decide.LoadCaveat(facts, l.Replace)
	case rejection.File == decide.AllFiles || rejection.File == file:
		m.Summary = fmt.Sprintf("%s is rejected: %v", name, rejection)
	default:
		m.Summary = fmt.Sprintf("%s is not loaded, since %s is rejected", name, l.Files[rejection.File].Name)
	}
	return m
}

func (l *loader) judgeAndWrite(ctx context.Context) error {
	d, err := l.judge(ctx)
	if err != nil {
		return err
	}
	// Every value is tried against the table as it will be, before anything changes.
	future := l.table.basis()
	future.State = d.State
	future.Layout, _ = fold.NewLayout(d.State, d.State.Imagine(l.table.setup.Dialect), l.table.setup.Dialect)
	for _, err := range l.chunks(ctx, future) {
		if err != nil {
			return err
		}
	}
	if _, err = l.table.do(ctx, d); err == nil {
		err = l.commit(ctx)
	}
	_, blocked := errors.AsType[*sinks.BlockedError](err)
	_, refused := errors.AsType[*sinks.DataError](err)
	if blocked || refused {
		return &decide.Rejection{File: decide.AllFiles, Cause: err}
	}
	return err
}

func (l *loader) judge(ctx context.Context) (d decide.Decision, err error) {
	var shapes []decide.File
	for i, file := range l.Files {
		plan, err := l.compile(file)
		if err != nil {
			return d, &decide.Rejection{File: i, Cause: err}
		}
		l.plans = append(l.plans, plan)
		shapes = append(shapes, decide.File{Name: file.Name, Shape: plan.Shape(), Expanded: plan.Expanded})
	}
	seen, err := decide.Join(l.table.Facts(), l.Name, l.Key, shapes)
	if err != nil {
		return d, err
	}
	d, err = l.table.decide(ctx, inquiry{ask: func(f decide.Facts) decide.Decision { return decide.Load(f, seen) }})
	if err != nil {
		return d, err
	}
	l.verdict = *d.Verdict
	if d.Kind == decide.Refuse {
		return d, &decide.Rejection{File: decide.AllFiles, Cause: errors.New(l.verdict.Summary)}
	}
	return d, nil
}

func (l *loader) compile(file File) (*decode.Plan, error) {
	blocks, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer blocks.Close()
	schema, err := schemas.ParseAvro(blocks.Schema())
	if err != nil {
		return nil, err
	}
	plan, err := l.table.decoder.Compile(l.table.store.Snapshot().State, decode.PlanKey{Topic: catalog.FileStream, Value: schema})
	if err == nil && !plan.Rows() {
		return nil, errors.New("its records are not rows")
	}
	return plan, err
}

// commit writes all the files in one transaction, which moves no offset.
func (l *loader) commit(ctx context.Context) error {
	superseded, err := l.superseded(ctx)
	if err != nil {
		return err
	}
	basis := l.table.basis()
	txn := store.Transaction{From: basis.Progress, To: basis.Progress.Successor(), Chunks: l.chunks(ctx, basis), Notes: superseded}
	txn.To.Occupied = false // The files may remove every row. The next write or probe tells.
	if _, err := l.table.store.Commit(ctx, txn); err != nil {
		return err
	}
	return l.table.announce(ctx, nil)
}

// superseded clears the notes of the dead letters that a replay would otherwise put over the files' rows.
func (l *loader) superseded(ctx context.Context) (*notes.Changes, error) {
	changes := l.table.store.Notes().Edit()
	if !l.Replace || changes.NoneLive() {
		return changes, nil
	}
	live, err := l.table.store.ReadNotes(ctx)
	for _, n := range live {
		if l.shard() == "" || n.Topic == l.shard() {
			changes.Clear(notes.KeyOf(n))
		}
	}
	return changes, err
}

// shard returns the topic of the shard that the files are of, or is empty.
func (l *loader) shard() string {
	if l.table.setup.Policy.Shards == "" || l.Name == l.table.setup.Route.Table {
		return ""
	}
	return l.Name
}

// errEnough ends the reading when no more chunks are wanted.
var errEnough = errors.New("no more chunks are wanted")

// chunks reads the files into rows, for a state of the table.
func (l *loader) chunks(ctx context.Context, basis assemble.Basis) iter.Seq2[store.Chunk, error] {
	return func(yield func(store.Chunk, error) bool) {
		if basis.Layout == nil {
			yield(store.Chunk{}, sinks.ErrStale)
			return
		}
		if l.Replace && !yield(store.Chunk{Truncations: basis.Layout.Truncations(l.shard(), nil)}, nil) {
			return
		}
		for i := range l.Files {
			err := l.readFile(ctx, basis, i, func(chunk store.Chunk) bool { return yield(chunk, nil) })
			switch {
			case errors.Is(err, errEnough):
				return
			case ctx.Err() != nil:
				yield(store.Chunk{}, ctx.Err())
				return
			case err != nil:
				yield(store.Chunk{}, &decide.Rejection{File: i, Cause: err})
				return
			}
		}
	}
}

func (l *loader) readFile(ctx context.Context, basis assemble.Basis, file int, write func(store.Chunk) bool) error {
	// As under merge, a file empties the columns that only the files joined with it have.
	entry := *basis.State.Last(catalog.FileStream)
	entry.Nulls = slices.Concat(entry.Nulls, entry.Slots)
	binding, err := basis.Layout.Bind(cmp.Or(l.shard(), catalog.FileStream), l.plans[file].Shape(), &entry)
	if err != nil {
		return err
	}
	blocks, err := l.Files[file].Open()
	if err != nil {
		return err
	}
	defer blocks.Close()
	input := assemble.NewFile(blocks, l.plans[file], binding)
	for ctx.Err() == nil {
		if err := input.Fill(); errors.Is(err, io.EOF) {
			l.rows[file] = input.Records
			return nil
		} else if err != nil {
			return err
		}
		txn := l.table.assembler.Assemble(ctx, basis, input, assemble.Search{}, 0)
		if err := writeRows(txn, write); err != nil {
			return err
		}
		input.Advance(txn)
	}
	return ctx.Err()
}

func writeRows(txn *assemble.Txn, write func(store.Chunk) bool) error {
	defer txn.Rows.Release()
	if b := txn.Blocker; b != nil {
		return fmt.Errorf("record %d: %s", b.Seen.Record.Offset+1, b.Fault.Text)
	}
	for batch := range txn.Rows.Batches() {
		if writes, _ := batch.Finish(); !write(store.Chunk{Writes: writes}) {
			return errEnough
		}
	}
	return nil
}
