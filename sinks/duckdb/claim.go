//go:build cgo

package duckdb

import (
	"context"
	"fmt"

	driver "github.com/duckdb/duckdb-go/v2"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/ledger"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// Claim implements sinks.Sink. It rolls back an earlier owner's open
// transaction, whose rows would conflict with the new owner's.
func (s *Sink) Claim(ctx context.Context, id sinks.TableID, epoch int64) (claimed sinks.Checkpoint, err error) {
	claim := func(c *session) error {
		s.file.evict(id, epoch)
		claimed, err = c.ledger().Claim(ctx, id, epoch)
		return err
	}
	s.file.evict(id, epoch) // it may be holding up an operator's write, behind which this call waits
	for attempt := 1; ; attempt++ {
		err = s.file.administer(ctx, claim)
		switch {
		case err == nil:
			s.ensureFreshness(ctx)
			return claimed, nil
		case attempt == claimAttempts:
		case hasType(err, driver.ErrorTypeCatalog):
			s.hasFreshness.Store(false)
			err = s.file.administer(ctx, func(c *session) error {
				return c.run(ctx, append([]string{build.CreateSchema(sqlgen.MetaSchema)}, build.CreateBookkeeping()...)...)
			})
		case hasType(err, driver.ErrorTypeTransaction): // the earlier owner committed meanwhile
			err = nil
		}
		if err != nil {
			return sinks.Checkpoint{}, fmt.Errorf("claim table %q: %w", id.Table, err)
		}
	}
}

const claimAttempts = 10

// evict ends the table's open transaction, if a Claim with this epoch will fence it.
func (f *file) evict(id sinks.TableID, epoch int64) {
	if running, ok := f.running.Load(id); ok {
		if t := running.(*tx); epoch == 0 || t.lease.Epoch <= epoch {
			t.abort(sinks.ErrFenced)
		}
	}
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
	c, err := s.file.session(ctx)
	if err != nil {
		return err
	}
	defer c.release()
	err = read(c.ledger().Reader())
	if hasType(err, driver.ErrorTypeCatalog) {
		return nil
	}
	return err
}
