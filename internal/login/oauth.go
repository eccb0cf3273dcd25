// Package login gets the credentials that Kafka and the registry are shown, from the vendors' own token sources and signers.
// No error of it holds a secret.
package login

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const patience = 10 * time.Second

// Token returns one that is good now. It is safe for concurrent use.
type Token func() (string, error)

// Fixed returns the same token each time.
func Fixed(token string) Token { return func() (string, error) { return token, nil } }

// FromFile reads a file each time, since another program renews it.
func FromFile(path string) Token {
	return func() (string, error) {
		data, err := os.ReadFile(path)
		return strings.TrimSpace(string(data)), WithoutPath(err)
	}
}

// WithoutPath keeps a key or token out of an error, in case it was given in place of its file's name.
func WithoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot read a cert_file, key_file, token_file or credentials_file: %w; give the file's path, not its text", failure.Err)
	}
	return err
}

// Grant renews a token by OAuth's client-credentials grant. Its errors name the section of the configuration.
func Grant(section string, grant clientcredentials.Config) Token {
	tokens := grant.TokenSource(background())
	return func() (string, error) {
		token, err := tokens.Token()
		if err != nil {
			return "", refusal(err, section+".token_url", "client_id, client_secret and scopes")
		}
		return token.AccessToken, nil
	}
}

// background is the context under which a token source renews, for as long as it lives.
func background() context.Context {
	return context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: patience})
}

func refusal(err error, issuer, toCheck string) error {
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // Its text holds the response's body.
		return fmt.Errorf("%s answered %s; check %s", issuer, refused.Response.Status, toCheck)
	}
	return fmt.Errorf("get a token from %s: %w", issuer, err)
}
