package security

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

func TestALeakWouldBeSeen(t *testing.T) {
	for _, secret := range []string{canary, "a" + canary + "z", "ab" + canary + "z"} {
		for _, shown := range []string{secret, hex.EncodeToString([]byte(secret)), fmt.Sprintf("%d", []byte(secret)), base64.StdEncoding.EncodeToString([]byte(secret))} {
			assert.Regexp(t, leak, shown)
		}
	}
}

// refuseAndEcho answers as a careless proxy does, with the whole request.
func refuseAndEcho(w http.ResponseWriter, r *http.Request) {
	request, _ := httputil.DumpRequest(r, true)
	http.Error(w, string(request), http.StatusUnauthorized)
}

func (s *site) serve(handler http.HandlerFunc) (address string) {
	server := httptest.NewServer(handler)
	s.T.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// guardRegistry returns the address of a proxy that wants the password, in either form.
func (s *site) guardRegistry() string {
	proxy := httputil.NewSingleHostReverseProxy(s.parseURL(s.RegistryURL))
	return s.serve(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password && r.Header.Get("Authorization") != "Bearer "+password {
			refuseAndEcho(w, r)
			return
		}
		proxy.ServeHTTP(w, r)
	})
}

func (s *site) parseURL(text string) *url.URL {
	u, err := url.Parse(text)
	require.NoError(s.T, err)
	return u
}

func (s *site) useDSN(user, password string) {
	dsn := s.parseURL(s.DSN)
	dsn.User = url.UserPassword(user, password)
	s.sink = "type: postgres, dsn: " + s.fromEnv("DSN", dsn.String())
}

func (s *site) awaitShown(url, text string) {
	s.T.Helper()
	s.Await(text, func() bool { return strings.Contains(s.Log(), text) })
	s.browse(url)
}

func TestAWholeStoryShowsNoSecretAndNoExcludedValue(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.requireLogin(kfake.Superuser("SCRAM-SHA-512", "me", password))
	s.kafka = "sasl: {mechanism: scram-sha-512, username: me, password: " + s.fromFile("kafka", password) + "}"
	s.registry = fmt.Sprintf("url: 'http://%s', auth: {username: me, password: %s}", s.guardRegistry(), s.fromEnv("REGISTRY", password))
	s.useDSN("postgres", password)
	receiver := s.serve(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(s, "%s\n%s got %s\n", r.Header, strings.TrimSuffix(r.URL.Path, password), body)
	})
	s.alerts = fmt.Sprintf("{type: webhook, url: %s, secret: %s}, {type: slack, url: %s}",
		s.fromEnv("HOOK", "http://"+receiver+"/webhook/"+password), s.fromFile("signing", password), s.fromFile("slack", "http://"+receiver+"/slack/"+password))
	s.policy = "on_bad_record: reject, exclude_columns: {public.people: [ssn]}"

	const ssn = "ssn-" + canary
	table := people.Add(debeziumsim.Column{Name: "ssn", Type: debeziumsim.Text, Default: "default-" + canary})
	w := s.Writer(table)
	cutShort := w.Insert(debeziumsim.Row{2, "Lyon", ssn})
	cutShort.Value = cutShort.Value[:len(cutShort.Value)-20]
	s.Send(0, w.Insert(debeziumsim.Row{1, "Oslo", ssn}), cutShort, w.Insert(debeziumsim.Row{3, "PostgreSQL has no \x00", ssn}))
	table = table.Add(rig.Column("age", debeziumsim.Int32))
	s.Send(0, s.Writer(table).Insert(debeziumsim.Row{4, "Bern", ssn, 30}))
	// The excluded column seems to get a new name, which pauses.
	s.Send(0, s.Writer(table.Drop("ssn").Add(rig.Column("tax_id", debeziumsim.Text))).Insert(debeziumsim.Row{5, "Graz", 40, ssn}))

	url, stop := s.start()
	s.Await("the pause, in both alerts", func() bool {
		return regexp.MustCompile(`/webhook/ got .*tax_id`).MatchString(s.Log()) && regexp.MustCompile(`/slack/ got .*tax_id`).MatchString(s.Log())
	})
	assert.Contains(t, s.browse(url), "tax_id")
	for _, command := range []string{"monitor", "events", "pipeline show main", "dlq list main", "doctor"} {
		s.run(0, strings.Fields(command)...)
		s.run(0, append(strings.Fields(command), "--json")...)
	}
	s.run(exitPaused, "check")
	s.run(0, "pipeline", "resume", rig.Pipeline, "--ignore", "tax_id")
	s.Await("the last row", func() bool {
		return strings.Contains(s.run(0, "query", rig.Pipeline, "SELECT * FROM public.people"), "Graz")
	})
	s.browse(url)
	stop()

	events := s.dump(controlTopic)
	assert.Contains(t, string(events), "tax_id")
	_, _ = s.Write(events)
	assert.Equal(t, 2, strings.Count(string(s.dump(deadLetterTopic)), ssn), "dead letters are whole records")
}

func TestWrongSecretsAreNotShown(t *testing.T) {
	t.Parallel()
	registry := func(settings func(s *site, address string) string) func(*site) {
		return func(s *site) { s.registry = settings(s, s.guardRegistry()) }
	}
	for name, test := range map[string]struct {
		spoil     func(*site)
		complaint string
	}{
		"registry token": {registry(func(s *site, address string) string {
			return fmt.Sprintf("url: 'http://%s', auth: {token: %s}", address, s.fromFile("token", wrongPassword))
		}), "HTTP 401"},
		"registry token of two lines": {registry(func(s *site, address string) string {
			return fmt.Sprintf("url: 'http://%s', auth: {token: %s}", address, s.fromFile("token", password+"\n"+password))
		}), "invalid header"},
		"password in the registry's URL": {registry(func(s *site, address string) string {
			return "url: " + s.fromEnv("URL", "http://me:"+wrongPassword+"@"+address)
		}), "HTTP 401"},
		"warehouse login": {func(s *site) { s.useDSN("nobody", wrongPassword) }, `nobody`},
		"broker login": {func(s *site) {
			s.requireLogin(kfake.Superuser("PLAIN", "me", password))
			s.kafka = "sasl: {mechanism: plain, username: me, password: " + s.fromFile("kafka", wrongPassword) + "}"
		}, "the broker failed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			test.spoil(s)
			s.Send(0, s.Writer(people).Insert(debeziumsim.Row{1, "Oslo"}))
			url, stop := s.start()
			s.awaitShown(url, test.complaint)
			stop()
			s.run(exitError, "doctor")
			_, _ = s.Write(s.dump(controlTopic))
		})
	}
}

func TestAFailingReceiverIsNotShown(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	hangUp := s.serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	s.alerts = fmt.Sprintf("{type: webhook, url: %s}, {type: slack, url: %s}",
		s.fromEnv("HOOK", "http://me:"+password+"@"+s.serve(refuseAndEcho)+"/?key="+password), s.fromFile("slack", "http://"+hangUp+"/"+password))
	s.Send(0, s.Writer(people).Insert(debeziumsim.Row{1, "Oslo"}), s.Writer(people.Drop("city")).Insert(debeziumsim.Row{2}))
	url, stop := s.start()
	s.awaitShown(url, "the receiver answered 401")
	s.awaitShown(url, "slack-1")
	stop()
	_, _ = s.Write(s.dump(controlTopic))
}

func TestMalformedSecretsAreNotShown(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	good, server := *s, s.parseURL(s.DSN)
	dsn := func(text string) func() {
		return func() { s.sink = "type: postgres, dsn: " + s.fromFile("dsn", text) }
	}
	login := func(keys string) func() {
		return func() { s.kafka = "sasl: {mechanism: plain, username: me, " + keys + "}" }
	}
	pairs := fmt.Sprintf("host=%s port=%s ", server.Hostname(), server.Port())
	for _, test := range []struct {
		spoil     func()
		code      int
		complaint string
	}{
		{dsn("postgres://me:%zz" + canary + "@" + server.Host), exitError, "the dsn is not valid"},
		{dsn("postgres://me:" + canary + "@" + server.Host + "?sslmode=sure"), exitError, "the dsn is not valid"},
		{dsn(pairs + "password='" + canary), exitError, "the dsn is not valid"},
		{dsn(pairs + "password=two " + canary), exitError, "the dsn is not valid"},
		{func() { s.sink = "type: postgres, path: " + s.fromEnv("DSN", password) }, exitUsage, "sink.path"},
		{func() { s.registry = "url: " + s.fromEnv("URL", "http://me:"+canary+"#@"+server.Host) }, exitUsage, "registry.url"},
		{func() { s.registry += ", auth: " + s.fromEnv("AUTH", "me:"+password) }, exitUsage, "registry.auth"},
		{func() { s.alerts = "{type: slack, url: " + s.fromEnv("HOOK", "services/"+canary) + "}" }, exitUsage, "alerts[0].url"},
		{dsn("postgres://me:a@" + canary + "@" + server.Host), exitError, "the dsn is not valid"},
		{dsn("postgres://" + server.Host + "/" + canary + "@" + server.Host), exitError, "the dsn is not valid"},
		{func() { s.registry = "url: http://" + server.Host + "/" + canary + "@" + server.Host }, exitError, "registry.url"},
		{func() { s.kafka = "tls: {cert_file: driftgate.yaml, key_file: " + s.fromEnv("KEY", password) + "}" }, exitUsage, "not its text"},
		{login("password:" + canary), exitUsage, "space after the colon"},
		{login("password: *" + canary), exitUsage, "put quotes"},
		{login("password: [" + canary + "]"), exitUsage, "single value"},
		{login("password: '${" + canary + "'"), exitUsage, "for a plain ${"},
		{login("pasword: " + canary), exitUsage, "did you mean"},
	} {
		*s = good
		test.spoil()
		assert.Contains(t, s.run(test.code, "doctor"), test.complaint)
	}
}
