package alerts

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/driftgate/driftgate/internal/config"
)

const (
	// formatVersion is that of a webhook's body.
	formatVersion  = 1
	requestTimeout = 10 * time.Second
	maxRetryAfter  = 10 * time.Minute
)

// Request is the body that a webhook gets.
type Request struct {
	V        int     `json:"v"`
	Pipeline string  `json:"pipeline"`
	Alerts   []Alert `json:"alerts"`
}

// client keeps no connection, as alerts are rare. Following a redirect would turn the POST into a GET, and lose the alert.
var client = &http.Client{
	Timeout:       requestTimeout,
	Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

type receiver struct {
	config.Alert
	// name is for logs and metrics. id is for the control topic, and is the same wherever the receiver stands in the list.
	name, id string
}

func newReceiver(index int, settings config.Alert) receiver {
	identity := string(settings.URL)
	if u, err := url.Parse(identity); err == nil {
		u.User = nil // a digest would let a weak password be guessed
		identity = u.String()
	}
	sum := sha256.Sum256([]byte(settings.Type + " " + identity))
	return receiver{settings, fmt.Sprintf("%s-%d", settings.Type, index), fmt.Sprintf("%x", sum[:4])}
}

// refusal is an answer other than success.
type refusal struct {
	code       int
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	return fmt.Sprintf("the receiver answered %d %s", r.code, http.StatusText(r.code))
}

// send posts a group of one pipeline's alerts. No error holds the URL or the answer's body.
func (r receiver) send(ctx context.Context, group []Alert) error {
	body, err := json.Marshal(Request{formatVersion, group[0].Pipeline, group})
	if r.Type == "slack" {
		body, err = slackBody(group)
	}
	if err != nil {
		return fmt.Errorf("encode the alerts: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(r.URL), bytes.NewReader(body))
	if err != nil {
		return errors.New("the receiver's url is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "driftgate")
	if r.Secret != "" {
		now := strconv.FormatInt(time.Now().Unix(), 10)
		mac := hmac.New(sha256.New, []byte(r.Secret))
		mac.Write([]byte(now + "."))
		mac.Write(body)
		request.Header.Set("Driftgate-Timestamp", now)
		request.Header.Set("Driftgate-Signature", fmt.Sprintf("v1=%x", mac.Sum(nil)))
	}
	response, err := client.Do(request)
	if err != nil {
		return withoutAddress(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32)
		return &refusal{response.StatusCode, min(time.Duration(seconds)*time.Second, maxRetryAfter)}
	}
	return nil
}

// withoutAddress keeps a failure's cause. Some services have the secret in the host's name.
func withoutAddress(err error) error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("look up the receiver's host: %s", lookup.Err)
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return call
	}
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return errors.New("the receiver's certificate is for another host")
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}
