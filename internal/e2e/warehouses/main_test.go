//go:build warehouses

package warehouses

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/emulator"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

func TestMain(m *testing.M) {
	emulator.StayLocal()
	os.Exit(pgtest.Main(m))
}

type row = debeziumsim.Row

// service is what differs between the two.
type service struct {
	start    func(testing.TB) emulator.Server
	settings func(emulator.Server) string
	// overQuota answers a statement, and wrongLogin any request, as the service would.
	overQuota, wrongLogin answer
}

type answer struct {
	status int
	body   string
}

var services = map[rig.Sink]service{
	"snowflake": {
		start:      emulator.Snowflake,
		settings:   func(s emulator.Server) string { return fmt.Sprintf("dsn: %q", s.DSN()) },
		overQuota:  answer{200, `{"success":false,"code":"090073","message":"The resource monitor has exceeded its quota.","data":{"sqlState":"22000"}}`},
		wrongLogin: answer{200, `{"success":false,"code":"390100","message":"Incorrect username or password was specified."}`},
	},
	"bigquery": {
		start: emulator.BigQuery,
		settings: func(s emulator.Server) string {
			return fmt.Sprintf("project: %s, endpoint: %q", emulator.Project, s.Endpoint())
		},
		overQuota:  answer{403, `{"error":{"code":403,"message":"Your project has exceeded its quota.","errors":[{"reason":"quotaExceeded"}]}}`},
		wrongLogin: answer{401, `{"error":{"code":401,"message":"Request had invalid authentication credentials."}}`},
	},
}

// tests share an emulator, so each has tables of its own.
var tests = []struct {
	name string
	run  func(*testing.T, site)
}{
	{"Doctor", testDoctor},
	{"Shop", func(t *testing.T, s site) { testCapture(t, s, "pg-shop", "--rename=city=town", "--drop=legacy_code") }},
	{"Crash", func(t *testing.T, s site) { testCapture(t, s, "pg-crash", "--rename=branch=office", "--drop=fax") }},
	{"RetypeAndRebuild", testRetypeAndRebuild},
	{"VerifyAndRepair", testVerifyAndRepair},
	{"BadRecordAndIdle", testBadRecordAndIdle},
	{"UnknownOutcomeAndQuota", testUnknownOutcomeAndQuota},
}

func TestWarehouses(t *testing.T) {
	for name, service := range services {
		t.Run(string(name), func(t *testing.T) {
			t.Parallel()
			server := service.start(t)
			for _, test := range tests {
				t.Run(test.name, func(t *testing.T) {
					s := site{proxy: server.Proxy(t), service: service}
					s.Rig = rig.New(t, name)
					s.configure()
					test.run(t, s)
				})
			}
		})
	}
}

// site is a rig whose sink is an emulator, behind a proxy.
type site struct {
	*rig.Rig
	service
	proxy *emulator.Proxy
}

var sinkLine = regexp.MustCompile(`sink: .*`)

func (s site) configure(settings ...string) {
	s.Configure(append(settings, "flush_interval: 100ms")...)
	text, err := os.ReadFile(s.ConfigPath())
	require.NoError(s.T, err)
	text = sinkLine.ReplaceAllLiteral(text, fmt.Appendf(nil, "sink: {type: %s, %s}", s.Sink, s.settings(s.proxy.Server)))
	require.NoError(s.T, os.WriteFile(s.ConfigPath(), text, 0o600))
}
