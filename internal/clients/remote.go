package clients

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/driftgate/driftgate/sinks"
)

var errHeld = errors.New("a running daemon holds the database file, and only it can write tables")

// remoteSink reads a database file through the daemon that holds it.
type remoteSink struct {
	dialect sinks.Dialect
	client  *http.Client
}

func newRemoteSink(file string, dialect sinks.Dialect) *remoteSink {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return dialBeside(ctx, file) }
	return &remoteSink{dialect, &http.Client{Transport: &http.Transport{DialContext: dial}}}
}

// post returns the body of the answer, for the caller to close.
func (s *remoteSink) post(ctx context.Context, method string, body socketRequest) (io.ReadCloser, error) {
	encoded, _ := json.Marshal(body) // strings, numbers and booleans always encode
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://daemon/v1/"+method, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("ask the running daemon: %w", errors.Unwrap(err))
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return nil, errors.New(strings.TrimSpace(string(text)))
	}
	return response.Body, nil
}

func call[T any](ctx context.Context, s *remoteSink, method string, request socketRequest) (result T, err error) {
	body, err := s.post(ctx, method, request)
	if err != nil {
		return result, err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&result); err != nil {
		return result, fmt.Errorf("read the running daemon's answer: %w", err)
	}
	return result, nil
}

func (s *remoteSink) Query(ctx context.Context, sql string, write bool) (*sinks.Result, error) {
	return call[*sinks.Result](ctx, s, "query", socketRequest{SQL: sql, Write: write})
}

func (s *remoteSink) Checkpoints(ctx context.Context, pipeline string) ([]sinks.Checkpoint, error) {
	return call[[]sinks.Checkpoint](ctx, s, "checkpoints", socketRequest{ID: sinks.TableID{Pipeline: pipeline}})
}

func (s *remoteSink) Notes(ctx context.Context, id sinks.TableID) ([]sinks.Note, error) {
	return call[[]sinks.Note](ctx, s, "notes", socketRequest{ID: id})
}

func (s *remoteSink) Describe(ctx context.Context, name sinks.Name) (*sinks.Table, error) {
	table, err := call[*describedTable](ctx, s, "describe", socketRequest{Name: name})
	if table == nil {
		return nil, err
	}
	return &sinks.Table{Name: name, Columns: table.Columns, Version: table.Version}, err
}

func (s *remoteSink) Size(ctx context.Context, table sinks.Name, column string) (sinks.Size, error) {
	return call[sinks.Size](ctx, s, "size", socketRequest{Name: table, Column: column})
}

func (s *remoteSink) Forget(ctx context.Context, id sinks.TableID) error {
	_, err := call[bool](ctx, s, "forget", socketRequest{ID: id})
	return err
}

func (s *remoteSink) Dialect() sinks.Dialect { return s.dialect }

func (*remoteSink) Claim(context.Context, sinks.TableID, int64) (sinks.Checkpoint, error) {
	return sinks.Checkpoint{}, errHeld
}

func (*remoteSink) Alter(context.Context, sinks.Checkpoint, []sinks.Step) error { return errHeld }

func (*remoteSink) Begin(context.Context, sinks.Lease) (sinks.Tx, error) { return nil, errHeld }

func (s *remoteSink) Close() error {
	s.client.CloseIdleConnections()
	return nil
}
