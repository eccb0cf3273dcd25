// Package emulator runs stand-ins for Snowflake and BigQuery on loopback.
// scripts/install-emulators.sh installs them.
package emulator

import (
	"context"
	_ "embed"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv"
	"github.com/driftgate/driftgate/internal/testenv/stack/child"
)

var (
	//go:embed fakesnow_launcher.py
	snowflakeLauncher string
	//go:embed bigquery_launcher.py
	bigQueryLauncher string
)

const (
	// Project is the one that the BigQuery emulator starts with.
	Project = "local"
	// Password is the one in a Snowflake server's DSN.
	Password = "hunter2"
)

// StayLocal keeps the Snowflake driver from probing metadata addresses and from loading its native library. Call it in TestMain.
func StayLocal() {
	for _, name := range []string{"SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "SF_DISABLE_MINICORE", "SF_TELEMETRY_DISABLE_CONNECTION_SHAPE"} {
		if err := os.Setenv(name, "true"); err != nil {
			panic(err)
		}
	}
}

// Server is an emulator, or another stand-in for a warehouse.
type Server struct {
	// Address is its HOST:PORT, on loopback.
	Address string
}

// Snowflake starts an empty fakesnow, which ends with the test.
func Snowflake(tb testing.TB) Server { return start(tb, "snowflake", snowflakeLauncher) }

// BigQuery starts an empty local-bigquery, which ends with the test.
func BigQuery(tb testing.TB) Server { return start(tb, "bigquery", bigQueryLauncher) }

// DSN is for a Snowflake server.
func (s Server) DSN() string {
	return "fake:" + Password + "@" + s.Address +
		"/DB1/PUBLIC?account=fakesnow&protocol=http&disableOCSPChecks=true&CLIENT_TELEMETRY_ENABLED=false&maxRetryCount=1"
}

// Endpoint is for a BigQuery server.
func (s Server) Endpoint() string { return "http://" + s.Address + "/bigquery/v2/" }

func start(tb testing.TB, name, launcher string) Server {
	root := os.Getenv("DRIFTGATE_EMULATORS")
	if root == "" {
		root = filepath.Join(os.Getenv("HOME"), ".cache", "driftgate", "emulators")
	}
	if _, err := os.Stat(filepath.Join(root, name, ".installed")); err != nil {
		testenv.Missing(tb, "the "+name+" emulator", "run scripts/install-emulators.sh")
	}
	port, err := child.FreePort()
	require.NoError(tb, err)
	dir := tb.TempDir()
	s := Server{Address: child.Address(port)}
	cmd := exec.Command(filepath.Join(root, name, "bin", "python"), "-u", "-c", launcher, strconv.Itoa(port), dir)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "TMPDIR="+dir, "SNOWFLAKE_DISABLE_PLATFORM_DETECTION=true")
	process, err := child.Start(cmd, filepath.Join(dir, "log"), syscall.SIGKILL)
	require.NoError(tb, err)
	tb.Cleanup(process.Stop)
	require.NoError(tb, process.Await(2*time.Minute, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Address)
		if err != nil {
			return err
		}
		return conn.Close()
	}))
	return s
}
