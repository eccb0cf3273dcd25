package security

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/cli"
	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

const (
	// asProgram makes the test binary run as driftgate, so that what a library prints is seen too.
	asProgram = "DRIFTGATE_TEST_AS_PROGRAM"
	// patience only bounds a test that would hang.
	patience = 2 * time.Minute

	// canary is part of every secret and every excluded value.
	canary = "c4n4ry"

	controlTopic, deadLetterTopic = "driftgate.control", "main.dlq"

	exitError, exitUsage, exitPaused = 1, 2, 3
)

// leak matches the canary as text, in hex, as Go prints bytes, and in base64 at each alignment.
var leak = regexp.MustCompile(`(?i:` + canary + `|63346e347279)|99 52 110 52 114 121|YzRuNHJ5|M0bjRye|jNG40cn`)

var people = rig.Table("people", rig.Column("city", debeziumsim.Text))

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) == "" {
		os.Exit(pgtest.Main(m))
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // It ends when the parent closes it, or dies.
		cancel()
	}()
	os.Exit(cli.Main(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// site is a rig whose log collects all that driftgate shows. The test fails if that ends up holding the canary.
type site struct {
	*rig.Rig
	// The parts of the configuration, which is written before each command.
	kafka, registry, alerts, sink, policy string
	env                                   []string
}

func newSite(t *testing.T) *site {
	s := &site{Rig: rig.New(t, rig.Postgres)}
	s.registry, s.sink = fmt.Sprintf("url: %q", s.RegistryURL), fmt.Sprintf("type: postgres, dsn: %q", s.DSN)
	t.Cleanup(func() {
		shown := s.Log()
		for _, at := range leak.FindAllStringIndex(shown, 5) {
			t.Errorf("a secret is shown: %s", shown[max(0, at[0]-300):min(len(shown), at[1]+50)])
		}
	})
	return s
}

// useBroker replaces the broker with one that has these options, and reaches it with those.
func (s *site) useBroker(options []kfake.Opt, client ...kgo.Opt) {
	var err error
	s.Broker, err = kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
	require.NoError(s.T, err)
	s.T.Cleanup(s.Broker.Close)
	s.Client, err = kgo.NewClient(append(client, kgo.SeedBrokers(s.Brokers()...), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	require.NoError(s.T, err)
	s.T.Cleanup(s.Client.Close)
	s.Admin = kadm.NewClient(s.Client)
}

// fromFile and fromEnv store a secret, and return how the configuration refers to it.
func (s *site) fromFile(name, secret string) string {
	s.writeFile(name, secret+"\n")
	return `"${file:` + name + `}"`
}

func (s *site) fromEnv(name, secret string) string {
	s.env = append(s.env, name+"="+secret)
	return `"${` + name + `}"`
}

func (s *site) writeFile(name, text string) {
	require.NoError(s.T, os.WriteFile(filepath.Join(s.Dir, name), []byte(text), 0o600))
}

func (s *site) program(args ...string) (*exec.Cmd, io.Closer) {
	s.writeFile("driftgate.yaml", fmt.Sprintf(`kafka: {brokers: [%q], %s}
registry: {%s}
alerts: [%s]
http: 127.0.0.1:0
pipelines: [{name: main, topic_pattern: 'shop\..*', sink: {%s}, %s}]`, s.Brokers()[0], s.kafka, s.registry, s.alerts, s.sink, s.policy))
	ctx, cancel := context.WithTimeout(s.T.Context(), patience)
	s.T.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, os.Args[0], append(args, "-c", s.ConfigPath(), "--log-level", "debug")...)
	cmd.Env = append(append(os.Environ(), asProgram+"=1"), s.env...)
	stdin, err := cmd.StdinPipe()
	require.NoError(s.T, err)
	return cmd, stdin
}

// run runs a command, requires an exit code, and returns what it printed.
func (s *site) run(code int, args ...string) string {
	s.T.Helper()
	cmd, _ := s.program(args...)
	out, err := cmd.CombinedOutput()
	_, _ = s.Write(out)
	require.Equal(s.T, code, cmd.ProcessState.ExitCode(), "driftgate %s: %v", args, err)
	return string(out)
}

// start runs a member until stop is called, and returns the address of its HTTP port.
func (s *site) start() (url string, stop func()) {
	cmd, stdin := s.program("run")
	cmd.Stdout, cmd.Stderr = s.Rig, s.Rig
	before, served := len(s.Log()), regexp.MustCompile(`url=(http://[0-9.:]+)\n`)
	require.NoError(s.T, cmd.Start())
	s.Await("the HTTP port", func() bool {
		if match := served.FindStringSubmatch(s.Log()[before:]); match != nil {
			url = match[1]
		}
		return url != ""
	})
	return url, func() {
		require.NoError(s.T, stdin.Close())
		assert.NoError(s.T, cmd.Wait())
	}
}

// browse returns all that the HTTP port shows.
func (s *site) browse(url string) (shown string) {
	for _, path := range []string{"/", "/status", "/metrics", "/readyz", "/healthz"} {
		response, err := http.Get(url + path)
		require.NoError(s.T, err)
		body, err := io.ReadAll(response.Body)
		require.NoError(s.T, err)
		require.NoError(s.T, response.Body.Close())
		require.NotEqual(s.T, http.StatusNotFound, response.StatusCode, path)
		shown += string(body)
	}
	_, _ = s.Write([]byte(shown))
	return shown
}

// dump returns the keys, values and headers in a topic of one partition.
func (s *site) dump(topic string) (raw []byte) {
	ends, err := s.Admin.ListEndOffsets(s.T.Context(), topic)
	require.NoError(s.T, err)
	s.Client.AddConsumeTopics(topic)
	defer s.Client.PurgeTopicsFromConsuming(topic)
	for next := int64(0); next < ends[topic][0].Offset; {
		fetches := s.Client.PollFetches(s.T.Context())
		require.NoError(s.T, fetches.Err())
		for _, record := range fetches.Records() {
			raw, next = fmt.Appendf(raw, "%s %s %s\n", record.Key, record.Value, record.Headers), record.Offset+1
		}
	}
	return raw
}

// streams requires that a new row reaches the warehouse.
func (s *site) streams() {
	s.T.Helper()
	s.Send(0, s.Writer(people).Insert(debeziumsim.Row{1, "Oslo"}))
	s.run(0, "run", "--until-idle")
	assert.Contains(s.T, s.run(0, "query", rig.Pipeline, "SELECT city FROM public.people"), "Oslo")
}
