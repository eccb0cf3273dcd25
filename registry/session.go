package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/riferrei/srclient"
)

const (
	requestTimeout = 10 * time.Second
	maxBodyBytes   = 16 << 20
)

// session is the registry for the length of one call. It is srclient's
// transport, and adds what srclient lacks: a context, the HTTP status, and a
// limit on the body.
type session struct {
	ctx    context.Context
	client *Client
	http   *http.Client
	api    *srclient.SchemaRegistryClient
}

func (c *Client) session(ctx context.Context) (*session, error) {
	if c.config.URL == "" {
		return nil, &OutageError{Err: errNoURL}
	}
	s := &session{ctx: ctx, client: c}
	s.http = &http.Client{Transport: s}
	s.api = srclient.NewSchemaRegistryClient(c.config.URL, srclient.WithClient(s.http))
	s.api.CachingEnabled(false)
	return s, nil
}

// RoundTrip gives a successful response with a JSON body, or an error. So a
// redirect is never followed, and the credentials go to the registry alone.
func (s *session) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(s.ctx, requestTimeout)
	defer cancel()
	request = request.Clone(ctx)
	if config := s.client.config; config.Username != "" {
		request.SetBasicAuth(config.Username, config.Password)
	} else if config.BearerToken != "" {
		request.Header.Set("Authorization", "Bearer "+config.BearerToken)
	} else if config.Authorizer != nil {
		if err := config.Authorizer.Authorize(request); err != nil {
			return nil, &OutageError{Err: err}
		}
	}
	response, err := s.client.transport.RoundTrip(request)
	if err != nil {
		return nil, outage(request, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBodyBytes+1))
	if err != nil {
		return nil, outage(request, err)
	}
	switch format := response.Header.Get("X-Registry-ArtifactType"); {
	case s.client.config.Glue && response.StatusCode != http.StatusOK:
		return nil, judgeGlue(request, response.StatusCode, body)
	case format != "" && format != "AVRO": // Apicurio's own API gives the bare schema, which need not be JSON.
		return nil, notAvro(format)
	}
	if err := judge(request, response.StatusCode, body); err != nil {
		return nil, err
	}
	answer := *response
	answer.Body = io.NopCloser(bytes.NewReader(body))
	return &answer, nil
}

func outage(request *http.Request, cause error) error {
	return &OutageError{Err: fmt.Errorf("%s %s: %w", request.Method, request.URL, cause)}
}

var errNotRegistry = errors.New("the answer is not a schema registry's: check registry.url")

// judge never quotes the body, in which a proxy may repeat the request's headers.
func judge(request *http.Request, status int, body []byte) error {
	switch {
	case status == http.StatusOK && len(body) > maxBodyBytes:
		return fmt.Errorf("the registry's answer is larger than %d MiB", maxBodyBytes>>20)
	case status == http.StatusOK && json.Valid(body) && string(bytes.TrimSpace(body)) != "null":
		return nil
	case status == http.StatusNotFound && saysNotFound(body):
		return ErrNotFound
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return outage(request, fmt.Errorf("HTTP %d: check the registry's username and password, or token, and their right to read", status))
	case status >= 500, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return outage(request, fmt.Errorf("HTTP %d", status))
	case (status == http.StatusBadRequest || status == http.StatusUnprocessableEntity) && json.Valid(body):
		return fmt.Errorf("the registry refuses GET %s with HTTP %d", request.URL, status)
	}
	return outage(request, fmt.Errorf("HTTP %d: %w", status, errNotRegistry))
}

// saysNotFound tells the registry's own 404 from that of a proxy or a wrong path.
func saysNotFound(body []byte) bool {
	var answer struct {
		Code int    `json:"error_code"`
		Name string `json:"name"`
	}
	apicurio := []string{"ArtifactNotFoundException", "VersionNotFoundException", "ContentNotFoundException"}
	return json.Unmarshal(body, &answer) == nil && (answer.Code/100 == 404 || slices.Contains(apicurio, answer.Name))
}

// classify uncovers RoundTrip's error. Any other is about JSON of the wrong shape.
func classify(err error) error {
	if err == nil {
		return nil
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return &OutageError{Err: errNotRegistry}
}

// get reads an address that srclient has no method for.
func (s *session) get(address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	return s.do(request)
}

func (s *session) do(request *http.Request) ([]byte, error) {
	response, err := s.http.Do(request)
	if err != nil {
		return nil, classify(err)
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}
