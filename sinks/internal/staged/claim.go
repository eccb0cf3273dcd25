package staged

import (
	"context"
	"errors"
	"fmt"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/ledger"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// registrationLock is a row of no table. Neither service enforces a unique key, and
// inserts never conflict, so whoever adds a row also updates this one.
var registrationLock = sinks.Lease{Epoch: 1}

// raise is a claim's change of epoch: from is what its caller gave.
type raise struct{ from, to int64 }

// Claim implements sinks.Sink.
func (s *Sink) Claim(ctx context.Context, id sinks.TableID, epoch int64) (sinks.Checkpoint, error) {
	if err := s.rests.check(id); err != nil {
		return sinks.Checkpoint{}, err
	}
	stored, err := s.claim(ctx, id, epoch)
	s.rests.note(id, err)
	return stored, err
}

func (s *Sink) claim(ctx context.Context, id sinks.TableID, epoch int64) (sinks.Checkpoint, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return sinks.Checkpoint{}, err
	}
	defer c.Release()
	if err := c.prepare(ctx); err != nil {
		return sinks.Checkpoint{}, fmt.Errorf("set up the bookkeeping in %s: %w", s.sql.MetaName(sqlgen.TablesTable).Schema, err)
	}
	lease, err := c.raiseEpoch(ctx, sinks.Lease{TableID: id, Epoch: s.currentEpoch(id, epoch)})
	if err != nil {
		return sinks.Checkpoint{}, err
	}
	if lease.Epoch == 1 { // the row is new
		return sinks.Checkpoint{Lease: lease}, nil
	}
	stored, err := c.settle(ctx, lease)
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.unreported, id); err != nil {
		s.unreported[id] = raise{epoch, lease.Epoch}
	}
	return stored, err
}

// currentEpoch keeps a caller who tries again from being fenced by its own failed claim.
func (s *Sink) currentEpoch(id sinks.TableID, epoch int64) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r, ok := s.unreported[id]; ok && epoch != 0 && r.from == epoch {
		return r.to
	}
	return epoch
}

// prepare makes what is missing of the bookkeeping.
func (c conn) prepare(ctx context.Context) error {
	c.sink.creating.Lock()
	defer c.sink.creating.Unlock()
	if c.sink.prepared.Load() {
		return nil
	}
	for i, table := range []string{sqlgen.TablesTable, sqlgen.NotesTable} {
		name := c.sql.MetaName(table)
		found, err := c.Describe(ctx, name)
		if err == nil && found == nil {
			err = c.create(ctx, name.Schema, c.sql.CreateBookkeeping()[i])
		}
		if err != nil {
			return err
		}
	}
	_ = c.Define(ctx, c.sql.CreateFreshnessOnce()) // A role that may not make views writes tables all the same.
	c.sink.prepared.Store(true)
	return nil
}

// create makes a table. Only if that fails does it make the schema, which a narrow role may not.
func (c conn) create(ctx context.Context, schema, sql string) error {
	err := c.Define(ctx, sql)
	if _, refused := errors.AsType[*Refusal](err); !refused {
		return err
	}
	if schemaErr := c.Define(ctx, c.sql.CreateSchema(schema)); schemaErr != nil {
		return fmt.Errorf("%w (after: %s)", schemaErr, err.Error())
	}
	return c.Define(ctx, sql)
}

func (c conn) entry(ctx context.Context, id sinks.TableID) (ledger.Entry, error) {
	return c.ledger().Entry(ctx, c.sql.CheckpointAndIntent(id))
}

// raiseEpoch ends the given lease, or whichever is current if its epoch is 0, and returns the next.
func (c conn) raiseEpoch(ctx context.Context, given sinks.Lease) (sinks.Lease, error) {
	const attempts = 5
	for range attempts {
		lease := given
		if given.Epoch == 0 {
			stored, err := c.entry(ctx, given.TableID)
			if err != nil {
				return lease, err
			}
			lease.Epoch = stored.Epoch
		}
		var err error
		if lease.Epoch == 0 {
			err = c.register(ctx, lease.TableID)
		} else {
			err = c.fenced(ctx, c.sql.RaiseEpoch(lease))
		}
		if lease.Epoch++; given.Epoch != 0 || !errors.Is(err, sinks.ErrFenced) {
			return lease, err
		}
	}
	return given, fmt.Errorf("other members keep claiming table %q", given.Table)
}

// register adds a table's row, or fails with sinks.ErrFenced if the caller should look again.
func (c conn) register(ctx context.Context, id sinks.TableID) error {
	c.sink.creating.Lock()
	defer c.sink.creating.Unlock()
	err := c.fenced(ctx, c.sql.RegisterOnce(id), Statement{c.sql.Fence(registrationLock), Fence})
	if errors.Is(err, sinks.ErrFenced) {
		// Members that race here may add one each, which does no harm.
		if _, err := c.Transact(ctx, []Statement{{c.sql.RegisterOnce(registrationLock.TableID), Change}}); err != nil {
			return err
		}
	}
	return err
}

// settle finishes any open intent, and returns what is then stored.
func (c conn) settle(ctx context.Context, lease sinks.Lease) (sinks.Checkpoint, error) {
	stored, err := c.entry(ctx, lease.TableID)
	switch {
	case err != nil:
		return sinks.Checkpoint{}, err
	case stored.Epoch > lease.Epoch:
		return sinks.Checkpoint{}, sinks.ErrFenced
	case stored.Epoch < lease.Epoch:
		return sinks.Checkpoint{}, fmt.Errorf("the claim of table %q is not visible yet", lease.Table)
	case stored.Intent == "":
		return stored.Checkpoint, nil
	}
	open, err := decodeIntent(stored.Intent)
	if err != nil {
		return sinks.Checkpoint{}, fmt.Errorf("table %q: %w", lease.Table, err)
	}
	err = c.carryOut(ctx, lease, open, true)
	if _, withdrawn := errors.AsType[*sinks.BlockedError](err); withdrawn {
		stored.Destination = open.Previous
		return stored.Checkpoint, nil
	}
	return open.checkpoint(lease), err
}
