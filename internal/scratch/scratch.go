// Package scratch runs a migration on a database that does not matter, and tells from the catalog what it did.
package scratch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/sources/database"
)

// engine is one kind of server.
type engine struct {
	syntax syntax
	// locate reads a DSN. Its error may quote the password.
	locate  func(dsn string) (Address, error)
	connect func(ctx context.Context, dsn string) (session, error)
}

// engines has those of this build. A file that build tags can leave out adds its own.
var engines = map[string]engine{"mysql": mysqlEngine}

// session is a connection to one database.
type session interface {
	// server fails if the database is seen to be in use as a source or a warehouse.
	server(ctx context.Context) (database.Server, error)
	// tables describes those with some names, in any schema, or with nil all.
	tables(ctx context.Context, names []string) ([]database.Table, error)
	// copy returns a session on a copy of the database, which is whole as far as a script can tell. Closing that removes it.
	copy(ctx context.Context, name, script string) (session, error)
	// run runs a statement of a file, and endFile commits what the file has left open.
	run(ctx context.Context, statement string) error
	endFile(ctx context.Context) error
	// heard returns the statements that have run on the database since it was last asked. It reports false if it cannot know.
	heard(ctx context.Context) (statements []string, known bool, err error)
	close(ctx context.Context) error
}

// Database is a scratch database.
type Database struct {
	Address
	engine engine
	dsn    string
}

// Address is where a database is.
type Address struct {
	// Type is postgres or mysql.
	Type, Host, Port string
	// Name may be empty in MySQL, for all of a server's.
	Name string
}

var (
	mysqlDSN = regexp.MustCompile(`^mysql://|(^|@)(tcp|unix)\(`)
	// scheme matches the start of a URL. PostgreSQL's driver would take one that it does not know for a setting's name, and print it.
	scheme = regexp.MustCompile(`^\s*([\w+:.-]+)://`)
)

// Open reads a DSN of either type. It does not connect yet.
func Open(dsn string) (*Database, error) {
	kind := "postgres"
	if mysqlDSN.MatchString(dsn) {
		kind = "mysql"
	}
	e, built := engines[kind]
	if !built {
		return nil, fmt.Errorf("this program was built without %s; build it again without the tag no%[1]s", kind)
	}
	address, err := e.locate(dsn)
	if found := scheme.FindStringSubmatch(dsn); found != nil && !slices.Contains([]string{"postgres", "postgresql", "mysql"}, found[1]) {
		err = errors.ErrUnsupported
	}
	if address.Type = kind; err != nil || strings.TrimSpace(dsn) == "" {
		return nil, errors.New("it is no connection string; write postgres://USER:PASSWORD@HOST:PORT/DATABASE, or the same with mysql://")
	}
	return &Database{address, e, dsn}, nil
}

// Is reports whether two addresses are of one database, under whatever names for its host.
func (a Address) Is(ctx context.Context, other Address) bool {
	if a.Type != other.Type || a.Name != other.Name && other.Name != "" || a.Port != other.Port && a.Port != "" && other.Port != "" {
		return false
	}
	others := addressesOf(ctx, other.Host)
	return slices.ContainsFunc(addressesOf(ctx, a.Host), func(address string) bool { return slices.Contains(others, address) })
}

func addressesOf(ctx context.Context, host string) []string {
	const here = "localhost"
	if strings.HasPrefix(host, "/") { // a socket
		return []string{here}
	}
	found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // One that is unknown here goes by its name.
	addresses := []string{strings.ToLower(host)}
	for _, ip := range found {
		if addresses = append(addresses, ip.Unmap().String()); ip.IsLoopback() {
			addresses = append(addresses, here)
		}
	}
	return addresses
}

// InUse says why a database is no scratch database.
type InUse string

func (why InUse) Error() string {
	return "the scratch database " + string(why) + "; give --scratch one that nothing depends on, with production's schema"
}

const (
	connectTimeout = 10 * time.Second
	// cleanUpTime is for removing a copy, which is done even after an interrupt.
	cleanUpTime = time.Minute
)

func closing(ctx context.Context, s session) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	return s.close(ctx)
}

func (d *Database) begin(ctx context.Context) (s session, m database.Migration, err error) {
	if s, err = d.engine.connect(ctx, d.dsn); err != nil {
		return nil, m, fmt.Errorf("connect to the scratch database: %w", err)
	}
	if m.Server, err = s.server(ctx); err != nil {
		return nil, m, errors.Join(err, closing(ctx, s))
	}
	return s, m, nil
}

// Around looks at the database before and after a change that something else makes to it.
func (d *Database) Around(ctx context.Context, change func() error) (m database.Migration, err error) {
	s, m, err := d.begin(ctx)
	if err != nil {
		return m, err
	}
	defer func() { err = errors.Join(err, closing(ctx, s)) }()
	if m.Before, err = s.tables(ctx, nil); err == nil {
		err = change()
	}
	if err == nil {
		err = addStage(ctx, &m, s, nil)
	}
	return m, err
}

// Try runs some files, in turn, on a copy of the database, which it then removes.
func (d *Database) Try(ctx context.Context, paths []string) (m database.Migration, err error) {
	files, err := readFiles(paths, d.engine.syntax)
	if err != nil {
		return m, err
	}
	original, m, err := d.begin(ctx)
	if err != nil {
		return m, err
	}
	defer func() { err = errors.Join(err, closing(ctx, original)) }()
	s, err := original.copy(ctx, "_dg_check_"+strings.ToLower(rand.Text()[:12]), scriptOf(files))
	if err != nil {
		return m, fmt.Errorf("copy the scratch database: %w", err)
	}
	defer func() { err = errors.Join(err, closing(ctx, s)) }()
	if m.Before, err = s.tables(ctx, nil); err != nil {
		return m, err
	}
	for _, f := range files {
		if err := runFile(ctx, &m, s, f); err != nil {
			return m, err
		}
	}
	return m, addStage(ctx, &m, s, nil)
}

// runFile adds a stage where a table is first written after anything may have altered it, since the connector then sends its shape.
func runFile(ctx context.Context, m *database.Migration, s session, f file) error {
	var seen []string
	for _, statement := range f.statements {
		if err := s.run(ctx, statement.text); err != nil {
			return fmt.Errorf("%s, line %d: %w", f.path, statement.line, err)
		}
		written, plain := writtenBy(statement.text)
		if !plain {
			seen = nil
		}
		if written = slices.DeleteFunc(written, func(name string) bool { return slices.Contains(seen, name) }); len(written) > 0 {
			if err := addStage(ctx, m, s, written); err != nil {
				return err
			}
			seen = append(seen, written...)
		}
	}
	if err := s.endFile(ctx); err != nil {
		return fmt.Errorf("%s, at its end: %w", f.path, err)
	}
	return nil
}

func addStage(ctx context.Context, m *database.Migration, s session, names []string) error {
	statements, known, heardErr := s.heard(ctx)
	tables, tablesErr := s.tables(ctx, names)
	m.Stages = append(m.Stages, database.Stage{Statements: statements, Opaque: !known, Tables: tables})
	return errors.Join(heardErr, tablesErr)
}

var (
	writing = regexp.MustCompile(`(?i)^(?:(INSERT|UPDATE|DELETE|MERGE|REPLACE|WITH|SELECT)|DO)\b`)
	target  = regexp.MustCompile("(?i)\\b(?:INTO|UPDATE|DELETE\\s+FROM)\\s+(?:(?:ONLY|IGNORE|LOW_PRIORITY)\\s+)*(?:(?:\"[^\"]+\"|`[^`]+`|[\\pL\\d_$]+)\\.)*(?:\"([^\"]+)\"|`([^`]+)`|([\\pL\\d_$]+))")
)

// writtenBy names the tables that a statement seems to write. It reports whether the statement is of a kind that alters none.
func writtenBy(statement string) (names []string, plain bool) {
	kind := writing.FindStringSubmatch(statement)
	if kind == nil {
		return nil, false
	}
	for _, name := range target.FindAllStringSubmatch(statement, -1) {
		names = append(names, strings.ToLower(name[1]+name[2]+name[3]))
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), kind[1] != ""
}
