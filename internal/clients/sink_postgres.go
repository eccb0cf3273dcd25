//go:build !nopostgres

package clients

import (
	"context"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/postgres"
)

func init() {
	drivers["postgres"] = driver{
		batchBytes: 8 << 20, // A backlog is packed into larger transactions.
		dialect:    new(postgres.Sink).Dialect(),
		open:       func(ctx context.Context, s config.Sink) (sinks.Sink, error) { return postgres.Open(ctx, string(s.DSN)) },
	}
}
