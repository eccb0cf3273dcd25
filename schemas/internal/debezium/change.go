package debezium

// Op is what a record does to its row.
type Op byte

// The operations. They have the names and the values of those in package schemas.
const (
	OpInsert    Op = 'c'
	OpUpdate    Op = 'u'
	OpDelete    Op = 'd'
	OpSnapshot  Op = 'r'
	OpTruncate  Op = 't'
	OpTombstone Op = 'x'
	OpNone      Op = '-'
)

// Source is what a record's source block says of a change. The comments on schemas.Event describe the fields.
type Source struct {
	Position    Position
	CommitTime  int64
	Incremental bool
	Database    []byte
	Schema      []byte
	Table       []byte
	Server      []byte
}
