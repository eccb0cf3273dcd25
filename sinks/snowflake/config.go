package snowflake

import (
	"cmp"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"strings"
	"time"

	sf "github.com/snowflakedb/gosnowflake/v2"
	"github.com/youmark/pkcs8"
)

// Config says how to log in: with a DSN, or with an account, a user and one credential.
type Config struct {
	// DSN is in the driver's own form, and can hold any of its settings.
	DSN string

	// Account is the account identifier, such as myorg-myaccount.
	Account string
	// User logs in, and Database holds the destinations and the bookkeeping.
	User, Database string
	// Warehouse and Role default to the user's.
	Warehouse, Role string

	// PrivateKey is an RSA key in PEM, and Passphrase opens it if it is encrypted.
	PrivateKey, Passphrase string
	// Token is a programmatic access token.
	Token string
	// Password is a person's. No service user may have one.
	Password string

	// Transient creates destinations as transient tables.
	Transient bool
	// ExemptFrom names, with commas between, the masking policies that show the role the stored values. The sink reads no column under another.
	ExemptFrom string
	// BookkeepingSchema replaces _dg_meta.
	BookkeepingSchema string
}

// sessionParameters override any of the account's or the user's that would change what the sink's SQL means.
var sessionParameters = map[string]string{
	"AUTOCOMMIT":                     "true",
	"TIMEZONE":                       "UTC",
	"DATE_INPUT_FORMAT":              "AUTO",
	"TIME_INPUT_FORMAT":              "AUTO",
	"TIMESTAMP_INPUT_FORMAT":         "AUTO",
	"QUOTED_IDENTIFIERS_IGNORE_CASE": "false",
	"MULTI_STATEMENT_COUNT":          "1",
	"ABORT_DETACHED_QUERY":           "true",
	"LOCK_TIMEOUT":                   "60",
	// A stored result could be older than another member's commit.
	"USE_CACHED_RESULT": "false",
}

func (c Config) driver() (*sf.Config, error) {
	settings, err := c.login()
	if err != nil {
		return nil, err
	}
	if settings.Database == "" {
		return nil, errors.New("snowflake: name a database")
	}
	parameters := map[string]*string{"QUERY_TAG": new("driftgate")}
	for name, value := range settings.Params {
		parameters[strings.ToUpper(name)] = value
	}
	for name, value := range sessionParameters {
		parameters[name] = &value
	}
	settings.Params, settings.Application = parameters, "driftgate"
	settings.CleanupTimeout = cmp.Or(settings.CleanupTimeout, cleanupTime)
	return settings, nil
}

func (c Config) login() (*sf.Config, error) {
	if c.DSN != "" {
		settings, err := sf.ParseDSN(c.DSN)
		if err != nil { // which may quote the password
			return nil, errors.New("snowflake: the dsn is not valid; write USER:PASSWORD@ACCOUNT/DATABASE?warehouse=NAME, with special characters percent-encoded")
		}
		return settings, nil
	}
	// Few retries, since the gate tries again and shows the cause meanwhile.
	settings := &sf.Config{
		Account: c.Account, User: c.User, Database: c.Database, Warehouse: c.Warehouse, Role: c.Role,
		LoginTimeout: 30 * time.Second, MaxRetryCount: 3,
	}
	var err error
	switch key, token, password := c.PrivateKey != "", c.Token != "", c.Password != ""; {
	case c.Account == "" || c.User == "":
		err = errors.New("snowflake: name an account and a user")
	case key && !token && !password:
		settings.Authenticator = sf.AuthTypeJwt
		settings.PrivateKey, err = parseKey(c.PrivateKey, c.Passphrase)
	case token && !key && !password:
		settings.Authenticator, settings.Token = sf.AuthTypePat, c.Token
	case password && !key && !token:
		settings.Password = c.Password
	default:
		err = errors.New("snowflake: give exactly one of a private key, a token and a password")
	}
	return settings, err
}

func parseKey(text, passphrase string) (*rsa.PrivateKey, error) {
	block, _ := pem.Decode([]byte(text))
	switch {
	case block == nil:
		return nil, errors.New("snowflake: the private key is not in PEM form; give its text, as ${file:PATH} does, and not its path")
	case len(block.Headers) > 0:
		return nil, errors.New("snowflake: the private key has an old form of encryption; convert it with `openssl pkcs8 -topk8 -v2 aes256`")
	case block.Type == "ENCRYPTED PRIVATE KEY":
		key, err := pkcs8.ParsePKCS8PrivateKeyRSA(block.Bytes, []byte(passphrase))
		if err != nil {
			return nil, errors.New("snowflake: the private key is encrypted, and its passphrase is missing or wrong")
		}
		return key, nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
		return key, nil
	}
	parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
	if key, ok := parsed.(*rsa.PrivateKey); ok {
		return key, nil
	}
	return nil, errors.New("snowflake: the key is not an RSA private key")
}
