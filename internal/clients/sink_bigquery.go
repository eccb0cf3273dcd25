//go:build !nobigquery

package clients

import (
	"context"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/bigquery"
)

func init() {
	drivers["bigquery"] = driver{
		batchBytes: 64 << 20,
		dialect:    bigquery.Dialect(),
		open: func(ctx context.Context, s config.Sink) (sinks.Sink, error) {
			return bigquery.Open(ctx, bigquery.Config{
				Project: s.Project, Location: s.Location, CredentialsFile: s.CredentialsFile, Endpoint: s.Endpoint,
				MaxBytesBilled: int64(s.MaxBytesBilled), BookkeepingSchema: s.BookkeepingSchema,
			})
		},
	}
}
