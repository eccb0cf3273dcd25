// Package bigquery is the sink for BigQuery. A batch is loaded into a table of its
// own, and merged by a script whose transaction also stores its offsets.
package bigquery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	bq "cloud.google.com/go/bigquery"
	"google.golang.org/api/option"

	"github.com/driftgate/driftgate/sinks"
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
}

// Sink is one BigQuery project. What Open returns is also a sinks.ProgressComparer, a sinks.RowCounter,
// a sinks.RowSelector and a sinks.Metered.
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
	return staged.New(w, dialect{}), nil
}

type warehouse struct {
	client *bq.Client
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
	return &warehouse{client: client, turn: make(chan struct{}, 1)}, nil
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
func Dialect() sinks.Dialect { return staged.New(nil, dialect{}).Dialect() }
