package clients

import (
	"fmt"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/registry"
)

// NewRegistry returns a client of the configured registry.
func NewRegistry(c *config.Config) (*registry.Client, error) {
	if err := c.NeedRegistry(); err != nil {
		return nil, err
	}
	settings, err := c.RegistryTLS()
	if err != nil {
		return nil, err
	}
	r := c.Registry
	client, err := registry.New(registry.Config{
		URL: r.URL, Username: r.Auth.Username, Password: string(r.Auth.Password), Authorizer: r.Authorizer(),
		TLS: settings, IDBytes: r.IDBytes, Glue: r.GlueRegion != "",
	})
	if err != nil {
		return nil, fmt.Errorf("set up the registry's client: %w", err)
	}
	return client, nil
}
