package schemas

// Op is what a record does to its row.
type Op byte

// The operations. All but the last two are Debezium's own letters.
const (
	OpInsert   Op = 'c'
	OpUpdate   Op = 'u'
	OpDelete   Op = 'd'
	OpSnapshot Op = 'r'
	OpTruncate Op = 't'
	// OpTombstone is a key with no value.
	OpTombstone Op = 'x'
	// OpNone is a record that changes no row: a heartbeat, a transaction marker, DDL.
	OpNone Op = '-'
)

var opNames = map[Op]string{
	OpInsert: "insert", OpUpdate: "update", OpDelete: "delete", OpSnapshot: "snapshot",
	OpTruncate: "truncate", OpTombstone: "tombstone", OpNone: "none",
}

// String names the operation.
func (op Op) String() string { return opNames[op] }

// Event is one decoded record. Plan.Decode reuses its slices.
type Event struct {
	// Op is OpUpdate for a record that does not say whether its row is new.
	Op Op
	// Values has one entry for each column of the plan's shape. Key columns come
	// from the record's key. A delete or tombstone has only those, unless the
	// table has no key: then it has what the source sent of the old row. The
	// entries of child columns are unused.
	Values []Value
	// Children has one entry for each of the shape's Children.
	Children []Elements
	// Position is zero when the record gives no place in the source's log.
	Position Position
	// CommitTime is the source's time in microseconds since 1970, or 0.
	CommitTime int64
	// Incremental marks a row of an incremental snapshot.
	Incremental bool
	// Database, Schema and Table are the source's names, where the record has them.
	Database, Schema, Table []byte
	// Server is the connector's name, where the record has it.
	Server []byte
	// Removed names, as schema.table, the tables that a streamed DDL record drops.
	Removed []string
	// Document is the value of a DDL record or a notification, as JSON. The first has a Position and a CommitTime too.
	Document []byte
}

// Elements is the content of one normalized array.
type Elements struct {
	// State is Present, Null or Unchanged.
	State State
	// Values holds the elements in turn, each as its child's columns in the shape's order.
	Values []Value
}
