// Package snowflake is the sink for Snowflake. A batch is PUT and copied into a
// temporary table, and merged in the transaction that stores its offsets.
//
// For its telemetry the driver loads a native library in Open, and probes cloud
// metadata addresses on its first login. SF_DISABLE_MINICORE=true and
// SNOWFLAKE_DISABLE_PLATFORM_DETECTION=true in the environment turn those off.
package snowflake

import (
	"context"
	"database/sql"
	"time"

	sf "github.com/snowflakedb/gosnowflake/v2"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/staged"
)

// spareConnections serve claims and DDL while every transaction holds one.
const spareConnections = 4

// Sink is one Snowflake database. What Open returns is also a sinks.ProgressComparer, a sinks.RowCounter,
// a sinks.RowSelector and a sinks.Metered.
type Sink interface {
	sinks.Sink
	sinks.Querier
}

// Open checks the configuration, and connects only when the sink is first used.
// It turns the driver's own log off, as that can quote row values.
func Open(config Config) (Sink, error) {
	if err := sf.GetLogger().SetLogLevel("off"); err != nil {
		return nil, err
	}
	settings, err := config.driver()
	if err != nil {
		return nil, err
	}
	return staged.New(newWarehouse(settings), dialect{}), nil
}

type warehouse struct{ db *sql.DB }

func newWarehouse(settings *sf.Config) *warehouse {
	db := sql.OpenDB(sf.NewConnector(sf.SnowflakeDriver{}, *settings))
	db.SetMaxOpenConns(staged.MaxTransactions + spareConnections)
	db.SetMaxIdleConns(staged.MaxTransactions + spareConnections)
	// Sessions are closed well before Snowflake expires them, so none needs a heartbeat.
	db.SetConnMaxIdleTime(15 * time.Minute)
	db.SetConnMaxLifetime(3 * time.Hour)
	return &warehouse{db}
}

func (w *warehouse) Connect(ctx context.Context) (staged.Session, error) { return w.connect(ctx) }

func (w *warehouse) connect(ctx context.Context) (*session, error) {
	conn, err := w.db.Conn(ctx)
	if err != nil {
		return nil, loginError(err)
	}
	return &session{conn: conn}, nil
}

func (w *warehouse) Close() error { return w.db.Close() }

// Dialect is that of every Sink, for a caller that opens none.
func Dialect() sinks.Dialect { return staged.New(nil, dialect{}).Dialect() }
