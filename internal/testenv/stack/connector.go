package stack

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/driftgate/driftgate/internal/retry"
)

// ConnectorStatus is how a connector and its tasks are doing.
type ConnectorStatus struct {
	Connector State   `json:"connector"`
	Tasks     []State `json:"tasks"`
}

// State is a state such as RUNNING or FAILED, and for a failure its stack trace.
type State struct {
	State string `json:"state"`
	Trace string `json:"trace"`
}

// Err returns the trace of a connector or task that has failed, or nil.
func (s ConnectorStatus) Err() error {
	for _, part := range append([]State{s.Connector}, s.Tasks...) {
		if part.State == "FAILED" {
			return errors.New(part.Trace)
		}
	}
	return nil
}

func (s ConnectorStatus) running() bool {
	for _, task := range s.Tasks {
		if task.State != "RUNNING" {
			return false
		}
	}
	return len(s.Tasks) > 0
}

// Register creates or changes a connector, and waits until its tasks run.
func (c *Connect) Register(ctx context.Context, name string, config map[string]string) error {
	body, err := json.Marshal(config)
	if err != nil {
		return err
	}
	if _, err := c.call(ctx, http.MethodPut, connectorPath(name)+"/config", body); err != nil {
		return err
	}
	c.connectors[name] = maps.Clone(config)
	return c.awaitRunning(ctx, name)
}

// Delete stops a connector cleanly, which flushes its offsets, and removes it.
// One that is registered later under the same name goes on from those offsets.
func (c *Connect) Delete(ctx context.Context, name string) error {
	delete(c.connectors, name)
	_, err := c.call(ctx, http.MethodDelete, connectorPath(name), nil)
	return err
}

// Status asks the worker about a connector.
func (c *Connect) Status(ctx context.Context, name string) (ConnectorStatus, error) {
	var status ConnectorStatus
	body, err := c.call(ctx, http.MethodGet, connectorPath(name)+"/status", nil)
	if err == nil {
		err = json.Unmarshal(body, &status)
	}
	return status, err
}

func (c *Connect) awaitRunning(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for {
		status, err := c.Status(ctx, name)
		if failure := status.Err(); failure != nil {
			return fmt.Errorf("connector %s failed: %w", name, failure)
		}
		if status.running() {
			return nil
		}
		if !retry.Sleep(ctx, 50*time.Millisecond) {
			return fmt.Errorf("connector %s does not run: %w\n%s", name, errors.Join(ctx.Err(), err), c.Log())
		}
	}
}

func connectorPath(name string) string { return "/connectors/" + url.PathEscape(name) }

func (c *Connect) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true // A kept connection would be dead after Kill.
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return answer, err
}
