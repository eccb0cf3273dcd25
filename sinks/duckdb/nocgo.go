//go:build !cgo

package duckdb

import (
	"context"
	"errors"

	"github.com/driftgate/driftgate/sinks"
)

// Sink is a DuckDB file. This build cannot open one.
type Sink struct {
	sinks.Sink
	sinks.ProgressComparer
	sinks.RowCounter
	sinks.RowSelector
	sinks.RowReader
	sinks.Querier
}

// Open fails, because this build has no DuckDB.
func Open(context.Context, string) (*Sink, error) {
	return nil, errors.New("this driftgate was built without cgo, so it has no DuckDB: build it with CGO_ENABLED=1")
}
