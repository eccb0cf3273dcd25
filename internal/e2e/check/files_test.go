package check

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/driftgate/driftgate/internal/cli"
)

func (s *site) requireNothingLeft(role string) {
	s.exec(fmt.Sprintf(`DO $$ BEGIN ASSERT NOT EXISTS (SELECT FROM pg_database WHERE datname LIKE '\_dg%%') AND to_regrole('%s') IS NULL; END $$; SELECT city FROM people;`, role))
}

// This one is not parallel, so that the server has no other test's copy.
func TestNothingOutlastsACheck(t *testing.T) {
	s := onPostgres(t, shop)
	stderr := s.refused(1, "CREATE ROLE newcomer; GRANT SELECT ON people TO newcomer; BEGIN; ALTER TABLE people DROP city;\n\n/* a; /* nested */ comment */\nALTER TABLE nobody ADD x int", "--offline")
	assert.Regexp(t, `migration.sql, line 4: ERROR: relation "nobody" does not exist`, stderr)
	s.requireNothingLeft("newcomer")

	ctx, interrupt := context.WithCancel(t.Context())
	ended := make(chan int)
	go func() {
		ended <- cli.Main(ctx, append(s.args("ALTER TABLE people DROP city; SELECT pg_sleep(600)", "--offline"), "-c", s.ConfigPath()), io.Discard, io.Discard)
	}()
	s.Await("the migration to run", func() bool {
		return len(s.Select("SELECT 1 FROM pg_stat_activity WHERE query = 'SELECT pg_sleep(600)'")) > 0
	})
	interrupt()
	assert.Equal(t, 1, <-ended)
	s.requireNothingLeft("newcomer")
}

func TestFilesAsToolsAndEditorsSaveThem(t *testing.T) {
	t.Parallel()
	const up, down = "ALTER TABLE people DROP age;\n", "ALTER TABLE people ADD age int;\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(up)
	require.NoError(t, err)
	s := onPostgres(t, shop)
	for _, text := range []string{
		"\ufeff-- a comment\r\n" + strings.ReplaceAll(up, "\n", "\r\n"), utf16, "-- Z\xfcrich\r" + up, "-- down\n" + up,
		"-- +goose NO TRANSACTION\n-- +goose Up\n-- +goose StatementBegin\n" + up + "-- +goose StatementEnd\n\n-- +goose Down\n" + down,
		"-- migrate:down\n" + down + "-- migrate:up transaction:false\n" + up, "-- Up Migration\n" + up + "-- Down Migration\n" + down,
		"# --- !Ups\n" + up + "# --- !Downs\n" + down, up + "---- create above / drop below ----\n" + down,
		`\set ON_ERROR_STOP on` + "\nDO $body$ BEGIN PERFORM $$;$$, E'\\';'; " + up + "END $body$;\n" +
			"CREATE FUNCTION one() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END;\nVACUUM",
	} {
		assert.Equal(t, []string{"public.people column_dropped age pause"}, changesOf(s.check(3, text, "--offline")), text)
	}
	for text, why := range map[string]string{
		"SELECT 1;\n\\i other.sql":          "line 2: only the database's own client can run this; use: check --scratch DSN -- psql",
		"COPY people FROM stdin;\n1\n\\.\n": "line 1: only the database's own client",
		"SELECT 1;\nSELECT 'x;":             "line 2: a quote or a comment begins here, and never ends",
		"SELECT 1;\n-- Down\nSELECT 2;":     "line 2: this may begin the way back",
		"A\x00L\x00":                        "is not UTF-8 text",
	} {
		assert.Contains(t, s.refused(1, text, "--offline"), why)
	}
}

func TestFilesRunInTheOrderGiven(t *testing.T) {
	t.Parallel()
	s := onPostgres(t, shop)
	rename := func(name, from, to string) string { return s.file(name, "ALTER TABLE people RENAME "+from+" TO "+to) }
	one, two, three := rename("1.up.sql", "city", "a"), rename("2.up.sql", "a", "b"), rename("3.up.sql", "b", "town")
	stdout, _ := s.Command(3, "check", "--offline", "--scratch", s.scratch, "--migration", one, two, "--migration", three)
	assert.Contains(t, stdout, "column 'city' is renamed to 'town'")
	for up, down := range map[string]string{"1.up.sql": "1.down.sql", "1.do.sql": "1.undo.sql", "V1__a.sql": "U1__a.sql", "up.sql": "down.sql", "1.sql": "1_rollback.sql"} {
		s.Command(3, "check", "--offline", "--scratch", s.scratch, "--migration", rename(up, "city", "a"), rename(down, "a", "city"))
	}
}

func TestDatabaseThatMattersIsRefused(t *testing.T) {
	t.Parallel()
	s := onPostgres(t, shop)
	s.Configure(fmt.Sprintf("source: {type: postgres, dsn: %q}", strings.Replace(s.scratch, "postgres@127.0.0.1", "reader:hush@localhost", 1)))
	stderr := s.refused(2, "DROP TABLE people", "--offline")
	assert.Contains(t, stderr, "is the source of pipeline main")
	assert.NotContains(t, stderr, "hush")

	_, stderr = s.Command(2, "check", "--offline", "--scratch", "postgresql+psycopg://u:hush@127.0.0.1:1/d?sslmode=disable", "--", "true")
	assert.Contains(t, stderr, "it is no connection string")
	assert.NotContains(t, stderr, "hush")

	s.Configure()
	_, stderr = s.Command(2, "check", "--scratch", s.DSN, "--", "true")
	assert.Contains(t, stderr, "is the warehouse of pipeline main")
	s.exec("CREATE SCHEMA _dg_meta;")
	assert.Contains(t, s.refused(2, "SELECT 1", "--offline"), "so it is a warehouse")
}

func TestCommandThatFailsHasNoVerdict(t *testing.T) {
	t.Parallel()
	s := onPostgres(t, shop)
	stdout, stderr := s.Command(1, "check", "--scratch", s.scratch, "--offline", "--", "sh", "-c", "echo no such revision; exit 7", "hush")
	assert.Empty(t, stdout)
	assert.Regexp(t, `(?s)no such revision.*the migration has failed: sh: exit status 7`, stderr)
}
