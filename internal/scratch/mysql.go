package scratch

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"github.com/driftgate/driftgate/internal/mysqldsn"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
	"github.com/driftgate/driftgate/sources/mysql"
)

var mysqlEngine = engine{
	syntax: mysqlSyntax,
	locate: func(dsn string) (Address, error) {
		c, err := mysqldsn.Parse(dsn)
		if err != nil {
			return Address{}, err
		}
		host, port, _ := net.SplitHostPort(c.Addr) // A socket has neither.
		return Address{Host: cmp.Or(host, c.Addr), Port: port, Name: c.DBName}, nil
	},
	connect: func(ctx context.Context, dsn string) (session, error) {
		c, err := mysqldsn.Parse(dsn)
		if err != nil {
			return nil, err
		}
		if c.DBName == "" {
			return nil, errors.New("its DSN names no database; end it in /DATABASE")
		}
		return connectMySQL(ctx, c)
	},
}

// mysqlSession is a session.
type mysqlSession struct {
	config *driver.Config
	db     *sql.DB
	// conn runs the migration, whose session settings must last.
	conn    *sql.Conn
	catalog *mysql.Source
	// original is set for a copy, and is the session that has made it.
	original *mysqlSession
	naming   naming
	// spared are the original's tables that a copy lacks.
	spared []database.Table
	log    binlog
}

func connectMySQL(ctx context.Context, c *driver.Config) (s *mysqlSession, err error) {
	c.Timeout, c.Logger = cmp.Or(c.Timeout, connectTimeout), &driver.NopLogger{}
	connector, err := driver.NewConnector(c)
	if err != nil {
		return nil, err
	}
	s = &mysqlSession{config: c, db: sql.OpenDB(connector)}
	if s.conn, err = s.db.Conn(ctx); err == nil {
		s.catalog, err = mysql.Open(c.FormatDSN())
	}
	if err == nil {
		s.log, err = endOfLog(ctx, s.db)
	}
	if err != nil {
		return nil, errors.Join(err, s.close(ctx))
	}
	return s, nil
}

// querier is a pool or a connection.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// selectText gives NULL as the empty string.
func selectText(ctx context.Context, from querier, query string, args ...any) (all [][]string, err error) {
	rows, err := from.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, _ := rows.Columns() // The rows are open.
	cells, targets := make([]sql.RawBytes, len(names)), make([]any, len(names))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = string(cell)
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// name is the scratch database's, which a copy goes by too.
func (s *mysqlSession) name() string { return cmp.Or(s.original, s).config.DBName }

func (s *mysqlSession) server(context.Context) (database.Server, error) {
	return database.Server{Database: s.name(), Position: schemas.Position{Kind: schemas.BinlogPosition}}, nil
}

func (s *mysqlSession) tables(ctx context.Context, names []string) ([]database.Table, error) {
	rows, err := selectText(ctx, s.db, "SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE() AND TABLE_TYPE = 'BASE TABLE'")
	if err != nil {
		return nil, err
	}
	var qualified []string
	for _, row := range rows {
		if names == nil || slices.Contains(names, strings.ToLower(row[0])) {
			qualified = append(qualified, s.config.DBName+"."+row[0])
		}
	}
	tables, err := s.catalog.Tables(ctx, qualified, nil)
	for i := range tables {
		tables[i].Schema = s.name()
	}
	if names == nil {
		tables = append(tables, s.spared...)
	}
	return tables, err
}

// aboutAccounts matches what would outlast the copy, and changes no table.
var aboutAccounts = regexp.MustCompile(`(?i)^((CREATE|ALTER|DROP|RENAME)\s+(USER|ROLE)|GRANT|REVOKE|SET\s+(GLOBAL|PERSIST|PASSWORD|@@GLOBAL))\b`)

func (s *mysqlSession) run(ctx context.Context, statement string) error {
	if aboutAccounts.MatchString(statement) {
		return nil
	}
	statement, outside := s.naming.redirect(statement, s.config.DBName)
	if outside != "" {
		return fmt.Errorf("it may change the database %s, which is outside the copy; use: check --scratch DSN -- %s", outside, mysqlSyntax.client)
	}
	if _, err := s.conn.ExecContext(ctx, statement); err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), s.config.DBName, s.name()))
	}
	return nil
}

func (s *mysqlSession) endFile(ctx context.Context) error {
	_, err := s.conn.ExecContext(ctx, "COMMIT")
	return err
}

func (s *mysqlSession) heard(ctx context.Context) ([]string, bool, error) {
	statements, err := s.log.read(ctx, s.db, s.config.DBName)
	for i, text := range statements {
		statements[i] = strings.ReplaceAll(strings.ReplaceAll(text, quote(s.config.DBName), quote(s.name())), s.config.DBName+".", quote(s.name())+".")
	}
	return statements, true, err
}

func (s *mysqlSession) close(ctx context.Context) error {
	if s.catalog != nil {
		_ = s.catalog.Close() // It has only read.
	}
	if s.conn != nil {
		_ = s.conn.Close()
	}
	_ = s.db.Close() // It has nothing to save.
	if s.original == nil {
		return nil
	}
	return s.original.drop(ctx, s.config.DBName)
}
