package postgres

import (
	"context"
	"fmt"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/ledger"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// attempts bounds the retries after a lost race or a lock timeout.
const attempts = 5

const destinationIndex = "_dg_tables_destination"

// Claim implements sinks.Sink. If an earlier owner stays in an open
// transaction, Claim ends that owner's connection.
func (s *Sink) Claim(ctx context.Context, id sinks.TableID, epoch int64) (sinks.Checkpoint, error) {
	for attempt := 1; ; attempt++ {
		var claimed sinks.Checkpoint
		err := s.transact(ctx, func(c *session) (err error) {
			claimed, err = c.ledger().Claim(ctx, id, epoch)
			return err
		})
		switch {
		case err == nil:
			s.ensureFreshness(ctx)
			return claimed, nil
		case attempt == attempts:
		case hasCode(err, undefinedTable, undefinedSchema) && epoch != 0:
			err = sinks.ErrFenced
		case hasCode(err, undefinedTable, undefinedSchema):
			s.hasFreshness.Store(false)
			err = s.createBookkeeping(ctx)
		case hasCode(err, lockTimeout):
			err = s.evictOwner(ctx, id)
		case hasCode(err, uniqueViolation): // another member registered the table first
			err = nil
		}
		if err != nil {
			return sinks.Checkpoint{}, fmt.Errorf("claim table %q: %w", id.Table, err)
		}
	}
}

// createBookkeeping also succeeds if another member is doing the same.
func (s *Sink) createBookkeeping(ctx context.Context) error {
	tables, notes := build.Meta(sqlgen.TablesTable), build.Meta(sqlgen.NotesTable)
	err := s.transact(ctx, func(c *session) error {
		if err := c.ensureSchema(ctx, sqlgen.MetaSchema); err != nil {
			return err
		}
		return c.run(ctx, append(build.CreateBookkeeping(),
			"CREATE UNIQUE INDEX "+destinationIndex+" ON "+tables+" (destination_schema, destination_table)",
			"ALTER TABLE "+tables+" ADD PRIMARY KEY (pipeline, table_id)",
			"CREATE INDEX IF NOT EXISTS _dg_rejected_key ON "+notes+" (pipeline, table_id, key_digest)",
			// A database that publishes all its tables refuses deletes from one with no identity.
			"ALTER TABLE "+notes+" REPLICA IDENTITY FULL",
		)...)
	})
	if err == nil || hasCode(err, uniqueViolation, duplicateSchema, duplicateTable, duplicateObject, lockTimeout) {
		return nil
	}
	return fmt.Errorf("create the bookkeeping in schema %s: %w", sqlgen.MetaSchema, err)
}

// evictOwner ends the connection, of this role, whose open transaction has updated the table's row.
func (s *Sink) evictOwner(ctx context.Context, id sinks.TableID) error {
	return s.transact(ctx, func(c *session) error {
		evict := `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE usename = session_user AND backend_xid =
			(SELECT xmax FROM ` + build.Meta(sqlgen.TablesTable) + ` WHERE pipeline = $1 AND table_id = $2)`
		_, err := books{c}.Select(ctx, sqlgen.Statement{SQL: evict, Args: []string{id.Pipeline, id.Table}})
		return err
	})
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
	err := s.transact(ctx, func(c *session) error { return read(c.ledger().Reader()) })
	if hasCode(err, undefinedTable, undefinedSchema) {
		return nil
	}
	return err
}
