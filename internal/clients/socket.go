package clients

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/driftgate/driftgate/sinks"
)

// maxSocketPath is under the limit of a Unix socket's address: 108 bytes on Linux, 104 on macOS.
const maxSocketPath = 100

// socketPath is where a daemon that holds a database file answers for it. The
// folder admits only its owner. If the path is too long for a socket, it is a link to one.
func socketPath(file string) string { return filepath.Join(file+".driftgate", "socket") }

// socketRequest is the body of each call. The path names the version of the protocol and the method.
type socketRequest struct {
	SQL    string        `json:"sql,omitempty"`
	Write  bool          `json:"write,omitempty"`
	ID     sinks.TableID `json:"id,omitzero"`
	Name   sinks.Name    `json:"name,omitzero"`
	Column string        `json:"column,omitempty"`
	Scan   *scanRequest  `json:"scan,omitempty"`
}

// describedTable is a sinks.Table that JSON can hold.
type describedTable struct {
	Columns []sinks.Column `json:"columns"`
	Version string         `json:"version"`
}

// serveSocket answers for a sink that this process holds, until stop is called.
func serveSocket(file string, sink sinks.Sink) (stop func(), err error) {
	listener, remove, err := listenBeside(file)
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: socketHandler(sink), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // it ends with Close
	return func() {
		_ = server.Close()
		remove()
	}, nil
}

func listenBeside(file string) (_ net.Listener, remove func(), err error) {
	path := socketPath(file)
	dir, elsewhere := filepath.Dir(path), ""
	remove = func() {
		_ = os.Remove(path)
		_ = os.Remove(dir)
		_ = os.Remove(elsewhere)
	}
	remove() // what a killed daemon left
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, nil, err
	}
	address := path
	if len(path) > maxSocketPath {
		if elsewhere, err = os.MkdirTemp(shortTempDir(), "driftgate-"); err == nil {
			address = filepath.Join(elsewhere, "socket")
			err = os.Symlink(address, path)
		}
	}
	var listener net.Listener
	if err == nil {
		listener, err = net.Listen("unix", address)
	}
	if err != nil {
		remove()
		return nil, nil, err
	}
	return listener, remove, nil
}

func shortTempDir() string {
	if dir := os.TempDir(); len(dir) < maxSocketPath-len("/driftgate-4294967295/socket") {
		return dir
	}
	return "/tmp"
}

func dialBeside(ctx context.Context, file string) (net.Conn, error) {
	path := socketPath(file)
	if target, err := os.Readlink(path); err == nil {
		path = target
	}
	return new(net.Dialer).DialContext(ctx, "unix", path)
}

func socketHandler(sink sinks.Sink) http.Handler {
	mux := http.NewServeMux()
	handle(mux, "query", func(ctx context.Context, r socketRequest) (*sinks.Result, error) {
		querier, ok := sink.(sinks.Querier)
		if !ok {
			return nil, errors.New("this sink runs no queries")
		}
		return querier.Query(ctx, r.SQL, r.Write)
	})
	handle(mux, "checkpoints", func(ctx context.Context, r socketRequest) ([]sinks.Checkpoint, error) {
		return sink.Checkpoints(ctx, r.ID.Pipeline)
	})
	handle(mux, "notes", func(ctx context.Context, r socketRequest) ([]sinks.Note, error) { return sink.Notes(ctx, r.ID) })
	handle(mux, "describe", func(ctx context.Context, r socketRequest) (*describedTable, error) {
		table, err := sink.Describe(ctx, r.Name)
		if table == nil {
			return nil, err
		}
		return &describedTable{table.Columns, table.Version}, err
	})
	if sizer, ok := sink.(sinks.Sizer); ok {
		handle(mux, "size", func(ctx context.Context, r socketRequest) (sinks.Size, error) {
			return sizer.Size(ctx, r.Name, r.Column)
		})
	}
	if forgetter, ok := sink.(sinks.Forgetter); ok {
		handle(mux, "forget", func(ctx context.Context, r socketRequest) (bool, error) { return true, forgetter.Forget(ctx, r.ID) })
	}
	if scanner, ok := sink.(sinks.RowScanner); ok {
		mux.HandleFunc("POST /v1/scan", serveScan(scanner))
	}
	return mux
}

func handle[T any](mux *http.ServeMux, method string, answer func(context.Context, socketRequest) (T, error)) {
	mux.HandleFunc("POST /v1/"+method, func(w http.ResponseWriter, r *http.Request) {
		var request socketRequest
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, fmt.Sprintf("read the request: %v", err), http.StatusBadRequest)
		} else if result, err := answer(r.Context(), request); err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		} else {
			_ = json.NewEncoder(w).Encode(result) // the client notices a cut answer
		}
	})
}
