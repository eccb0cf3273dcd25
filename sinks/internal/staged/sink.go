package staged

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/ledger"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// MaxTransactions is how many a sink has open at once. Each holds a session.
const MaxTransactions = 8

// Sink implements sinks.Sink and all of its optional interfaces.
type Sink struct {
	warehouse    Warehouse
	sql          generator
	transactions chan struct{}
	rests        rests
	// stored is nil unless scans are billed.
	stored *storedKeys

	// creating keeps this process's tables from racing to make the same schema or bookkeeping.
	creating sync.Mutex
	prepared atomic.Bool

	mu sync.Mutex
	// unreported has the claims that raised an epoch and then failed.
	unreported map[sinks.TableID]raise
}

var (
	_ sinks.Sink             = (*Sink)(nil)
	_ sinks.ProgressComparer = (*Sink)(nil)
	_ sinks.RowCounter       = (*Sink)(nil)
	_ sinks.Metered          = (*Sink)(nil)
	_ sinks.Querier          = (*Sink)(nil)
)

// Options are what differs between two sinks of one dialect, or between services.
type Options struct {
	// BookkeepingSchema replaces sqlgen.MetaSchema.
	BookkeepingSchema string
	// Transient creates destinations as such.
	Transient bool
	// BillsScans has the sink spare the destination every scan that it can.
	BillsScans bool
}

// New returns a sink. It does no I/O.
func New(w Warehouse, d Dialect, o Options) *Sink {
	s := &Sink{
		warehouse: w, sql: newGenerator(d, o), rests: rests{byTable: map[sinks.TableID]rest{}},
		transactions: make(chan struct{}, MaxTransactions), unreported: map[sinks.TableID]raise{},
	}
	if o.BillsScans {
		s.stored = &storedKeys{tables: map[sinks.Name]leasedKeys{}}
	}
	return s
}

// Dialect implements sinks.Sink.
func (s *Sink) Dialect() sinks.Dialect { return s.sql }

// Metered implements sinks.Metered. Both services bill for their work.
func (s *Sink) Metered() bool { return true }

// Close implements sinks.Sink.
func (s *Sink) Close() error { return s.warehouse.Close() }

// Query implements sinks.Querier.
func (s *Sink) Query(ctx context.Context, sql string, write bool) (*sinks.Result, error) {
	return s.warehouse.Query(ctx, sql, write)
}

// Describe implements sinks.Sink.
func (s *Sink) Describe(ctx context.Context, name sinks.Name) (*sinks.Table, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer c.Release()
	table, err := c.Describe(ctx, name)
	if table == nil || err != nil {
		return nil, err
	}
	return &sinks.Table{Name: name, Columns: table.Columns, Version: table.version()}, nil
}

func (t *Table) version() string {
	digest := sha256.New()
	for _, c := range t.Columns {
		fmt.Fprintf(digest, "%q%q", c.Name, c.Native)
	}
	return hex.EncodeToString(digest.Sum(nil)[:16])
}

// Checkpoints implements sinks.Sink.
func (s *Sink) Checkpoints(ctx context.Context, pipeline string) ([]sinks.Checkpoint, error) {
	return ledger.View(s.view).Checkpoints(ctx, pipeline)
}

// Notes implements sinks.Sink.
func (s *Sink) Notes(ctx context.Context, id sinks.TableID) ([]sinks.Note, error) {
	return ledger.View(s.view).Notes(ctx, id)
}

// view is a ledger.View.
func (s *Sink) view(ctx context.Context, read func(ledger.Reader) error) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer c.Release()
	if !s.prepared.Load() {
		if table, err := c.Describe(ctx, s.sql.MetaName(sqlgen.NotesTable)); table == nil || err != nil {
			return err
		}
	}
	return read(c.ledger())
}

// conn is a session with its sink.
type conn struct {
	Session
	sink *Sink
	sql  generator
}

func (s *Sink) connect(ctx context.Context) (conn, error) {
	session, err := s.warehouse.Connect(ctx)
	return conn{session, s, s.sql}, err
}

func (c conn) ledger() ledger.Reader { return ledger.Reader{SQL: c.sql.Builder, Session: c} }

// fenced runs the changes if, and only if, the fence then changes a row.
func (c conn) fenced(ctx context.Context, fence sqlgen.Statement, changes ...Statement) error {
	_, err := c.Transact(ctx, append(changes, Statement{fence, Fence}))
	return err
}

func change(sql string) Statement { return Statement{sqlgen.Statement{SQL: sql}, Change} }
