package snowflake

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/youmark/pkcs8"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/staged"
)

const secret = "hunter2"

// serve returns a warehouse whose requests all go to a handler on loopback.
func serve(t *testing.T, config Config, handler http.HandlerFunc) *warehouse {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	config.Account, config.User, config.Database = "org-account", "loader", "raw"
	settings, err := config.driver()
	require.NoError(t, err)
	settings.Protocol, settings.Host, settings.Port = "http", "127.0.0.1", server.Listener.Addr().(*net.TCPAddr).Port
	w := newWarehouse(settings, config)
	t.Cleanup(func() { assert.NoError(t, w.Close()) })
	return w
}

func encoded(t *testing.T, key *rsa.PrivateKey, kind, passphrase string) string {
	der, err := pkcs8.MarshalPrivateKey(key, []byte(passphrase), nil)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

type login struct {
	Authenticator, Password, Token string
	Parameters                     map[string]any `json:"SESSION_PARAMETERS"`
}

// refusedLogin returns what a login sent, and checks the error for its refusal.
func refusedLogin(t *testing.T, config Config) login {
	logins := make(chan login, 1)
	_, err := serve(t, config, func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Data login }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&body))
		logins <- body.Data
		fmt.Fprint(w, `{"success":false,"code":"390100","message":"Incorrect username or password was specified."}`)
	}).Connect(t.Context())
	require.ErrorContains(t, err, "a token lasts 15 days")
	require.NotContains(t, err.Error(), secret)
	return <-logins
}

func TestEachCredentialIsSentAndNeverShown(t *testing.T) {
	sent := refusedLogin(t, Config{Password: secret})
	assert.Equal(t, secret, sent.Password)
	assert.Equal(t, "UTC", sent.Parameters["TIMEZONE"])

	sent = refusedLogin(t, Config{Token: secret})
	assert.Equal(t, []string{"PROGRAMMATIC_ACCESS_TOKEN", secret}, []string{sent.Authenticator, sent.Token})

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	locked := encoded(t, key, "ENCRYPTED PRIVATE KEY", secret)
	for _, config := range []Config{{PrivateKey: encoded(t, key, "PRIVATE KEY", "")}, {PrivateKey: locked, Passphrase: secret}} {
		sent = refusedLogin(t, config)
		assert.Equal(t, "SNOWFLAKE_JWT", sent.Authenticator)
		end := strings.LastIndex(sent.Token, ".")
		signature, err := base64.RawURLEncoding.DecodeString(sent.Token[end+1:])
		require.NoError(t, err)
		digest := sha256.Sum256([]byte(sent.Token[:end]))
		assert.NoError(t, rsa.VerifyPKCS1v15(&key.PublicKey, crypto.SHA256, digest[:], signature))
	}

	for want, config := range map[string]Config{
		"passphrase is missing or wrong": {PrivateKey: locked, Passphrase: "not " + secret},
		"not in PEM form":                {PrivateKey: secret},
		"exactly one":                    {Token: secret, Password: secret},
		"dsn is not valid":               {DSN: "loader:" + secret + "%zz@"},
	} {
		config.Account, config.User, config.Database = "org-account", "loader", "raw"
		_, err := Open(config)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), secret)
	}
}

func TestDDLAndDescriptionsShareOneSession(t *testing.T) {
	var logins atomic.Int32
	var sessions sync.Map
	w := serve(t, Config{Password: secret}, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/query-request") {
			sessions.Store(r.Header.Get("Authorization"), true)
		}
		fmt.Fprintf(w, `{"success":true,"data":{"token":"t%d","masterToken":"m","queryResultFormat":"json"}}`, logins.Add(1))
	})
	one, err := w.Connect(t.Context())
	require.NoError(t, err)
	defer one.Release()
	other, err := w.Connect(t.Context())
	require.NoError(t, err)
	defer other.Release()
	require.NoError(t, one.Define(t.Context(), "CREATE TABLE t (n INT)"))
	_, err = other.Describe(t.Context(), sinks.Name{Schema: "S", Table: "T"})
	require.NoError(t, err)
	assert.Len(t, maps.Collect(sessions.Range), 1)
}

func TestNamesThatNoColumnMayHaveAreChanged(t *testing.T) {
	assert.Equal(t, "CURRENT_USER_", Dialect().Identifier("current_user"))
	assert.Equal(t, "CURRENT_ROLE", Dialect().Identifier("current_role"))
}

func TestFailedStatementsAreExplained(t *testing.T) {
	failure := func(code, state, message string) error {
		s, err := serve(t, Config{Password: secret}, func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/query-request") {
				fmt.Fprintf(w, `{"success":false,"code":%q,"message":%q,"data":{"sqlState":%q,"queryId":"q1"}}`, code, message, state)
			} else {
				fmt.Fprint(w, `{"success":true,"data":{"token":"t","masterToken":"m"}}`)
			}
		}).Connect(t.Context())
		require.NoError(t, err)
		defer s.Release()
		return s.Define(t.Context(), "SELECT 1")
	}
	refusal, ok := errors.AsType[*staged.Refusal](failure("003001", "42501", "Insufficient privileges to operate on schema 'PUBLIC'"))
	require.True(t, ok && refusal.Denied)
	assert.Contains(t, refusal.Reason, "schema 'PUBLIC'")
	assert.ErrorContains(t, failure("000606", "57P03", "No active warehouse selected"), "grant its role USAGE")
	assert.ErrorAs(t, failure("000630", "57014", "Statement reached its statement or warehouse timeout of 1 second(s)"), new(*staged.Overtime))
	assert.NotErrorAs(t, failure("000625", "57014", "Statement has locked table 'T'"), new(*staged.Overtime))

	bad, ok := errors.AsType[*sinks.DataError](failure("100078", "22000", "String '"+secret+"' is too long and would be truncated"))
	require.True(t, ok)
	assert.Contains(t, bad.Reason, "query q1")
	assert.NotContains(t, bad.Reason, secret)
}
