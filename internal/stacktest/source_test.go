//go:build stack

package stacktest

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/stack"
)

// source is a database that Debezium reads.
type source struct {
	database
	// schema holds the shop's tables.
	schema string
	// connector holds the settings that differ from the example's.
	connector map[string]string
	// scripts is a folder with this dialect's versions of the example's SQL files.
	scripts string
	// reader is the value of a pipeline's `source`.
	reader string
	// newScratch makes an empty database that the connector does not read, and returns its DSN too.
	newScratch func() (database, string)
}

func postgresSource(t *testing.T) source {
	server := pgtest.Private(t, "wal_level=logical", "fsync=off")
	db := openPostgres(t, server.DSN())
	db.run(t, readFile(t, example, "reader.sql"))
	return source{
		database:  db,
		reader:    fmt.Sprintf("{type: postgres, dsn: %q}", strings.Replace(server.DSN(), "postgres@", "reader@", 1)),
		schema:    "public",
		connector: map[string]string{"database.port": strconv.Itoa(server.Port())},
		scripts:   example,
		newScratch: func() (database, string) {
			dsn := pgtest.DSN(t)
			return openPostgres(t, dsn), dsn
		},
	}
}

func mysqlSource(t *testing.T) source {
	return binlogSource(t, stack.NewMySQL(t), "mysql.MySqlConnector", "REPLICATION CLIENT")
}

func mariadbSource(t *testing.T) source {
	return binlogSource(t, stack.NewMariaDB(t), "mariadb.MariaDbConnector", "BINLOG MONITOR, REPLICA MONITOR")
}

func binlogSource(t *testing.T, server *stack.MySQL, class, privileges string) source {
	openMySQL(t, server.DSN("")).run(t, `CREATE DATABASE store;
		CREATE USER reader;
		GRANT SELECT ON store.* TO reader;
		GRANT `+privileges+` ON *.* TO reader`)
	return source{
		reader:   fmt.Sprintf(`{type: mysql, dsn: "mysql://reader@127.0.0.1:%d/store"}`, server.Port()),
		database: openMySQL(t, server.DSN("store")),
		schema:   "store",
		connector: map[string]string{
			"connector.class":                       "io.debezium.connector." + class,
			"database.port":                         strconv.Itoa(server.Port()),
			"database.user":                         "root",
			"database.password":                     "",
			"database.dbname":                       "store",
			"database.server.id":                    "5400",
			"database.include.list":                 "store",
			"schema.history.internal":               "io.debezium.storage.file.history.FileSchemaHistory",
			"schema.history.internal.file.filename": filepath.Join(t.TempDir(), "history"),
		},
		scripts: "testdata/mysql",
		newScratch: func() (database, string) {
			openMySQL(t, server.DSN("")).run(t, "CREATE DATABASE scratch")
			return openMySQL(t, server.DSN("scratch")), server.DSN("scratch")
		},
	}
}

// sourcelessConfig returns the example's without its last line, so that driftgate goes by Kafka alone.
func sourcelessConfig(t *testing.T) string {
	config, _, found := strings.Cut(readFile(t, example, "driftgate.yaml"), "    source: ")
	require.True(t, found)
	return config
}

// config returns the example's, pointed at this source.
func (s source) config(t *testing.T) string {
	return sourcelessConfig(t) + "    source: " + s.reader + "\n"
}

// runScript runs a file of the example, or this dialect's version of it.
func (s source) runScript(t *testing.T, name string) {
	t.Helper()
	folder := s.scripts
	if _, err := os.Stat(filepath.Join(folder, name)); err != nil {
		folder = example
	}
	s.run(t, readFile(t, folder, name))
}

// connectorSettings returns the example's, pointed at this source and registry.
func (s source) connectorSettings(t *testing.T, registryURL string) map[string]string {
	var settings map[string]string
	text := strings.ReplaceAll(readFile(t, example, "connector.json"), "http://registry:8080", registryURL)
	require.NoError(t, json.Unmarshal([]byte(text), &settings))
	settings["database.hostname"] = "127.0.0.1"
	maps.Copy(settings, s.connector)
	return settings
}

func (s source) tables(t *testing.T) []capture.Table {
	t.Helper()
	var tables []capture.Table
	for _, name := range []string{"customers", "orders"} {
		table, err := s.read(t.Context(), s.schema+"."+name)
		require.NoError(t, err)
		require.NotEmpty(t, table.Rows)
		tables = append(tables, table)
	}
	return tables
}
