//go:build !nopostgres

package clients

import "github.com/driftgate/driftgate/sources/postgres"

func init() {
	databases["postgres"] = func(dsn string) (Database, error) { return postgres.Open(dsn) }
}
