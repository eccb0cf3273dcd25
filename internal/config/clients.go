package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/login"
)

// KafkaOptions returns what any client needs to reach the cluster. It fails if
// a variable under kafka is unset or a certificate cannot be read.
func (c *Config) KafkaOptions() ([]kgo.Opt, error) {
	if err := c.need("kafka"); err != nil {
		return nil, err
	}
	options := []kgo.Opt{kgo.SeedBrokers(c.Kafka.Brokers...), kgo.Rack(c.Kafka.Rack)}
	if c.Kafka.TLS != nil {
		settings, err := c.tls("kafka", c.Kafka.TLS)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(settings))
	}
	if c.Kafka.SASL != nil {
		options = append(options, kgo.SASL(c.Kafka.SASL.mechanism()))
	}
	return options, nil
}

// RegistryTLS returns the registry's TLS settings, or nil for the defaults.
func (c *Config) RegistryTLS() (*tls.Config, error) {
	if c.Registry.TLS == nil {
		return nil, nil
	}
	return c.tls("registry", c.Registry.TLS)
}

func (c *Config) tls(section string, t *TLS) (*tls.Config, error) {
	refuse := func(key string, cause error) error {
		return Faults{c.source.fault([]string{section, "tls", key}, "%v", cause)}
	}
	settings := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName, InsecureSkipVerify: t.InsecureSkipVerify}
	if t.CAFile != "" {
		pem, err := os.ReadFile(t.CAFile)
		if err != nil {
			return nil, refuse("ca_file", err)
		}
		if settings.RootCAs = x509.NewCertPool(); !settings.RootCAs.AppendCertsFromPEM(pem) {
			return nil, refuse("ca_file", fmt.Errorf("%s holds no PEM certificate", t.CAFile))
		}
	}
	if t.CertFile != "" {
		// Reading the pair for each connection picks up a renewed certificate.
		settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
			return &pair, login.WithoutPath(err)
		}
		if _, err := settings.GetClientCertificate(nil); err != nil {
			return nil, refuse("cert_file", err)
		}
	}
	return settings, nil
}
