package debezium

import (
	"strings"

	"github.com/driftgate/driftgate/schemas/internal/avro"
)

// Connector is the kind of database that a record came from.
type Connector uint8

// The connectors whose types differ from the others'.
const (
	// UnknownConnector is that of a record with no source block, such as a flattened one.
	UnknownConnector Connector = iota
	Postgres
	MySQL
	SQLServer
	OtherConnector
)

// ConnectorOf tells the connector by the name of an envelope's source block.
func ConnectorOf(source *avro.Node) Connector {
	switch strings.TrimSuffix(strings.TrimPrefix(source.Name, "io.debezium.connector."), ".Source") {
	case "postgresql":
		return Postgres
	case "mysql", "mariadb", "binlog":
		return MySQL
	case "sqlserver":
		return SQLServer
	}
	return OtherConnector
}

// SecondDigits is the most digits that the database keeps after the second.
func (c Connector) SecondDigits() int {
	switch c {
	case Postgres, MySQL:
		return 6
	case SQLServer:
		return 7
	}
	return 9
}
