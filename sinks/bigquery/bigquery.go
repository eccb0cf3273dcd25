// Package bigquery is the sink for BigQuery. A batch is loaded into a table of its
// own, and merged by a script whose transaction also stores its offsets.
package bigquery

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	bq "cloud.google.com/go/bigquery"
	"google.golang.org/api/option"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
	"github.com/driftgate/driftgate/sinks/internal/staged"
)

// Config says where to write, and as whom.
type Config struct {
	// Project holds the datasets, and pays for the jobs.
	Project string
	// Location is where jobs run and datasets are made, such as EU or us-east1. Empty means US.
	Location string
	// CredentialsFile is a service account's key. Empty means Application Default Credentials.
	CredentialsFile string
	// Endpoint replaces the API's base URL. One that starts with http:// is taken
	// for an emulator's: no credential is looked up or sent.
	Endpoint string
	// MaxBytesBilled, if not 0, makes a job that would be billed for more fail instead.
	MaxBytesBilled int64
	// BookkeepingSchema replaces the dataset _dg_meta.
	BookkeepingSchema string
}

// Sink is one BigQuery project. What Open returns is also a sinks.ProgressComparer, a sinks.RowCounter,
// a sinks.RowSelector, a sinks.Metered and a sinks.Biller.
type Sink interface {
	sinks.Sink
	sinks.Querier
}

// Open finds the credentials, and calls BigQuery only when the sink is first used.
func Open(ctx context.Context, config Config) (Sink, error) {
	w, err := newWarehouse(ctx, config)
	if err != nil {
		return nil, err
	}
	return billedSink{staged.New(w, dialect{}, staged.Options{BookkeepingSchema: w.books, BillsScans: true}), w}, nil
}

type billedSink struct {
	*staged.Sink
	warehouse *warehouse
}

// BytesBilled implements sinks.Biller.
func (s billedSink) BytesBilled() int64 { return s.warehouse.billed.Load() }

type warehouse struct {
	client *bq.Client
	// books is the dataset of the bookkeeping, which also holds the staging tables.
	books      string
	mostBilled int64
	billed     atomic.Int64
	// turn is held during a transaction. All of them update the one bookkeeping
	// table, and BigQuery cancels those that overlap there.
	turn chan struct{}
}

func newWarehouse(ctx context.Context, config Config) (*warehouse, error) {
	if config.Project == "" {
		return nil, errors.New("bigquery: name a project")
	}
	options := []option.ClientOption{option.WithTelemetryDisabled(), option.WithUserAgent("driftgate")}
	if config.Endpoint != "" {
		options = append(options, option.WithEndpoint(config.Endpoint))
	}
	if strings.HasPrefix(config.Endpoint, "http://") {
		options = append(options, option.WithoutAuthentication())
	} else if config.CredentialsFile != "" {
		key, err := readKey(config.CredentialsFile)
		if err != nil {
			return nil, fmt.Errorf("bigquery: give credentials_file the path of a service account's key: %w", err)
		}
		options = append(options, option.WithAuthCredentialsJSON(option.ServiceAccount, key))
	}
	// The client refreshes its tokens under this context, for as long as it lives.
	client, err := bq.NewClient(context.WithoutCancel(ctx), config.Project, options...)
	if err != nil {
		return nil, fmt.Errorf("bigquery: give credentials_file a service account's key, or set up Application Default Credentials: %w", err)
	}
	if client.Location = config.Location; client.Location == "" {
		client.Location = "US"
	}
	return &warehouse{client: client, books: cmp.Or(config.BookkeepingSchema, sqlgen.MetaSchema), mostBilled: config.MaxBytesBilled, turn: make(chan struct{}, 1)}, nil
}

// readKey keeps the path out of its errors, in case the key itself was given for it.
func readKey(path string) ([]byte, error) {
	key, err := os.ReadFile(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if !json.Valid(key) { // the client would take an empty one for none, and use the default credentials
		return nil, errors.New("the file is not JSON")
	}
	return key, nil
}

func (w *warehouse) Connect(context.Context) (staged.Session, error) {
	return &session{warehouse: w}, nil
}

func (w *warehouse) Close() error { return w.client.Close() }

// Dialect is that of every Sink, for a caller that opens none.
func Dialect() sinks.Dialect { return staged.New(nil, dialect{}, staged.Options{}).Dialect() }
