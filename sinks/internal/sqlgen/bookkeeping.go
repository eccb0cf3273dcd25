package sqlgen

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/driftgate/driftgate/sinks"
)

// Format is the version of the bookkeeping that this build reads and writes.
const Format = 1

// The bookkeeping's names, before Dialect.Identifier.
const (
	MetaSchema  = "_dg_meta"
	TablesTable = "_dg_tables"
	NotesTable  = "_dg_rejected"
)

// notesPerStatement keeps a statement's arguments far below any warehouse's limit.
const notesPerStatement = 500

// Meta quotes the full name of a bookkeeping table. Their columns need no quotes.
func (b Builder) Meta(table string) string { return b.Table(b.MetaName(table)) }

// MetaName is that name in its parts.
func (b Builder) MetaName(table string) sinks.Name {
	return sinks.Name{Schema: b.Identifier(cmp.Or(b.Books, MetaSchema)), Table: b.Identifier(table)}
}

// CreateBookkeeping makes the bookkeeping tables, in a schema that exists. The
// column intent is for a sink whose DDL commits by itself: it holds the Alter
// that is under way.
func (b Builder) CreateBookkeeping() []string {
	text, long := b.Native(textType), b.Native(longType)
	const start = "CREATE TABLE IF NOT EXISTS %[1]s (pipeline %[2]s NOT NULL, table_id %[2]s NOT NULL, "
	return []string{
		fmt.Sprintf(start+"format_version %[3]s NOT NULL, epoch %[3]s NOT NULL, destination_schema %[2]s, "+
			"destination_table %[2]s, state %[2]s, progress %[2]s, intent %[2]s)", b.Meta(TablesTable), text, long),
		fmt.Sprintf(start+"key_digest %[2]s NOT NULL, topic %[2]s NOT NULL, kafka_partition %[3]s NOT NULL, "+
			"kafka_offset %[3]s NOT NULL, reason %[2]s NOT NULL)", b.Meta(NotesTable), text, long),
	}
}

// Register adds a table's row, at epoch 1.
func (b Builder) Register(id sinks.TableID) Statement {
	return Statement{
		SQL: fmt.Sprintf("INSERT INTO %s (pipeline, table_id, format_version, epoch) VALUES (%s, %s, %d, 1)",
			b.Meta(TablesTable), b.Param(1), b.Param(2), Format),
		Args: []string{id.Pipeline, id.Table},
	}
}

// RaiseEpoch ends the given lease, or whichever is current if its epoch is 0.
func (b Builder) RaiseEpoch(lease sinks.Lease) Statement {
	s := Statement{SQL: "UPDATE " + b.Meta(TablesTable) + " SET epoch = epoch + 1"}
	if lease.Epoch == 0 {
		return b.whereTable(s, lease.TableID)
	}
	return b.whereLease(s, lease)
}

// Fence changes one row if the lease is current, and else none. Like each
// statement under a lease it writes the epoch, so that it conflicts with
// RaiseEpoch even where conflicts go by column.
func (b Builder) Fence(lease sinks.Lease) Statement {
	return b.whereLease(b.fenced(), lease)
}

// SaveProgress is a Fence that stores progress.
func (b Builder) SaveProgress(lease sinks.Lease, progress []byte) Statement {
	s := b.fenced()
	b.set(&s, "progress", string(progress))
	return b.whereLease(s, lease)
}

// SaveCheckpoint is a Fence that stores a whole checkpoint and closes any intent.
func (b Builder) SaveCheckpoint(c sinks.Checkpoint) Statement {
	s := b.fenced()
	s.SQL += ", intent = NULL"
	b.set(&s, "destination_schema", c.Destination.Schema)
	b.set(&s, "destination_table", c.Destination.Table)
	b.set(&s, "state", string(c.State))
	b.set(&s, "progress", string(c.Progress))
	return b.whereLease(s, c.Lease)
}

const checkpointColumns = "pipeline, table_id, format_version, epoch, destination_schema, destination_table, state, progress"

// Checkpoint selects a table's row.
func (b Builder) Checkpoint(id sinks.TableID) Statement {
	return b.whereTable(Statement{SQL: "SELECT " + checkpointColumns + " FROM " + b.Meta(TablesTable)}, id)
}

// Checkpoints selects a pipeline's rows.
func (b Builder) Checkpoints(pipeline string) Statement {
	return Statement{
		SQL:  fmt.Sprintf("SELECT %s FROM %s WHERE pipeline = %s ORDER BY table_id", checkpointColumns, b.Meta(TablesTable), b.Param(1)),
		Args: []string{pipeline},
	}
}

// Writers selects the pipeline, table id and destination of the rows whose
// destination is this one but for case.
func (b Builder) Writers(destination sinks.Name) Statement {
	return Statement{
		SQL: fmt.Sprintf("SELECT pipeline, table_id, destination_schema, destination_table FROM %s "+
			"WHERE LOWER(destination_schema) = LOWER(%s) AND LOWER(destination_table) = LOWER(%s)",
			b.Meta(TablesTable), b.Param(1), b.Param(2)),
		Args: []string{destination.Schema, destination.Table},
	}
}

const noteColumns = "key_digest, topic, kafka_partition, kafka_offset, reason"

// Notes selects a table's notes.
func (b Builder) Notes(id sinks.TableID) Statement {
	s := b.whereTable(Statement{SQL: "SELECT " + noteColumns + " FROM " + b.Meta(NotesTable)}, id)
	s.SQL += " ORDER BY topic, kafka_partition, kafka_offset"
	return s
}

// ChangeNotes removes the notes with the cleared keys, then adds others.
func (b Builder) ChangeNotes(id sinks.TableID, cleared []string, added []sinks.Note) []Statement {
	var all []Statement
	for keys := range slices.Chunk(cleared, notesPerStatement) {
		s := b.whereTable(Statement{SQL: "DELETE FROM " + b.Meta(NotesTable)}, id)
		marks := make([]string, len(keys))
		for i, key := range keys {
			marks[i] = b.bind(&s, key)
		}
		s.SQL += " AND key_digest IN (" + strings.Join(marks, ", ") + ")"
		all = append(all, s)
	}
	for notes := range slices.Chunk(added, notesPerStatement) {
		s := Statement{SQL: "INSERT INTO " + b.Meta(NotesTable) + " (pipeline, table_id, " + noteColumns + ") VALUES "}
		rows := make([]string, len(notes))
		for i, n := range notes {
			rows[i] = "(" + strings.Join([]string{
				b.bind(&s, id.Pipeline), b.bind(&s, id.Table), b.bind(&s, n.Key), b.bind(&s, n.Topic),
				b.bindInt(&s, int64(n.Partition)), b.bindInt(&s, n.Offset), b.bind(&s, CleanText(n.Reason)),
			}, ", ") + ")"
		}
		s.SQL += strings.Join(rows, ", ")
		all = append(all, s)
	}
	return all
}

func (b Builder) fenced() Statement {
	return Statement{SQL: "UPDATE " + b.Meta(TablesTable) + " SET epoch = epoch + 0"}
}

func (b Builder) set(s *Statement, column, value string) {
	mark := b.bind(s, value)
	s.SQL += ", " + column + " = NULLIF(" + mark + ", '')"
}

func (b Builder) bindInt(s *Statement, n int64) string {
	return Cast(b.bind(s, strconv.FormatInt(n, 10)), b.Native(longType))
}

func (b Builder) whereTable(s Statement, id sinks.TableID) Statement {
	pipeline, table := b.bind(&s, id.Pipeline), b.bind(&s, id.Table)
	s.SQL += " WHERE pipeline = " + pipeline + " AND table_id = " + table
	return s
}

func (b Builder) whereLease(s Statement, lease sinks.Lease) Statement {
	s = b.whereTable(s, lease.TableID)
	epoch := b.bindInt(&s, lease.Epoch)
	s.SQL += " AND epoch = " + epoch
	return s
}
