package debezium

import (
	"errors"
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
	Oracle
	MongoDB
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
	case "oracle":
		return Oracle
	case "mongo", "mongodb":
		return MongoDB
	}
	return OtherConnector
}

// ErrMongoDB refuses an envelope whose document is one JSON string. Read as a plain record, a deleted document would stay.
var ErrMongoDB = errors.New("it is an envelope of Debezium's MongoDB connector, which driftgate does not read: " +
	"give that connector the transform ExtractNewDocumentState, and take a new snapshot")

// IsMongoDB reports whether n is such an envelope.
func IsMongoDB(n *avro.Node) bool {
	return n.Has("after", avro.String) && n.Has("source", avro.Record) &&
		(n.Field("updateDescription") != nil || ConnectorOf(n.Field("source").Node.Required()) == MongoDB)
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
