//go:build stack

package lake

import (
	"bytes"
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/cli"
	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/internal/testenv/stack"
)

// asProgram makes the test's binary driftgate itself, so that it can be killed and frozen.
const asProgram = "DRIFTGATE_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		os.Exit(cli.Main(context.Background(), os.Args[1:], os.Stdout, os.Stderr))
	}
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Exit(m.Run())
}

type row = debeziumsim.Row

// The tests share the servers, so each has tables of its own.
func TestLake(t *testing.T) {
	lake := stack.NewLake(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *site)
	}{
		{"Commands", testCommands},
		{"Outages", testOutages},
		{"UnknownOutcome", testUnknownOutcome},
		{"KilledAndFrozen", testKilledAndFrozen},
		{"ImportedTable", testImportedTable},
		{"RefusedTable", testRefusedTable},
		{"RolledBack", testRolledBack},
		{"DroppedDestination", testDroppedDestination},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, newSite(t, lake)) })
	}
}

// site is a rig that reaches its catalog through a proxy.
type site struct {
	*rig.Rig
	proxy *httptest.Server
	// onCommit, if set, handles each commit in place of the catalog.
	onCommit atomic.Pointer[func(w http.ResponseWriter, forward func(http.ResponseWriter))]
}

func newSite(t *testing.T, lake *stack.Lake) *site {
	s := &site{}
	target, err := url.Parse(lake.URL())
	require.NoError(t, err)
	catalog := httputil.NewSingleHostReverseProxy(target)
	catalog.ErrorLog = log.New(io.Discard, "", 0)
	s.proxy = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isCommit := r.Method == http.MethodPost && (strings.Contains(r.URL.Path, "/tables/") || strings.Contains(r.URL.Path, "/transactions/"))
		handle := s.onCommit.Load()
		if handle == nil || !isCommit {
			catalog.ServeHTTP(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body) // A request that was cut short is the catalog's to refuse.
		(*handle)(w, func(to http.ResponseWriter) {
			again := r.Clone(context.Background())
			again.Body = io.NopCloser(bytes.NewReader(body))
			catalog.ServeHTTP(to, again)
		})
	}))
	t.Cleanup(s.proxy.Close)
	s.Rig = rig.New(t, rig.Iceberg)
	s.Lake = lake
	s.configure()
	return s
}

// configure gives the test a bookkeeping of its own.
func (s *site) configure(settings ...string) {
	s.Configure(settings...)
	s.edit(s.Lake.URL()+`"`, s.proxy.URL+`", bookkeeping_schema: `+path.Base(s.T.Name()))
}

func (s *site) edit(old, replacement string) {
	text, err := os.ReadFile(s.ConfigPath())
	require.NoError(s.T, err)
	require.Contains(s.T, string(text), old)
	require.NoError(s.T, os.WriteFile(s.ConfigPath(), bytes.ReplaceAll(text, []byte(old), []byte(replacement)), 0o600))
}

// java changes a table of schema public.
func (s *site) java(action, table, column string) {
	stack.JavaIceberg(s.T).Ask(s.T, stack.Request{Action: action, Catalog: s.Catalog(), Namespace: "public", Table: table, Column: column})
}

// awaitOutage returns once the pipeline is retrying for a cause.
func (s *site) awaitOutage(cause string) {
	s.Await("an outage with "+cause, func() bool {
		now := s.Status()
		return now.Status == status.Retrying && strings.Contains(now.Outages[0].Summary, cause)
	})
}

func (s *site) rebuild(table string) {
	s.Command(0, "table", "rebuild", rig.Pipeline, table)
	s.Await("the swap", func() bool { return !s.Status().Tables[0].Rebuilding })
	s.Flows()
}
