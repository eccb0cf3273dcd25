package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSourceSilence(t *testing.T) {
	parse := func(value string) (*Config, error) {
		return Parse("driftgate.yaml", []byte("kafka: {brokers: ['127.0.0.1:9092']}\n"+
			"pipelines: [{name: main, topics: [a], sink: {type: duckdb, path: w.duckdb}, source_silence: "+value+"}]"))
	}
	for value, want := range map[string]Silence{"auto": {}, "off": {Off: true}, "false": {Off: true}, "10s": {Limit: 10 * time.Second}} {
		c, err := parse(value)
		require.NoError(t, err, value)
		require.Equal(t, want, c.Pipelines[0].SourceSilence, value)
	}
	for _, value := range []string{"0s", "-1m", "10", "soon"} {
		_, err := parse(value)
		require.ErrorContains(t, err, "write auto, off, or a duration", value)
	}
}
