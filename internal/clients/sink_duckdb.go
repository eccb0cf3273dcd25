//go:build cgo

package clients

import (
	"context"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/duckdb"
)

func init() {
	drivers["duckdb"] = driver{
		open:       func(ctx context.Context, s config.Sink) (sinks.Sink, error) { return duckdb.Open(ctx, s.Path) },
		batchBytes: 32 << 20,
		errLocked:  duckdb.ErrLocked,
		dialect:    new(duckdb.Sink).Dialect(),
	}
}
