package stack

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/driftgate/driftgate/internal/testenv/stack/child"
)

// Plugin names a folder of Kafka Connect plugins.
type Plugin string

// The plugins that the installer provides.
const (
	// Debezium holds the PostgreSQL, MySQL and MariaDB source connectors.
	Debezium Plugin = "debezium"
	// Apicurio holds the Avro converter.
	Apicurio Plugin = "apicurio"
	// JDBCSink holds Debezium's JDBC sink connector.
	JDBCSink Plugin = "jdbc-sink"
	// IcebergSink holds Apache Iceberg's sink connector.
	IcebergSink Plugin = "iceberg-sink"
)

// ConnectOptions are optional.
type ConnectOptions struct {
	// Plugins default to Debezium and Apicurio. Each one slows the start.
	Plugins []Plugin
	// JVM holds the JVM's flags. The default suits a short test: a small heap and a quick start.
	JVM []string
	// Settings override the worker's.
	Settings map[string]string
}

// Connect is one standalone Kafka Connect worker. It is not safe for concurrent use.
type Connect struct {
	server
	options    ConnectOptions
	brokers    []string
	url        string
	connectors map[string]map[string]string
}

// StartConnect starts a worker with no connectors.
func StartConnect(brokers []string, options ConnectOptions) (*Connect, error) {
	if options.JVM == nil {
		options.JVM = quickJVM
	}
	if options.Plugins == nil {
		options.Plugins = []Plugin{Debezium, Apicurio}
	}
	c := &Connect{options: options, brokers: brokers, connectors: map[string]map[string]string{}}
	if err := c.open("connect", c.linkPlugins, c.configure, c.Start); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Connect) linkPlugins() error {
	if err := os.Mkdir(c.path("plugins"), 0o700); err != nil {
		return err
	}
	for _, plugin := range c.options.Plugins {
		name := filepath.Join("plugins", string(plugin))
		folder, err := installed(name)
		if err != nil {
			return err
		}
		if err := os.Symlink(folder, c.path(name)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Connect) configure() error {
	port, err := child.FreePort()
	if err != nil {
		return err
	}
	c.url = "http://" + child.Address(port)
	return writeProperties(c.path("worker.properties"), map[string]string{
		"bootstrap.servers":            strings.Join(c.brokers, ","),
		"listeners":                    c.url,
		"plugin.path":                  c.path("plugins"),
		"plugin.discovery":             "only_scan",
		"offset.storage.file.filename": c.path("offsets"),
		"key.converter":                "org.apache.kafka.connect.json.JsonConverter",
		"value.converter":              "org.apache.kafka.connect.json.JsonConverter",
	}, c.options.Settings)
}

// Start starts a killed worker again. Its connectors go on from the offsets
// that it last flushed, and so repeat whatever they sent after that.
func (c *Connect) Start() error {
	cmd, err := java(Latest, c.options.JVM, "org.apache.kafka.connect.cli.ConnectStandalone", c.path("worker.properties"))
	if err != nil {
		return err
	}
	if err := c.launch(cmd); err != nil {
		return err
	}
	err = c.process.Await(startLimit, func(ctx context.Context) error {
		_, err := c.call(ctx, http.MethodGet, "/health", nil)
		return err
	})
	if err != nil {
		return err
	}
	// A standalone worker keeps offsets on disk, but not its connectors.
	for name, config := range c.connectors {
		if err := c.Register(context.Background(), name, config); err != nil {
			return err
		}
	}
	return nil
}

// URL returns the address of the worker's REST API.
func (c *Connect) URL() string { return c.url }
