package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/internal/config"
)

const snowflakeLogin = "type: snowflake, account: org-a, user: u, database: d"

func withSink(keys string) string {
	return strings.Replace(minimal, "type: duckdb, path: w.duckdb", keys, 1)
}

func TestEachSinkTakesItsOwnKeys(t *testing.T) {
	for keys, want := range map[string]string{
		"type: duckdb":                                                                    "sink.path: a duckdb sink needs its path",
		"type: postgres, dsn: hunter2, path: x":                                           "sink.path: a postgres sink takes no path, only dsn",
		"type: iceberg":                                                                   "an iceberg sink needs a path, for local files, or the URL",
		"type: iceberg, path: 's3://bucket/lake'":                                         "sink.path: a path is a folder on this machine",
		"type: iceberg, path: lake, token: hunter2":                                       "sink.token: an iceberg sink with a path takes no token",
		"type: iceberg, catalog: 'http://a/?t=hunter2'":                                   "sink.catalog: the URL takes no query",
		"type: iceberg, catalog: 'http://a/v1/'":                                          "sink.catalog: leave /v1 out",
		"type: iceberg, catalog: glue":                                                    "sink.catalog: expected a URL",
		"type: iceberg, path: lake, format_version: 1":                                    "sink.format_version: choose 2",
		"type: iceberg, path: lake, keep_snapshots: 0":                                    "sink.keep_snapshots: keep 2 or more",
		"type: bigquery":                                                                  "sink.project: a bigquery sink needs its project",
		"type: bigquery, project: p, token: hunter2":                                      "sink.token: a bigquery sink takes no token",
		"type: bigquery, project: p, endpoint: a:1":                                       "sink.endpoint: expected a URL",
		"type: snowflake, user: u, token: hunter2":                                        "sink.account: a snowflake sink needs its account",
		"type: snowflake, dsn: hunter2, role: r":                                          "sink.role: a snowflake sink with a dsn takes no role",
		snowflakeLogin:                                                                    "exactly one of private_key, token and password",
		snowflakeLogin + ", token: a, password: b":                                        "exactly one of private_key, token and password",
		snowflakeLogin + ", token: a, passphrase: b":                                      "sink.passphrase: a passphrase goes with a private_key",
		"type: bigquery, project: p, endpoint: 'http://localhost:1', credentials_file: k": "no credential is sent over http://",
	} {
		_, err := config.Parse("d.yaml", []byte(withSink(keys)))
		if assert.ErrorContains(t, err, want) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
	for _, keys := range []string{snowflakeLogin + ", private_key: '${DG_UNSET}', passphrase: p", "type: snowflake, dsn: '${DG_UNSET}'",
		"type: iceberg, catalog: 'http://localhost:1', properties: {s3.secret-access-key: '${DG_UNSET}'}"} {
		c := parse(t, withSink(keys))
		assert.ErrorContains(t, c.NeedSink(&c.Pipelines[0]), "DG_UNSET")
	}
}

func TestSinksThatBillByWorkFlushSeldom(t *testing.T) {
	for text, want := range map[string]time.Duration{
		minimal:                               0,
		withSink("type: iceberg, path: lake"): time.Second,
		withSink("type: iceberg, catalog: 'http://localhost:1'"):          10 * time.Second,
		withSink(snowflakeLogin + ", token: t"):                           5 * time.Minute,
		withSink("type: BigQuery, project: p"):                            5 * time.Minute,
		withSink("type: bigquery, project: p") + "    flush_interval: 0s": 0,
	} {
		assert.Equal(t, want, parse(t, text).Pipelines[0].FlushInterval, text)
	}
}
