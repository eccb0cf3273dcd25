//go:build !noiceberg

package clients

import (
	"cmp"
	"context"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg"
)

func init() {
	drivers["iceberg"] = driver{
		batchBytes: 16 << 20,
		dialect:    iceberg.Dialect(),
		open: func(ctx context.Context, s config.Sink) (sinks.Sink, error) {
			properties := map[string]string{}
			for key, value := range s.Properties {
				properties[key] = string(value)
			}
			if s.Token != "" {
				properties["token"] = string(s.Token)
			}
			return iceberg.Open(ctx, iceberg.Config{
				Path: s.Path, Catalog: s.Catalog, Warehouse: s.Warehouse, Properties: properties, BookkeepingSchema: s.BookkeepingSchema,
				FormatVersion: *cmp.Or(s.FormatVersion, new(0)), KeepSnapshots: *cmp.Or(s.KeepSnapshots, new(0)), NoMaintenance: !*cmp.Or(s.Maintenance, new(true)),
			})
		},
	}
}
