//go:build !nosnowflake

package clients

import (
	"context"
	"os"
	"strings"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/snowflake"
)

func init() {
	// The driver probes cloud metadata addresses and loads a native library, only for its
	// telemetry. Only the environment turns those off, and it is safe to change before C threads run.
	for _, name := range []string{"SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "SF_DISABLE_MINICORE"} {
		if os.Getenv(name) == "" {
			_ = os.Setenv(name, "true") // it fails only for an invalid name
		}
	}
	drivers["snowflake"] = driver{
		batchBytes: 64 << 20,
		dialect:    snowflake.Dialect(),
		open: func(_ context.Context, s config.Sink) (sinks.Sink, error) {
			return snowflake.Open(snowflake.Config{
				DSN: string(s.DSN), Account: s.Account, User: s.User, Database: s.Database, Warehouse: s.Warehouse, Role: s.Role,
				PrivateKey: string(s.PrivateKey), Passphrase: string(s.Passphrase), Token: string(s.Token), Password: string(s.Password),
				Transient: s.Transient, ExemptFrom: strings.Join(s.ExemptFrom, ","), BookkeepingSchema: s.BookkeepingSchema,
			})
		},
	}
}
