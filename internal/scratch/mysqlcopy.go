package scratch

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	driver "github.com/go-sql-driver/mysql"
	"golang.org/x/sync/errgroup"
)

// MySQL cannot copy a database, so each object is made again from what SHOW CREATE gives.

// copiers make tables at once, since each waits for the disk.
const copiers = 8

func (s *mysqlSession) copy(ctx context.Context, name string) (session, error) {
	defaults, err := selectText(ctx, s.db, "SELECT @@character_set_database, @@collation_database")
	if err != nil {
		return nil, err
	}
	if _, err := s.db.ExecContext(ctx, fmt.Sprintf("CREATE DATABASE %s CHARACTER SET %s COLLATE %s", name, quote(defaults[0][0]), quote(defaults[0][1]))); err != nil {
		return nil, fmt.Errorf("%w; the account needs all privileges on `\\_dg\\_check\\_%%`.*", err)
	}
	c := s.config.Clone()
	c.DBName = name
	var copied *mysqlSession
	if err = s.fill(ctx, c.Clone()); err == nil {
		copied, err = connectMySQL(ctx, c)
	}
	if err != nil {
		return nil, errors.Join(err, s.drop(ctx, name))
	}
	copied.original = s
	return copied, nil
}

func (s *mysqlSession) drop(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	// A statement that was interrupted runs on, and holds its table.
	running, _ := selectText(ctx, s.db, "SELECT ID FROM information_schema.PROCESSLIST WHERE DB = ?", name)
	for _, id := range running {
		_, _ = s.db.ExecContext(ctx, "KILL "+id[0]) // It may have ended by itself.
	}
	if _, err := s.db.ExecContext(ctx, "DROP DATABASE IF EXISTS "+name); err != nil {
		return fmt.Errorf("remove the copy %s: %w; drop it by hand", name, err)
	}
	return nil
}

// objectsSQL lists what a database has, each with its kind, and a table with its stored columns. Triggers come after the rows.
const objectsSQL = `SELECT 'TABLE', TABLE_NAME, GROUP_CONCAT(CONCAT('` + "`" + `', REPLACE(COLUMN_NAME, '` + "`', '``'), '`" + `'))
		FROM information_schema.COLUMNS JOIN information_schema.TABLES USING (TABLE_SCHEMA, TABLE_NAME)
		WHERE TABLE_SCHEMA = DATABASE() AND TABLE_TYPE = 'BASE TABLE' AND GENERATION_EXPRESSION = '' GROUP BY TABLE_NAME
	UNION ALL SELECT ROUTINE_TYPE, ROUTINE_NAME, '' FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = DATABASE()
	UNION ALL SELECT 'VIEW', TABLE_NAME, '' FROM information_schema.VIEWS WHERE TABLE_SCHEMA = DATABASE()
	UNION ALL SELECT 'TRIGGER', TRIGGER_NAME, '' FROM information_schema.TRIGGERS WHERE TRIGGER_SCHEMA = DATABASE()`

var definer = regexp.MustCompile("DEFINER=`(?:[^`]|``)*`@`(?:[^`]|``)*` ")

func (s *mysqlSession) fill(ctx context.Context, c *driver.Config) error {
	c.Params = maps.Collect(maps.All(c.Params))
	maps.Copy(c.Params, map[string]string{"foreign_key_checks": "0", "sql_mode": "'NO_AUTO_VALUE_ON_ZERO'"})
	connector, err := driver.NewConnector(c)
	if err != nil {
		return err
	}
	into := sql.OpenDB(connector)
	defer into.Close()
	into.SetMaxIdleConns(copiers)
	s.db.SetMaxIdleConns(copiers)
	if _, err := s.conn.ExecContext(ctx, "SET group_concat_max_len = 1000000"); err != nil {
		return err
	}
	objects, err := selectText(ctx, s.conn, objectsSQL)
	if err != nil {
		return err
	}
	remake := func(ctx context.Context, object []string) error {
		kind, name, columns := object[0], quote(object[1]), object[2]
		shown, err := selectText(ctx, s.db, "SHOW CREATE "+kind+" "+name)
		if err == nil {
			create := shown[0][slices.IndexFunc(shown[0][1:], func(cell string) bool { return strings.HasPrefix(cell, "CREATE") || kind == "TABLE" })+1]
			_, err = into.ExecContext(ctx, renamed(definer.ReplaceAllString(create, ""), s.name(), c.DBName))
		}
		if err == nil && kind == "TABLE" {
			_, err = into.ExecContext(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s.%[1]s", name, columns, quote(s.name())))
		}
		if err != nil {
			return fmt.Errorf("%s %s: %w", strings.ToLower(kind), name, err)
		}
		return nil
	}
	tables, copying := errgroup.WithContext(ctx)
	tables.SetLimit(copiers)
	var rest [][]string
	for _, object := range objects {
		if object[0] == "TABLE" {
			tables.Go(func() error { return remake(copying, object) })
		} else {
			rest = append(rest, object)
		}
	}
	if err := tables.Wait(); err != nil {
		return err
	}
	// A view waits for those that it reads. One that is broken in the original is left out, and fails whatever needs it.
	for left := 0; left != len(rest); {
		left = len(rest)
		rest = slices.DeleteFunc(rest, func(object []string) bool { return remake(ctx, object) == nil })
	}
	return ctx.Err()
}
