package debezium

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/driftgate/driftgate/schemas/internal/avro"
	"github.com/driftgate/driftgate/schemas/internal/scalar"
)

// The slots of Metadata. They are read from the envelope, the source block, or their flattened copies.
const (
	SlotOp = iota
	SlotDeleted
	slotMillis
	slotMicros
	SlotSnapshot
	slotDatabase
	slotSchema
	slotTable
	SlotServer
	SlotSequence
	slotFile
	slotPos
	slotRow
	slotCommitLSN
	slotChangeLSN
	slotSerial
	slotCommitSCN
	slotSCN
	slotCount
)

// Metadata holds the fields of one record that describe the change and not the row.
// The caller fills the slots, and then asks Op and ReadSource what they mean.
type Metadata [slotCount]SlotValue

// SlotValue is one field of the metadata. A boolean is the number 0 or 1.
type SlotValue struct {
	Bytes   []byte
	Number  int64
	Present bool
}

// MetadataField says which slot a field fills, and whether it is text or a number.
type MetadataField struct {
	Slot   int
	IsText bool
}

// SourceFields has, by name, the fields of a source block that are of use.
var SourceFields = map[string]MetadataField{
	"ts_ms": {slotMillis, false}, "ts_us": {slotMicros, false}, "snapshot": {SlotSnapshot, true},
	"db": {slotDatabase, true}, "schema": {slotSchema, true}, "table": {slotTable, true}, "name": {SlotServer, true},
	"sequence": {SlotSequence, true}, "file": {slotFile, true}, "pos": {slotPos, false}, "row": {slotRow, false},
	"commit_lsn": {slotCommitLSN, true}, "change_lsn": {slotChangeLSN, true}, "event_serial_no": {slotSerial, false},
}

// OracleFields are more of them. They are read only from an envelope, since flattened ones have always been columns.
var OracleFields = map[string]MetadataField{"commit_scn": {slotCommitSCN, true}, "scn": {slotSCN, true}}

// unreadMetadata lists the other names that add.fields can put after two underscores.
var unreadMetadata = []string{
	"ts_ms", "ts_us", "ts_ns", "version", "connector", "txId", "lsn", "xmin", "origin", "origin_lsn",
	"server_id", "gtid", "thread", "query", "id", "total_order", "data_collection_order",
}

// IsFlattened reports whether a record with no envelope is a row of Debezium's.
// In another producer's record, a field such as __version is data.
func IsFlattened(row *avro.Node) bool {
	return strings.HasSuffix(row.Name, ".Value") || slices.ContainsFunc(row.Fields, func(f *avro.Field) bool {
		return f.Name == "__op" || f.Name == "__deleted" || strings.HasPrefix(f.Name, "__source_")
	})
}

// FlattenedField tells whether ExtractNewRecordState added a field and, if it is of use, which it is.
func FlattenedField(name string) (f MetadataField, used, added bool) {
	name, added = strings.CutPrefix(name, "__")
	inSource, fromSource := strings.CutPrefix(name, "source_")
	switch {
	case !added:
		return f, false, false
	case name == "op":
		return MetadataField{SlotOp, true}, true, true
	case name == "deleted":
		return MetadataField{SlotDeleted, true}, true, true
	case slices.Contains(unreadMetadata, name), strings.HasPrefix(name, "transaction_"):
		return f, false, true
	}
	f, used = SourceFields[inSource]
	return f, used, used || fromSource
}

var (
	errSourceName = errors.New(`fields "db", "schema" and "table": a name is not valid UTF-8`)
	errOp         = errors.New(`field "op": the operation is none of Debezium's`)
)

// Op returns the operation. A record that names none gets the fallback, or an error if that is 0.
func (m *Metadata) Op(fallback Op) (Op, error) {
	letter := m[SlotOp].Bytes
	switch {
	case m[SlotDeleted].Number == 1 || string(m[SlotDeleted].Bytes) == "true":
		return OpDelete, nil
	case !m[SlotOp].Present && fallback != 0:
		return fallback, nil
	case len(letter) != 1:
		return 0, errOp
	}
	switch op := Op(letter[0]); op {
	case OpInsert, OpUpdate, OpDelete, OpSnapshot, OpTruncate:
		return op, nil
	case 'm':
		return OpNone, nil
	}
	return 0, errOp
}

// ReadSource fills in a Source that is zero. Its names point into the record.
func (m *Metadata) ReadSource(e *Source) (err error) {
	e.Database = m[slotDatabase].Bytes
	e.Schema = m[slotSchema].Bytes
	e.Table = m[slotTable].Bytes
	e.Server = m[SlotServer].Bytes
	if !validName(e.Database) || !validName(e.Schema) || !validName(e.Table) {
		return errSourceName
	}
	e.Incremental = string(m[SlotSnapshot].Bytes) == "incremental"
	if e.CommitTime = m[slotMicros].Number; e.CommitTime == 0 {
		e.CommitTime, _ = scalar.ScaledSum(m[slotMillis].Number, 1000, 0)
	}
	switch {
	case m[slotFile].Present && m[slotPos].Present:
		e.Position, err = binlogPosition(m[slotFile].Bytes, m[slotPos].Number, m[slotRow].Number)
	case m[slotCommitLSN].Present:
		e.Position, err = sqlServerPosition(m[slotCommitLSN].Bytes, m[slotChangeLSN].Bytes, m[slotSerial].Number)
	case m[slotSCN].Present:
		e.Position, err = oraclePosition(m[slotCommitSCN].Bytes, m[slotSCN].Bytes, string(m[SlotOp].Bytes) == string(OpSnapshot))
	case m[SlotSequence].Present:
		e.Position, err = postgresPosition(m[SlotSequence].Bytes)
	}
	return err
}

// validName reports whether a name is UTF-8. Most are a few ASCII letters, for which this loop costs less than the call.
func validName(name []byte) bool {
	for _, c := range name {
		if c >= utf8.RuneSelf {
			return utf8.Valid(name)
		}
	}
	return true
}
