package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/sources/kafka"
)

const (
	// pingTimeout is how long a command waits for a first broker, and reachTimeout for any later call.
	pingTimeout  = 10 * time.Second
	reachTimeout = 30 * time.Second
)

// connect returns once the control topic is read. Unlike the daemon, a command gives up.
func connect(ctx context.Context, c *config.Config, observe func(control.Message), options ...kafka.ControlLogOption) (*clients.Cluster, error) {
	k, err := clients.Connect(c, observe, options...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	pinging, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if err = k.Ping(pinging); err != nil {
		err = fmt.Errorf("cannot reach Kafka at %s: %w; check `kafka` in the configuration", strings.Join(c.Kafka.Brokers, ", "), err)
	} else {
		err = k.Control.Sync(ctx)
	}
	if err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}
