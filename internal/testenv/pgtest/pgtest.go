// Package pgtest runs the machine's own PostgreSQL for tests and benchmarks,
// on a free loopback port. No server outlives the process that started it.
package pgtest

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv"
)

var shared struct {
	once   sync.Once
	server *Server
	err    error
}

// Main runs the tests and then removes the server behind DSN:
//
//	func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
func Main(m *testing.M) int {
	code := m.Run()
	if shared.server != nil {
		if err := shared.server.Close(); err != nil {
			fmt.Fprintln(os.Stderr, "pgtest:", err)
			return max(code, 1)
		}
	}
	return code
}

// DSN returns the URL of a new, empty database, on a server that the package's tests share.
func DSN(tb testing.TB) string {
	tb.Helper()
	return EncodedDSN(tb, "UTF8")
}

// EncodedDSN is DSN for a database with an encoding such as LATIN1.
func EncodedDSN(tb testing.TB, encoding string) string {
	tb.Helper()
	shared.once.Do(func() {
		shared.server, shared.err = Start("fsync=off", "full_page_writes=off", "max_connections=300")
	})
	requireStarted(tb, shared.err)
	dsn, err := shared.server.newDatabase(encoding)
	require.NoError(tb, err)
	return dsn
}

// Private is Start for one test, which closes the server when it ends.
func Private(tb testing.TB, settings ...string) *Server {
	tb.Helper()
	server, err := Start(settings...)
	requireStarted(tb, err)
	tb.Cleanup(func() { require.NoError(tb, server.Close()) })
	return server
}

func requireStarted(tb testing.TB, err error) {
	tb.Helper()
	if errors.Is(err, ErrNotInstalled) {
		testenv.Missing(tb, "PostgreSQL", "install its server package (apt install postgresql, or brew install postgresql)")
	}
	require.NoError(tb, err)
}
