package stack

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv"
)

// NewKafka is StartKafka for one test.
func NewKafka(tb testing.TB, options KafkaOptions) *Kafka {
	tb.Helper()
	k, err := StartKafka(options)
	requireInstalled(tb, "Kafka", err)
	k.closeAfter(tb, "Kafka")
	return k
}

// NewConnect is StartConnect for one test.
func NewConnect(tb testing.TB, brokers []string, options ConnectOptions) *Connect {
	tb.Helper()
	c, err := StartConnect(brokers, options)
	requireInstalled(tb, "Kafka Connect", err)
	c.closeAfter(tb, "Kafka Connect")
	return c
}

// NewMySQL is StartMySQL for one test.
func NewMySQL(tb testing.TB) *MySQL {
	tb.Helper()
	m, err := StartMySQL()
	requireInstalled(tb, "MySQL", err)
	m.closeAfter(tb, "MySQL")
	return m
}

// NewMariaDB is StartMariaDB for one test.
func NewMariaDB(tb testing.TB) *MySQL {
	tb.Helper()
	m, err := StartMariaDB()
	requireInstalled(tb, "MariaDB", err)
	m.closeAfter(tb, "MariaDB")
	return m
}

// NewLake is StartLake for one test.
func NewLake(tb testing.TB) *Lake {
	tb.Helper()
	l, err := StartLake()
	requireInstalled(tb, "Iceberg's REST catalog and MinIO", err)
	l.Store.closeAfter(tb, "MinIO")
	l.closeAfter(tb, "the REST catalog")
	return l
}

// NewRegistry is StartRegistry for one test.
func NewRegistry(tb testing.TB) *Registry {
	r := StartRegistry()
	tb.Cleanup(r.server.Close)
	return r
}

// Program returns the path of one that an installed part has.
func Program(tb testing.TB, part, name string) string {
	tb.Helper()
	return filepath.Join(Folder(tb, part), "bin", name)
}

// Folder returns the path of an installed part.
func Folder(tb testing.TB, part string) string {
	tb.Helper()
	folder, err := installed(part)
	requireInstalled(tb, part, err)
	return folder
}

func requireInstalled(tb testing.TB, service string, err error) {
	tb.Helper()
	if errors.Is(err, ErrNotInstalled) {
		testenv.Missing(tb, service, err.Error())
	}
	require.NoError(tb, err)
}

func (s *server) closeAfter(tb testing.TB, name string) {
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Logf("the end of %s's log:\n%s", name, s.Log())
		}
		require.NoError(tb, s.Close())
	})
}
