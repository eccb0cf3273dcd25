//go:build stack

package stacktest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/internal/testenv/stack"
)

func TestCapturesThroughRealKafka(t *testing.T) {
	t.Parallel()
	for name, drifts := range map[string][]drift{
		"pg-shop": {
			{"public.customers", "city", "--rename city=town"},
			{"public.orders", "legacy_code", "--drop legacy_code"},
		},
		"pg-crash": {
			{"public.accounts", "branch", "--rename branch=office"},
			{"public.accounts", "fax", "--drop fax"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			kafka := stack.NewKafka(t, stack.KafkaOptions{})
			c := capture.Load(t, name)
			c.CreateTopics(t, kafka.Brokers())
			capture.Produce(t, kafka.Brokers(), c.Records)

			const pattern = `'shop\..+\..+'`
			config := sourcelessConfig(t)
			require.Contains(t, config, pattern)
			config = strings.Replace(config, pattern, `'pg_\w+\..+\..+'`, 1)
			gate := startDaemon(t, config, kafka.Brokers()[0], c.Registry(t))
			gate.resolve(drifts...)
			gate.awaitEqual(c.Source)
		})
	}
}
