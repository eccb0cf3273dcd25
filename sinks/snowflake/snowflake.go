// Package snowflake is the sink for Snowflake. A batch is PUT and copied into a
// temporary table, and merged in the transaction that stores its offsets.
//
// For its telemetry the driver loads a native library in Open, and probes cloud
// metadata addresses on its first login. SF_DISABLE_MINICORE=true and
// SNOWFLAKE_DISABLE_PLATFORM_DETECTION=true in the environment turn those off.
package snowflake

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	sf "github.com/snowflakedb/gosnowflake/v2"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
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
	return staged.New(newWarehouse(settings, config), dialect{}, staged.Options{BookkeepingSchema: config.BookkeepingSchema, Transient: config.Transient}), nil
}

type warehouse struct {
	db      *sql.DB
	catalog *catalog
	// books is the schema of the bookkeeping, which also holds the temporary tables.
	books string
}

func newWarehouse(settings *sf.Config, config Config) *warehouse {
	return &warehouse{
		db:      pool(settings, staged.MaxTransactions+spareConnections),
		catalog: &catalog{pool(settings, 1), strings.Split(config.ExemptFrom, ",")},
		books:   dialect{}.Identifier(cmp.Or(config.BookkeepingSchema, sqlgen.MetaSchema)),
	}
}

func pool(settings *sf.Config, size int) *sql.DB {
	db := sql.OpenDB(sf.NewConnector(sf.SnowflakeDriver{}, *settings))
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	// Sessions are closed well before Snowflake expires them, so none needs a heartbeat.
	db.SetConnMaxIdleTime(15 * time.Minute)
	db.SetConnMaxLifetime(3 * time.Hour)
	return db
}

func (w *warehouse) Connect(ctx context.Context) (staged.Session, error) {
	s, err := connect(ctx, w.db)
	if err != nil {
		return nil, err
	}
	s.books = w.books
	return guardedSession{s, w.catalog}, nil
}

// guardedSession is a staged.Session and a staged.GuardedSession.
type guardedSession struct {
	*session
	*catalog
}

var _ staged.GuardedSession = guardedSession{}

func connect(ctx context.Context, db *sql.DB) (*session, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, loginError(err)
	}
	return &session{conn: conn}, nil
}

func (w *warehouse) Close() error { return errors.Join(w.db.Close(), w.catalog.db.Close()) }

// Dialect is that of every Sink, for a caller that opens none.
func Dialect() sinks.Dialect { return staged.New(nil, dialect{}, staged.Options{}).Dialect() }
