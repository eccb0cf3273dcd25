// Package postgres is the sink for PostgreSQL 15 and later. New keys go in by
// binary COPY, and all other rows by one MERGE from binary arrays.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

const (
	poolSize       = 8
	connectTimeout = 10 * time.Second
)

// strayAt matches a URL whose password has a bare @ or /. Its rest would pass for the host or database, which errors name.
var strayAt = regexp.MustCompile(`^postgres(ql)?://[^@/]*[@/][^?]*@`)

var build = sqlgen.Builder{Dialect: dialect{}}

// Sink is a PostgreSQL database. It is a sinks.Sink with all of the optional interfaces but sinks.Metered and sinks.Biller.
type Sink struct {
	pool       *pgxpool.Pool
	readers    *pgxpool.Pool
	repertoire *repertoire

	hasFreshness atomic.Bool

	mu      sync.Mutex
	layouts map[sinks.Name]*layout
}

var (
	_ sinks.Sink             = (*Sink)(nil)
	_ sinks.ProgressComparer = (*Sink)(nil)
	_ sinks.RowCounter       = (*Sink)(nil)
	_ sinks.Querier          = (*Sink)(nil)
)

// Open returns a sink for a URL or a string of keyword=value pairs. It does not
// connect until it is used. The setting pool_max_conns changes its 8 connections.
// ReadRow has up to 2 more.
func Open(ctx context.Context, dsn string) (*Sink, error) {
	config, err := pgxpool.ParseConfig(dsn)
	if err != nil || strayAt.MatchString(dsn) {
		// The driver's message quotes the string, and cannot always find the password in it.
		return nil, errors.New("postgres: the dsn is not valid, or names a certificate that cannot be read: " +
			"write postgres://user:password@host:5432/database, with special characters percent-encoded")
	}
	if !strings.Contains(dsn, "pool_max_conns") {
		config.MaxConns = poolSize
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	settings := config.ConnConfig.RuntimeParams
	if settings["application_name"] == "" {
		settings["application_name"] = "driftgate"
	}
	maps.DeleteFunc(settings, func(name, _ string) bool {
		return strings.EqualFold(name, "timezone") || strings.EqualFold(name, "datestyle")
	})
	maps.Copy(settings, map[string]string{
		"client_encoding": "UTF8", "standard_conforming_strings": "on", "timezone": "UTC", "datestyle": "ISO, YMD",
	})
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	readers, err := newReaderPool(ctx, config)
	if err != nil {
		pool.Close()
		return nil, fmt.Errorf("postgres: %w", err)
	}
	return &Sink{
		readers:    readers,
		pool:       pool,
		repertoire: &repertoire{pool: pool, holds: map[character]bool{}},
		layouts:    map[sinks.Name]*layout{},
	}, nil
}

// Dialect tells what PostgreSQL can hold.
func (s *Sink) Dialect() sinks.Dialect { return dialect{} }

// Paged implements sinks.Paged.
func (s *Sink) Paged(table *sinks.Table, key []sinks.Column) bool {
	l := s.knownLayout(table.Name)
	return l != nil && l.table.Version == table.Version &&
		!slices.ContainsFunc(key, func(c sinks.Column) bool { return slices.Contains(l.inexact, c.Name) })
}

// Close frees the connections. It waits for open transactions to end.
func (s *Sink) Close() error {
	s.pool.Close()
	s.readers.Close()
	return nil
}
