// Package mysqldsn reads the address of a MySQL database.
package mysqldsn

import (
	"net/url"
	"strings"

	driver "github.com/go-sql-driver/mysql"
)

// Parse takes mysql://USER:PASSWORD@HOST:PORT/DATABASE, or the driver's own form. Its error may quote the password.
func Parse(dsn string) (*driver.Config, error) {
	if !strings.HasPrefix(dsn, "mysql://") {
		return driver.ParseDSN(dsn)
	}
	u, err := url.Parse(dsn)
	if err != nil {
		return nil, err
	}
	config, err := driver.ParseDSN("tcp(" + u.Host + ")/" + strings.TrimPrefix(u.EscapedPath(), "/") + "?" + u.RawQuery)
	if err != nil {
		return nil, err
	}
	config.User = u.User.Username()
	config.Passwd, _ = u.User.Password()
	return config, nil
}
