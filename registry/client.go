// Package registry finds the schema of a Kafka record: it reads the record's
// framing, and fetches and caches what that names from a Confluent-compatible
// schema registry. Connect's JSON form, which carries its schema, needs no registry.
package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/driftgate/driftgate/schemas"
)

// Config says where the registry is and how to sign in.
type Config struct {
	// URL is the root of the Confluent-style API. Apicurio's ends in
	// /apis/ccompat/v7. It may be empty if all records are Connect JSON.
	URL string
	// Username and Password are for basic authentication, the alternative to BearerToken.
	Username, Password string
	BearerToken        string
	// Authorizer is the third alternative.
	Authorizer Authorizer
	// Glue says that URL is AWS Glue's endpoint, and that records are in its framing. The Authorizer must sign for it.
	Glue bool
	// TLS is nil for the system's roots and no client certificate.
	TLS *tls.Config
	// IDBytes is the size of the id after a record's zero byte: 4 (or 0), or 8 for Apicurio's global ids.
	IDBytes int
}

// Client is a registry and a cache of its schemas. It is safe for concurrent
// use, and keeps no connection open, so there is nothing to close.
type Client struct {
	// config's URL has no credentials and no trailing slash.
	config    Config
	transport http.RoundTripper
	fetched   fetchedSchemas
	embedded  embeddedSchemas
}

// New checks the configuration. It does not contact the registry.
func New(config Config) (*Client, error) {
	if config.IDBytes == 0 {
		config.IDBytes = 4
	}
	if config.URL != "" {
		address, err := url.Parse(config.URL)
		if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" || address.RawQuery != "" || address.Fragment != "" ||
			strings.Contains(address.Path, "@") { // A slash in a password has put the rest of it there.
			// Neither the URL nor the parser's error is quoted, as they may hold a password.
			return nil, errors.New("registry.url must have the form http(s)://host[:port][/path]; give a password under registry.auth")
		}
		if address.User != nil && config.Username == "" {
			config.Username = address.User.Username()
			config.Password, _ = address.User.Password()
		}
		address.User = nil
		config.URL = strings.TrimRight(address.String(), "/")
	}
	switch {
	case config.IDBytes != 4 && config.IDBytes != 8:
		return nil, fmt.Errorf("the registry's ids must have 4 or 8 bytes, not %d", config.IDBytes)
	case config.BearerToken != "" && config.Username != "":
		return nil, errors.New("the registry has both a username and a bearer token: keep one")
	case config.Password != "" && config.Username == "":
		return nil, errors.New("the registry has a password but no username")
	}
	// Requests are few and far between, so connections are not worth keeping.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config.TLS.Clone(), DisableKeepAlives: true}
	return &Client{config: config, transport: transport}, nil
}

// Authorizer adds credentials to each request. Its errors must hold none.
type Authorizer interface {
	Authorize(*http.Request) error
}

func (c *Config) logsIn() bool { return c.Username != "" || c.BearerToken != "" || c.Authorizer != nil }

// load fetches a schema and those that it refers to.
func (c *Client) load(ctx context.Context, fetch func(*session) (document, error)) (*schemas.Schema, error) {
	s, err := c.session(ctx)
	if err != nil {
		return nil, err
	}
	root, err := fetch(s)
	if err != nil {
		return nil, err
	}
	walk := referenceWalk{session: s, finished: map[version]bool{}}
	if err := walk.visit(root, 0); err != nil {
		return nil, err
	}
	return c.fetched.parse(walk.texts)
}
