//go:build !nopostgres

package scratch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
	"github.com/driftgate/driftgate/sources/postgres"
)

func init() {
	engines["postgres"] = engine{
		syntax: postgresSyntax,
		locate: func(dsn string) (Address, error) {
			c, err := pgx.ParseConfig(dsn)
			if err != nil {
				return Address{}, err
			}
			return Address{Host: c.Host, Port: fmt.Sprint(c.Port), Name: cmp.Or(c.Database, c.User)}, nil
		},
		connect: func(ctx context.Context, dsn string) (session, error) {
			c, err := pgx.ParseConfig(dsn)
			if err != nil {
				return nil, err
			}
			return connectPostgres(ctx, c)
		},
	}
}

// postgresSession is a session.
type postgresSession struct {
	conn *pgx.Conn
	// original is set for a copy, and is the session that has made it.
	original *postgresSession
	// statements are those that have run since heard was called, and roles those that any has made.
	statements, roles []string
}

func connectPostgres(ctx context.Context, c *pgx.ConnConfig) (*postgresSession, error) {
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, connectTimeout)
	c.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec // A migration may discard what is prepared.
	maps.Copy(c.RuntimeParams, map[string]string{"client_encoding": "UTF8", "datestyle": "ISO", "intervalstyle": "iso_8601", "timezone": "UTC", "jit": "off"})
	conn, err := pgx.ConnectConfig(ctx, c)
	return &postgresSession{conn: conn}, err
}

func (s *postgresSession) texts(ctx context.Context, sql string, args ...any) ([]string, error) {
	rows, _ := s.conn.Query(ctx, sql, args...) // The rows have the error.
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

func (s *postgresSession) server(ctx context.Context) (server database.Server, err error) {
	var isSource, isWarehouse bool
	err = s.conn.QueryRow(ctx, `SELECT current_database(), EXISTS (SELECT FROM pg_replication_slots WHERE database = current_database()),
		EXISTS (SELECT FROM pg_namespace WHERE nspname = '_dg_meta')`).Scan(&server.Database, &isSource, &isWarehouse)
	switch {
	case isSource:
		return server, InUse(server.Database + " has a replication slot, so it is a connector's source")
	case isWarehouse:
		return server, InUse(server.Database + " has driftgate's bookkeeping, so it is a warehouse")
	}
	server.Position.Kind = schemas.PostgresPosition
	return server, err
}

func (s *postgresSession) tables(ctx context.Context, names []string) ([]database.Table, error) {
	qualified, err := s.texts(ctx, `SELECT nspname || '.' || relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relkind IN ('r', 'p') AND relpersistence = 'p' AND nspname NOT IN ('pg_catalog', 'information_schema') AND ($1::text[] IS NULL OR lower(relname) = ANY ($1))`, names)
	if err != nil || len(qualified) == 0 {
		return nil, err
	}
	tables, tablesErr := postgres.TablesOn(ctx, s.conn, qualified)
	published, err := s.texts(ctx, `SELECT DISTINCT schemaname || '.' || tablename || ' ' || action FROM pg_publication_tables JOIN pg_publication p USING (pubname),
		unnest($1::text[]) action WHERE to_jsonb(p)->>('pub' || action) = 'true' ORDER BY 1`, actions)
	for i, t := range tables {
		tables[i].Published = slices.DeleteFunc(slices.Clone(actions), func(action string) bool { return !slices.Contains(published, t.String()+" "+action) })
	}
	return tables, errors.Join(tablesErr, err)
}

var actions = []string{"insert", "update", "delete", "truncate"}

// The server's errors.
const (
	needsTransaction = "25P01"
	databaseInUse    = "55006"
	denied           = "42501"
)

func hasCode(err error, code string) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && server.Code == code
}

func (s *postgresSession) copy(ctx context.Context, name, _ string) (session, error) {
	c := s.conn.Config()
	// A copy has none of its template's settings.
	var template, searchPath string
	if err := s.conn.QueryRow(ctx, "SELECT current_database(), current_setting('search_path')").Scan(&template, &searchPath); err != nil {
		return nil, err
	}
	_, err := s.conn.Exec(ctx, "CREATE DATABASE "+pgx.Identifier{name}.Sanitize()+" TEMPLATE "+pgx.Identifier{template}.Sanitize())
	switch {
	case hasCode(err, databaseInUse):
		return nil, fmt.Errorf("%w; PostgreSQL copies only a database that nothing else is connected to, so close those sessions", err)
	case hasCode(err, denied):
		return nil, fmt.Errorf("%w; connect as its owner, and give that role CREATEDB", err)
	case err != nil:
		return nil, errors.Join(err, s.drop(ctx, name))
	}
	c.Database, c.RuntimeParams["search_path"] = name, searchPath
	copied, err := connectPostgres(ctx, c)
	if err != nil {
		return nil, errors.Join(err, s.drop(ctx, name))
	}
	copied.original = s
	return copied, nil
}

// drop has a connection of its own, since an interrupt closes the one that it meets.
func (s *postgresSession) drop(ctx context.Context, name string, roles ...string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, s.conn.Config())
	if err == nil {
		defer conn.Close(ctx)
		_, err = conn.Exec(ctx, "DROP DATABASE IF EXISTS "+pgx.Identifier{name}.Sanitize()+" WITH (FORCE)")
	}
	if err != nil {
		return fmt.Errorf("remove the copy %s: %w; drop it by hand", name, err)
	}
	for _, role := range roles {
		if _, err := conn.Exec(ctx, "DROP ROLE IF EXISTS "+pgx.Identifier{role}.Sanitize()); err != nil {
			return fmt.Errorf("remove the role %s, which the migration has made: %w; drop it by hand", role, err)
		}
	}
	return nil
}

var (
	// aboutTheServer matches what would outlast the copy, and changes no table.
	aboutTheServer = regexp.MustCompile(`(?is)^((CREATE|ALTER|DROP|COMMENT\s+ON)\s+(DATABASE|SYSTEM|TABLESPACE|SUBSCRIPTION)|(ALTER|DROP)\s+(ROLE|GROUP|USER\s+[^M])|(GRANT|REVOKE)\b.*\bON\s+(DATABASE|TABLESPACE|PARAMETER))`)
	grants         = regexp.MustCompile(`(?i)^(GRANT|REVOKE)\b`)
	onObject       = regexp.MustCompile(`(?i)\sON\s`)
	makesRole      = regexp.MustCompile(`(?i)\bCREATE\s+(ROLE|USER|GROUP)\b`)
)

func (s *postgresSession) run(ctx context.Context, statement string) (err error) {
	if aboutTheServer.MatchString(statement) || grants.MatchString(statement) && !onObject.MatchString(statement) {
		return nil
	}
	const roles = "SELECT rolname FROM pg_roles WHERE rolname <> ALL ($1::name[])"
	var before []string
	if makesRole.MatchString(statement) {
		if before, err = s.texts(ctx, roles, []string{}); err != nil {
			return err
		}
	}
	// Most tools put a file into a transaction, unless a statement cannot be in one.
	if _, err = s.conn.PgConn().Exec(ctx, statement).ReadAll(); hasCode(err, needsTransaction) {
		_, err = s.conn.PgConn().Exec(ctx, "BEGIN; "+statement).ReadAll()
	}
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return errors.New(strings.Join(slices.DeleteFunc([]string{server.Error(), server.Detail, server.Hint}, func(part string) bool { return part == "" }), " "))
	}
	if s.statements = append(s.statements, statement); before != nil && err == nil {
		made, err := s.texts(ctx, roles, before)
		s.roles = append(s.roles, made...)
		return err
	}
	return err
}

func (s *postgresSession) endFile(ctx context.Context) error {
	_, err := s.conn.Exec(ctx, "COMMIT") // Outside a transaction that is only a warning.
	return err
}

func (s *postgresSession) heard(context.Context) ([]string, bool, error) {
	statements := s.statements
	s.statements = nil
	return statements, s.original != nil, nil
}

func (s *postgresSession) close(ctx context.Context) error {
	_ = s.conn.Close(ctx) // It has nothing to save.
	if s.original == nil {
		return nil
	}
	return s.original.drop(ctx, s.conn.Config().Database, s.roles...)
}
