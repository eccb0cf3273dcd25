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

	"github.com/driftgate/driftgate/sources/database"
)

// MySQL cannot copy a database, so each object is made again from what SHOW CREATE gives. That is slow, so only those are that a script can reach.

// copiers make tables at once, since each waits for the disk.
const copiers = 8

func (s *mysqlSession) copy(ctx context.Context, name, script string) (session, error) {
	objects, objectsErr := s.objects(ctx)
	tables, tablesErr := s.tables(ctx, nil)
	databases, databasesErr := selectText(ctx, s.db, "SHOW DATABASES")
	if err := errors.Join(objectsErr, tablesErr, databasesErr); err != nil {
		return nil, err
	}
	s.naming = newNaming(s.name(), slices.Concat(databases...), tables)
	objects = reachedBy(script, objects)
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
	if err = s.fill(ctx, c.Clone(), objects); err == nil {
		copied, err = connectMySQL(ctx, c)
	}
	if err != nil {
		return nil, errors.Join(err, s.drop(ctx, name))
	}
	copied.original, copied.naming = s, s.naming
	copied.spared = slices.DeleteFunc(tables, func(t database.Table) bool {
		return slices.ContainsFunc(objects, func(o object) bool { return o.kind == "TABLE" && o.name == t.Name })
	})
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

var definer = regexp.MustCompile("DEFINER=`(?:[^`]|``)*`@`(?:[^`]|``)*` ")

func (s *mysqlSession) fill(ctx context.Context, c *driver.Config, objects []object) error {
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
	remake := func(ctx context.Context, o object) error {
		kind, name := o.kind, quote(o.name)
		shown, err := selectText(ctx, s.db, "SHOW CREATE "+kind+" "+name)
		if err == nil {
			create := shown[0][slices.IndexFunc(shown[0][1:], func(cell string) bool { return strings.HasPrefix(cell, "CREATE") || kind == "TABLE" })+1]
			create, _ = s.naming.redirect(definer.ReplaceAllString(create, ""), c.DBName)
			_, err = into.ExecContext(ctx, create)
		}
		if err == nil && kind == "TABLE" {
			_, err = into.ExecContext(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s.%[1]s", name, o.body, quote(s.name())))
		}
		if err != nil {
			return fmt.Errorf("%s %s: %w", strings.ToLower(kind), name, err)
		}
		return nil
	}
	tables, copying := errgroup.WithContext(ctx)
	tables.SetLimit(copiers)
	var rest []object // Triggers come after the rows.
	for _, o := range objects {
		if o.kind == "TABLE" {
			tables.Go(func() error { return remake(copying, o) })
		} else {
			rest = append(rest, o)
		}
	}
	if err := tables.Wait(); err != nil {
		return err
	}
	// A view waits for those that it reads. One that is broken in the original is left out, and fails whatever needs it.
	for left := 0; left != len(rest); {
		left = len(rest)
		rest = slices.DeleteFunc(rest, func(o object) bool { return remake(ctx, o) == nil })
	}
	return ctx.Err()
}
