package operate

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

const examples = "../../../examples/"

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

type row = debeziumsim.Row

var people = rig.Table("people", rig.Column("city", debeziumsim.Text))

// configure is Rig.Configure with the HTTP server on, and these lines at the file's top level.
func configure(r *rig.Rig, top string, settings ...string) {
	r.Configure(settings...)
	text, err := os.ReadFile(r.ConfigPath())
	require.NoError(r.T, err)
	text = []byte(strings.Replace(string(text), "http: off", "http: 127.0.0.1:0\n"+top, 1))
	require.NoError(r.T, os.WriteFile(r.ConfigPath(), text, 0o600))
}

func urlOf(m *rig.Member) string { return "http://" + m.Addr().String() }

func get(tb testing.TB, url string) string {
	tb.Helper()
	response, err := http.Get(url)
	require.NoError(tb, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(tb, err)
	require.Equal(tb, http.StatusOK, response.StatusCode, "%s: %s", url, body)
	return string(body)
}

func program(t *testing.T, debianPackage string, names ...string) string {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	testenv.Missing(t, names[0], "put it on PATH (apt install "+debianPackage+")")
	return ""
}
