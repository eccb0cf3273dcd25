package sqlgen

import (
	"fmt"

	"github.com/driftgate/driftgate/sinks"
)

// This file has the bookkeeping of warehouses that enforce no unique key and commit DDL by themselves.

// CheckpointAndIntent is Checkpoint with the intent as a last column.
func (b Builder) CheckpointAndIntent(id sinks.TableID) Statement {
	return b.whereTable(Statement{SQL: "SELECT " + checkpointColumns + ", intent FROM " + b.Meta(TablesTable)}, id)
}

// RegisterOnce is a Register that adds no row if the table has one.
func (b Builder) RegisterOnce(id sinks.TableID) Statement {
	s := Statement{
		SQL: fmt.Sprintf("INSERT INTO %s (pipeline, table_id, format_version, epoch) SELECT %s, %s, %d, 1 "+
			"FROM (SELECT 1 AS one) AS single WHERE NOT EXISTS (SELECT 1 FROM %[1]s", b.Meta(TablesTable), b.Param(1), b.Param(2), Format),
		Args: []string{id.Pipeline, id.Table},
	}
	s = b.whereTable(s, id)
	s.SQL += ")"
	return s
}

// SaveIntent is a Fence that stores an intent, or closes it if that is empty, and a destination.
func (b Builder) SaveIntent(lease sinks.Lease, destination sinks.Name, intent string) Statement {
	s := b.fenced()
	b.set(&s, "intent", intent)
	b.set(&s, "destination_schema", destination.Schema)
	b.set(&s, "destination_table", destination.Table)
	return b.whereLease(s, lease)
}

// UnlessTaken makes a Fence change no row if another table has the checkpoint's destination.
func (b Builder) UnlessTaken(s Statement, c sinks.Checkpoint) Statement {
	schema, table := b.bind(&s, c.Destination.Schema), b.bind(&s, c.Destination.Table)
	pipeline, id := b.bind(&s, c.Pipeline), b.bind(&s, c.Table)
	s.SQL += fmt.Sprintf(" AND (SELECT COUNT(*) FROM %s AS o WHERE LOWER(o.destination_schema) = LOWER(%s) "+
		"AND LOWER(o.destination_table) = LOWER(%s) AND NOT (o.pipeline = %s AND o.table_id = %s)) = 0",
		b.Meta(TablesTable), schema, table, pipeline, id)
	return s
}

// Holds counts 1 if a lease is current, and a column of its row has this text. The empty one stands for NULL.
func (b Builder) Holds(lease sinks.Lease, column, text string) Statement {
	s := b.whereLease(Statement{SQL: "SELECT COUNT(*) FROM " + b.Meta(TablesTable)}, lease)
	wanted := b.bind(&s, text)
	s.SQL += " AND " + b.Exact("COALESCE("+column+", '')") + " = " + b.Exact(wanted)
	return s
}
