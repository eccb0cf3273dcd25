//go:build stack

package check

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/internal/testenv/stack"
)

func onMySQL(t testing.TB, server *stack.MySQL, name, schema string, settings ...string) *site {
	s := &site{Rig: rig.New(t, rig.Postgres), t: t, scratch: server.DSN(name)}
	execIn(t, "mysql", server.DSN("")+"?multiStatements=true")(fmt.Sprintf("DROP DATABASE IF EXISTS %s; CREATE DATABASE %[1]s;", name))
	s.exec = execIn(t, "mysql", s.scratch+"?multiStatements=true")
	s.Configure(settings...)
	s.exec(schema)
	return s
}

func TestMySQL(t *testing.T) {
	server := stack.NewMySQL(t)
	for _, name := range slices.DeleteFunc(capture.Names(), func(name string) bool { return !strings.HasPrefix(name, "mysql-") }) {
		t.Run(name, func(t *testing.T) {
			database, d := strings.ReplaceAll(name, "-", "_"), load(t, name)
			if name == "mysql-types" { // Its rows need the session's sql_mode.
				d.createsAlike(t, onMySQL(t, server, database, ""))
				d.migration = "set sql_mode = '';" + d.migration
			}
			d.foretells(t, func(t *testing.T, schema string) *site { return onMySQL(t, server, database, schema) })
		})
	}
	const schema = `CREATE TABLE teams (id int PRIMARY KEY);
		CREATE TABLE people (id int AUTO_INCREMENT PRIMARY KEY, city varchar(20), ssn char(9), fee decimal(6, 2), twice int AS (id + 0) STORED INVISIBLE, team int);
		CREATE VIEW b_towns AS SELECT city FROM people; CREATE VIEW a_count AS SELECT count(*) AS n FROM b_towns;
		CREATE PROCEDURE shrink() ALTER TABLE people DROP fee;
		CREATE TRIGGER tidy BEFORE INSERT ON people FOR EACH ROW SET NEW.city = TRIM(NEW.city);
		INSERT INTO teams VALUES (0);`
	open := func(t *testing.T, settings ...string) *site {
		return onMySQL(t, server, "shop_test", strings.Replace(schema, "(id + 0)", "(team * 2)", 1), settings...)
	}
	t.Run("the copy is whole and the original is left alone", func(t *testing.T) {
		s := open(t, "exclude_columns: {shop.people: [ssn]}")
		const migration = "USE `shop_test`; SELECT * FROM a_count; DROP TRIGGER tidy; # it's gone;\n" + `
			DELIMITER $$
			CREATE PROCEDURE p() BEGIN IF (SELECT count(*) FROM teams WHERE id = 0) = 1 THEN CALL shrink(); END IF; END$$
			DELIMITER ;
			CALL p(); CREATE USER someone; ALTER TABLE shop_test.people CHANGE city town text, ADD passport char(9);`
		for range 2 {
			found := s.check(3, migration, "--offline")
			assert.Equal(t, []string{
				"shop.people column_added passport apply", "shop.people column_added town apply", "shop.people column_dropped city pause", "shop.people column_dropped fee pause",
			}, changesOf(found))
			assert.Equal(t, []string{"shop.people column_beside_private passport", "shop.people column_renamed city"}, warningsOf(found))
		}
	})
	t.Run("what no record shows", func(t *testing.T) {
		found := open(t).check(3, `ALTER TABLE people MODIFY fee decimal(6, 1), ADD seen datetime DEFAULT now(), ADD FOREIGN KEY (id) REFERENCES teams (id) ON DELETE CASCADE;
			CREATE TABLE x (id int PRIMARY KEY); RENAME TABLE teams TO crews`, "--offline")
		assert.Equal(t, []string{"shop_test.people cascade_added", "shop_test.people column_filled seen", "shop_test.people values_rewritten fee"}, warningsOf(found))
		assert.Contains(t, changesOf(found), "shop_test.teams table_renamed pause")
	})
	t.Run("tables that are made again", func(t *testing.T) {
		found := open(t).check(3, `DROP TABLE people; CREATE TABLE people (id int PRIMARY KEY, n int); INSERT INTO people VALUES (1, 1);
			RENAME TABLE teams TO old_teams; CREATE TABLE teams (id int PRIMARY KEY, n int); INSERT INTO teams VALUES (1, 1)`, "--offline")
		assert.Equal(t, []string{
			"shop_test.people table_added apply", "shop_test.people table_replaced pause", "shop_test.teams table_added apply", "shop_test.teams table_renamed pause",
		}, changesOf(found))
		assert.NotNil(t, found["shop_test.people"].OnceApproved)
		assert.NotNil(t, found["shop_test.teams"].OnceApproved)
	})
	t.Run("a table that the files do not spell out", func(t *testing.T) {
		found := open(t).check(3, "SET @s = CONCAT('ALTER TABLE peo', 'ple DROP fee'); PREPARE s FROM @s; EXECUTE s", "--offline")
		assert.Equal(t, []string{"shop_test.people column_dropped fee pause"}, changesOf(found))
	})
	t.Run("a command", func(t *testing.T) {
		s := open(t)
		done := filepath.Join(s.Dir, "done")
		go func() { // The command waits while this alters the table.
			s.Await("the command", func() bool { _, err := os.Stat(done + ".asked"); return err == nil })
			s.exec("ALTER TABLE people RENAME COLUMN city TO town, DROP fee, ADD price decimal(6, 2);")
			s.file("done", "")
		}()
		stdout, _ := s.Command(3, "check", "--scratch", s.scratch, "--offline", "--json", "--", "sh", "-c", `touch "$0.asked"; until [ -e "$0" ]; do sleep 0.05; done`, done)
		assert.Equal(t, []string{"shop_test.people column_renamed city"}, warningsOf(s.parse(stdout)))
	})
	t.Run("bad input", func(t *testing.T) {
		s := open(t)
		assert.Regexp(t, `migration.sql, line 2: .*Table 'shop_test.nobody' doesn't exist`, s.refused(1, "SELECT 1;\nALTER TABLE nobody ADD x int", "--offline"))
		for _, statement := range []string{"DROP TABLE mysql.nothing", "UPDATE`mysql`.nothing SET n = 1", "USE mysql", "CREATE DATABASE third", "PREPARE s FROM 'DROP VIEW mysql.nothing'"} {
			assert.Contains(t, s.refused(1, statement, "--offline"), "outside the copy")
		}
		found := s.check(0, "ALTER TABLE`shop_test`.teams ADD note varchar(30) NOT NULL DEFAULT 'see shop_test.teams'", "--offline")
		assert.Contains(t, found["shop_test.teams"].DDL[0], "'see shop_test.teams'")
		s.Configure(fmt.Sprintf("source: {type: mysql, dsn: %q}", fmt.Sprintf("mysql://reader@localhost:%d/", server.Port())))
		assert.Contains(t, s.refused(2, "SELECT 1", "--offline"), "is the source of pipeline main")
	})
	db, err := sql.Open("mysql", server.DSN(""))
	require.NoError(t, err)
	defer db.Close()
	var left int
	require.NoError(t, db.QueryRow(`SELECT (SELECT count(*) FROM information_schema.SCHEMATA WHERE SCHEMA_NAME LIKE '\_dg%') + (SELECT count(*) FROM mysql.user WHERE user = 'someone')`).Scan(&left))
	assert.Zero(t, left)
}
