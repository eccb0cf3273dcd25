package login

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/oauth2/google"
)

const googleScope = "https://www.googleapis.com/auth/cloud-platform"

// Google gives what Managed Service for Apache Kafka takes: an access token in the wrapping of a JWT. With no
// file it uses Application Default Credentials. The principal is needed only where those do not name one.
func Google(credentialsFile, principal string) Token {
	find := untilFound(func() (*google.Credentials, error) { return googleCredentials(credentialsFile) })
	return func() (string, error) {
		credentials, err := find()
		if err != nil && credentialsFile != "" {
			return "", fmt.Errorf("kafka.sasl.credentials_file must be the JSON key of a Google service account: %w", err)
		} else if err != nil {
			return "", fmt.Errorf("give kafka.sasl a credentials_file, or set up Application Default Credentials: %w", err)
		}
		token, err := credentials.TokenSource.Token()
		if err != nil {
			return "", refusal(err, "Google", "that the service account and its key still exist")
		}
		subject := cmp.Or(principal, gjson.GetBytes(credentials.JSON, "client_email").Str)
		if subject == "" {
			return "", errors.New("these Google credentials name no account; give its email address as kafka.sasl.username")
		}
		claims, err := json.Marshal(googleClaims{"Google", "kafka", subject, time.Now().Unix(), token.Expiry.Unix()})
		encode := base64.RawURLEncoding.EncodeToString
		return encode([]byte(`{"typ":"JWT","alg":"GOOG_OAUTH2_TOKEN"}`)) + "." + encode(claims) + "." + encode([]byte(token.AccessToken)), err
	}
}

type googleClaims struct {
	Issuer  string `json:"iss"`
	Scope   string `json:"scope"`
	Subject string `json:"sub"`
	Issued  int64  `json:"iat"`
	Expires int64  `json:"exp"`
}

func googleCredentials(file string) (*google.Credentials, error) {
	if file == "" {
		return google.FindDefaultCredentials(background(), googleScope)
	}
	key, err := os.ReadFile(file)
	if err != nil {
		return nil, WithoutPath(err)
	}
	return google.CredentialsFromJSONWithType(background(), key, google.ServiceAccount, googleScope)
}

// untilFound is sync.OnceValues, except that a failure is tried again.
func untilFound[T any](find func() (*T, error)) func() (*T, error) {
	var kept atomic.Pointer[T]
	return func() (*T, error) {
		if kept.Load() == nil {
			found, err := find()
			if err != nil {
				return nil, err
			}
			kept.CompareAndSwap(nil, found)
		}
		return kept.Load(), nil
	}
}
