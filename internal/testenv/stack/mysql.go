package stack

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	_ "github.com/go-sql-driver/mysql" // The driver behind DSN.

	"github.com/driftgate/driftgate/internal/testenv/stack/child"
)

// MySQL is a MySQL server with a row-based binary log. Its user is root, with no password.
type MySQL struct {
	server
	program string
	// flags are those that only this maker's server knows.
	flags []string
	port  int
}

// StartMySQL starts a server with no databases of its own.
func StartMySQL() (*MySQL, error) {
	m := &MySQL{flags: []string{"--mysqlx=OFF", "--collation-server=utf8mb4_0900_ai_ci", "--innodb-redo-log-capacity=16M"}}
	if err := m.open("mysql", m.initialize, m.Start); err != nil {
		return nil, err
	}
	return m, nil
}

// StartMariaDB starts the machine's own MariaDB in the same way.
func StartMariaDB() (*MySQL, error) {
	m := &MySQL{flags: []string{"--log-bin=binlog", "--binlog-format=ROW", "--server-id=1", "--innodb-log-file-size=16M"}}
	if err := m.open("mariadb", m.initializeMariaDB, m.Start); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *MySQL) initializeMariaDB() (err error) {
	if m.program, err = exec.LookPath("mariadbd"); err != nil {
		if m.program, err = exec.LookPath("/usr/sbin/mariadbd"); err != nil {
			return fmt.Errorf("install Debian's mariadb-server: %w", ErrNotInstalled)
		}
	}
	if err := runToEnd(exec.Command("mariadb-install-db", "--no-defaults", "--datadir="+m.path("data"), "--auth-root-authentication-method=normal", "--skip-test-db")); err != nil {
		return err
	}
	m.port, err = child.FreePort()
	return err
}

func (m *MySQL) initialize() error {
	folder, err := installed("mysql")
	if err != nil {
		return err
	}
	m.program = filepath.Join(folder, "bin", "mysqld")
	if err := runToEnd(m.command("--initialize-insecure")); err != nil {
		return err
	}
	m.port, err = child.FreePort()
	return err
}

func (m *MySQL) command(args ...string) *exec.Cmd {
	common := []string{
		"--no-defaults", "--datadir=" + m.path("data"),
		"--character-set-server=utf8mb4", "--default-time-zone=+00:00",
		"--performance-schema=OFF", "--innodb-flush-log-at-trx-commit=2", "--sync-binlog=0",
		"--transaction-isolation=READ-COMMITTED", // Without gap locks, writers of different rows never deadlock.
	}
	if os.Geteuid() == 0 {
		common = append(common, "--user=root")
	}
	return exec.Command(m.program, slices.Concat(common, m.flags, args)...)
}

// Start starts a killed server again, on the same port and data.
func (m *MySQL) Start() error {
	// A relative socket path stays within the length that Unix allows.
	if err := m.launch(m.command("--bind-address=127.0.0.1", "--port="+strconv.Itoa(m.port), "--socket=mysql.sock")); err != nil {
		return err
	}
	return m.process.Await(startLimit, func(ctx context.Context) error {
		db, err := sql.Open("mysql", m.DSN(""))
		if err != nil {
			return err
		}
		return errors.Join(db.PingContext(ctx), db.Close())
	})
}

// Port returns the server's port on 127.0.0.1.
func (m *MySQL) Port() int { return m.port }

// DSN returns what sql.Open takes, with the driver "mysql". The database may be empty.
func (m *MySQL) DSN(database string) string {
	return fmt.Sprintf("root@tcp(%s)/%s", child.Address(m.port), database)
}
