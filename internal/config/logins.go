package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/driftgate/driftgate/internal/login"
	"github.com/driftgate/driftgate/registry"
)

// Bearer says where a token comes from. One of its first three fields is set.
type Bearer struct {
	Token        Secret   `yaml:"token" doc:"A fixed bearer token."`
	TokenFile    string   `yaml:"token_file" path:"true" doc:"A file that is read each time that a token is needed."`
	TokenURL     string   `yaml:"token_url" doc:"The endpoint of OAuth's client-credentials grant."`
	ClientID     string   `yaml:"client_id" doc:"For token_url."`
	ClientSecret Secret   `yaml:"client_secret" doc:"For token_url."`
	Scopes       []string `yaml:"scopes" doc:"For token_url."`
}

// SASL holds Kafka credentials.
type SASL struct {
	Mechanism       string `yaml:"mechanism" required:"true" enum:"plain,scram-sha-256,scram-sha-512,oauthbearer,aws_msk_iam,google" doc:"How to log in."`
	Username        string `yaml:"username" doc:"For plain and scram. For google, the account, where the credentials name none."`
	Password        Secret `yaml:"password" doc:"For plain and scram."`
	Bearer          `yaml:",inline"`
	Extensions      map[string]string `yaml:"extensions" doc:"For oauthbearer: SASL extensions, such as Confluent Cloud's logicalCluster and identityPoolId."`
	CredentialsFile string            `yaml:"credentials_file" path:"true" doc:"For google: a service account's key. Default: Application Default Credentials."`
}

// Auth holds the registry's credentials.
type Auth struct {
	Username       string `yaml:"username" doc:"For basic authentication."`
	Password       Secret `yaml:"password" doc:"For basic authentication."`
	Bearer         `yaml:",inline"`
	LogicalCluster string `yaml:"logical_cluster" doc:"With a token, for Confluent Cloud: the registry's id, as lsrc-abc123."`
	IdentityPool   string `yaml:"identity_pool" doc:"With a token, for Confluent Cloud: the pool's id, as pool-AbCd."`
}

// sources counts the ways to a token that are given.
func (b Bearer) sources() int {
	return len(slices.DeleteFunc([]string{string(b.Token), b.TokenFile, b.TokenURL}, func(given string) bool { return given == "" }))
}

func (b Bearer) token(section string) login.Token {
	switch {
	case b.Token != "":
		return login.Fixed(string(b.Token))
	case b.TokenFile != "":
		return login.FromFile(b.TokenFile)
	}
	return login.Grant(section, clientcredentials.Config{ClientID: b.ClientID, ClientSecret: string(b.ClientSecret), TokenURL: b.TokenURL, Scopes: b.Scopes})
}

func (s *SASL) mechanism() sasl.Mechanism {
	var token login.Token
	switch s.Mechanism {
	case "plain":
		return plain.Auth{User: s.Username, Pass: string(s.Password)}.AsMechanism()
	case "scram-sha-256":
		return scram.Auth{User: s.Username, Pass: string(s.Password)}.AsSha256Mechanism()
	case "scram-sha-512":
		return scram.Auth{User: s.Username, Pass: string(s.Password)}.AsSha512Mechanism()
	case "aws_msk_iam":
		return login.MSK()
	case "google":
		token = login.Google(s.CredentialsFile, s.Username)
	default:
		token = s.token("kafka.sasl")
	}
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		text, err := token()
		return oauth.Auth{Token: text, Extensions: s.Extensions}, err
	})
}

// likelyCauses has why a broker most often refuses a login, where that is not the password.
var likelyCauses = map[string]string{
	"oauthbearer": "the token has expired or is for another audience, or the broker wants other `extensions`, as Confluent Cloud does logicalCluster and identityPoolId",
	"aws_msk_iam": "the role lacks kafka-cluster:Connect, the region is wrong, or this is not the cluster's IAM port",
	"google":      "the account lacks roles/managedkafka.client, or `username` names another",
}

// ExplainLogin adds the mechanism and the likely cause to an error that shows a failed login.
func (k Kafka) ExplainLogin(err error) error {
	switch {
	case k.SASL == nil || err == nil:
		return err
	case errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return fmt.Errorf("this listener takes no login with %s; check kafka.sasl.mechanism and the port: %w", k.SASL.Mechanism, err)
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return fmt.Errorf("the login with %s was refused; most likely %s: %w", k.SASL.Mechanism,
			cmp.Or(likelyCauses[k.SASL.Mechanism], "the username or password is wrong, or is stored for another mechanism"), err)
	case errors.Is(err, io.EOF):
		return fmt.Errorf("the broker hung up, as some do on a refused login with %s; check kafka.sasl and kafka.tls: %w", k.SASL.Mechanism, err)
	case strings.Contains(err.Error(), "cannot determine the region"): // franz-go has no type for it
		return fmt.Errorf("the login with aws_msk_iam needs a region; set AWS_REGION: %w", err)
	}
	return err
}

type authorizer func(*http.Request) error

func (a authorizer) Authorize(request *http.Request) error { return a(request) }

// Authorizer returns what signs the registry's requests, or nil if basic authentication or none does.
func (r Registry) Authorizer() registry.Authorizer {
	if r.GlueRegion != "" {
		return authorizer(login.Glue(r.GlueRegion))
	}
	if r.Auth.sources() == 0 {
		return nil
	}
	token := r.Auth.token("registry.auth")
	return authorizer(func(request *http.Request) error {
		text, err := token()
		request.Header.Set("Authorization", "Bearer "+text)
		for name, value := range map[string]string{"target-sr-cluster": r.Auth.LogicalCluster, "Confluent-Identity-Pool-Id": r.Auth.IdentityPool} {
			if value != "" {
				request.Header.Set(name, value)
			}
		}
		return err
	})
}

func (v *validator) bearer(at []string, b Bearer) {
	if b.TokenURL != "" {
		v.url(under(at, "token_url"), b.TokenURL)
		v.check(b.ClientID != "" && b.ClientSecret != "", at, "token_url needs client_id and client_secret")
	}
}

func (v *validator) sasl(at []string, s *SASL) {
	if s == nil {
		return
	}
	switch v.bearer(at, s.Bearer); s.Mechanism {
	case "oauthbearer":
		v.check(s.sources() == 1, at, "oauthbearer needs exactly one of token, token_file and token_url")
	case "aws_msk_iam", "google":
		v.check(s.Password == "" && s.sources() == 0, at, "%s takes no password and no token; it uses the cloud's own credentials", s.Mechanism)
	default:
		v.check(s.Username != "" && s.Password != "" && s.sources() == 0, at, "%s needs a username and a password, and no token", s.Mechanism)
	}
	v.check(len(s.Extensions) == 0 || s.Mechanism == "oauthbearer", under(at, "extensions"), "only oauthbearer takes extensions")
	v.check(s.CredentialsFile == "" || s.Mechanism == "google", under(at, "credentials_file"), "only google takes a credentials_file")
}

func (v *validator) auth(at []string, a Auth) {
	v.bearer(at, a.Bearer)
	v.check((a.Username == "") == (a.Password == ""), at, "give both username and password, or neither")
	v.check(a.sources() == 0 || a.Username == "", at, "give a token or a username, not both")
	v.check(a.sources() <= 1, at, "give only one of token, token_file and token_url")
	v.check(a.sources() > 0 || a.LogicalCluster+a.IdentityPool == "", at, "logical_cluster and identity_pool go with a token")
}
