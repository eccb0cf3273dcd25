// Package iceberg is the sink for Apache Iceberg tables, in an embedded catalog or behind a REST catalog.
//
// It writes Parquet files, and position deletes or deletion vectors. It writes no equality deletes, which
// many engines cannot read. It needs no cgo.
package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/semaphore"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/alter"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/edit"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/ledger"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/snapshot"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/upkeep"
)

// Config names a catalog, by one of Path and Catalog.
type Config struct {
	// Path is a folder for the tables and for a catalog in SQLite. It is made when it is first written.
	Path string
	// Catalog is the URL of a REST catalog, and Warehouse what that knows its storage by.
	Catalog, Warehouse string
	// Properties are for the REST catalog and its store, under the names that Iceberg's clients share, such as token and s3.endpoint.
	Properties map[string]string

	// FormatVersion is that of new tables: 2, the default, or 3.
	FormatVersion int
	// NoMaintenance leaves compaction and the expiry of snapshots to another engine.
	NoMaintenance bool
	// KeepSnapshots is how many each table keeps. The default is 100.
	KeepSnapshots int
	// BookkeepingSchema is the namespace of the bookkeeping. The default is _dg_meta.
	BookkeepingSchema string
	// Logger is told of upkeep that fails. The default is slog's.
	Logger *slog.Logger
}

// Open returns a sink, which first reaches its catalog when it is used. It has the optional
// interfaces of package sinks, except those of SQL, billing and pages.
func Open(ctx context.Context, c Config) (sinks.Sink, error) {
	var opened catalog.Catalog
	var err error
	switch {
	case c.FormatVersion != 0 && c.FormatVersion != 2 && c.FormatVersion != 3:
		err = fmt.Errorf("the format version is %d; choose 2 or 3", c.FormatVersion)
	case (c.Path == "") == (c.Catalog == ""):
		err = errors.New("give either a path or a catalog")
	case c.Path != "":
		opened, err = catalog.Embedded(c.Path)
	default:
		opened, err = catalog.REST(ctx, c.Catalog, c.Warehouse, c.Properties)
	}
	if err != nil {
		return nil, fmt.Errorf("open the Iceberg sink: %w", err)
	}
	return newSink(opened, c), nil
}

type sink struct {
	catalog catalog.Catalog
	ledger  *ledger.Ledger
	tables  *tables
	// turns bounds the data files that are being written, as each takes memory.
	turns *semaphore.Weighted
	// properties are those of a new table.
	properties iceberg.Properties
}

func newSink(opened catalog.Catalog, c Config) *sink {
	l := &ledger.Ledger{
		Catalog: opened, Namespace: cmp.Or(c.BookkeepingSchema, "_dg_meta"),
		Upkeep: snapshot.Options{Maintain: !c.NoMaintenance, KeepSnapshots: cmp.Or(c.KeepSnapshots, 100)},
	}
	return &sink{
		catalog: opened, ledger: l, turns: semaphore.NewWeighted(8), tables: newTables(l, upkeep.NewCrew(l, cmp.Or(c.Logger, slog.Default()))),
		properties: iceberg.Properties{table.PropertyFormatVersion: strconv.Itoa(cmp.Or(c.FormatVersion, 2)), table.MetadataDeleteAfterCommitEnabledKey: "true"},
	}
}

func (s *sink) Dialect() sinks.Dialect { return dialect{} }

func (s *sink) Close() error {
	s.tables.crew.Close()
	return s.catalog.Close()
}

func (s *sink) Claim(ctx context.Context, id sinks.TableID, epoch int64) (sinks.Checkpoint, error) {
	return s.ledger.Claim(ctx, id, epoch)
}

func (s *sink) Checkpoints(ctx context.Context, pipeline string) ([]sinks.Checkpoint, error) {
	return s.ledger.Checkpoints(ctx, pipeline)
}

func (s *sink) Forget(ctx context.Context, id sinks.TableID) error { return s.ledger.Forget(ctx, id) }

func (s *sink) Alter(ctx context.Context, next sinks.Checkpoint, steps []sinks.Step) error {
	return s.alter(ctx, ledger.Origin{Lease: next.Lease}, next, steps)
}

func (s *sink) AlterFrom(ctx context.Context, from []byte, next sinks.Checkpoint, steps []sinks.Step) error {
	return s.alter(ctx, ledger.Origin{Lease: next.Lease, Compare: true, From: from}, next, steps)
}

func (s *sink) alter(ctx context.Context, origin ledger.Origin, next sinks.Checkpoint, steps []sinks.Step) error {
	stored, err := s.ledger.Open(ctx, origin)
	if err == nil && next.Destination != stored.Destination && next.Destination != (sinks.Name{}) {
		err = s.ledger.CheckDestination(ctx, next, len(steps) > 0)
	}
	if err != nil {
		return err
	}
	planner := s.planner(next.Epoch)
	plan, err := planner.Plan(ctx, steps)
	if err != nil {
		planner.Discard()
		return err
	}
	if err = s.ledger.Alter(ctx, origin, next, plan); ledger.Uncommitted(err) {
		planner.Discard()
	}
	return err
}

func (s *sink) CheckSteps(ctx context.Context, steps []sinks.Step) error {
	planner := s.planner(0)
	planner.SkipRows = true
	_, err := planner.Plan(ctx, steps)
	return err
}

func (s *sink) planner(epoch int64) *alter.Planner {
	return &alter.Planner{Catalog: s.catalog, Properties: s.properties, Edit: func(ctx context.Context, t *catalog.Table) (edit.Editor, error) {
		return s.tables.write(ctx, t, epoch)
	}}
}
