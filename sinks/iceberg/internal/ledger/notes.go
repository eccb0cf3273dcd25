package ledger

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/coltype"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/edit"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

func notesSchema() *iceberg.Schema {
	types := iceberg.PrimitiveTypes
	return iceberg.NewSchema(0,
		iceberg.NestedField{ID: 1, Name: "key_digest", Type: types.String},
		iceberg.NestedField{ID: 2, Name: "topic", Type: types.String},
		iceberg.NestedField{ID: 3, Name: "kafka_partition", Type: types.Int32},
		iceberg.NestedField{ID: 4, Name: "kafka_offset", Type: types.Int64},
		iceberg.NestedField{ID: 5, Name: "reason", Type: types.String})
}

// WriteNotes is sinks.Tx's Note, in a draft of a book.
func WriteNotes(ctx context.Context, book edit.Editor, cleared []string, added []sinks.Note) error {
	text := func(s string) schemas.Value { return schemas.BytesValue([]byte(sqlgen.CleanText(s))) }
	rows := &sinks.Rows{Columns: coltype.Columns(notesSchema()), Keys: 1}
	for _, key := range cleared {
		rows.Ops = append(rows.Ops, sinks.Delete)
		rows.Values = append(rows.Values, text(key), schemas.Value{}, schemas.Value{}, schemas.Value{}, schemas.Value{})
	}
	for _, n := range added {
		rows.Ops = append(rows.Ops, sinks.Append)
		rows.Values = append(rows.Values, text(n.Key), text(n.Topic), schemas.IntValue(int64(n.Partition)), schemas.IntValue(n.Offset), text(n.Reason))
	}
	_, err := book.Write(ctx, rows)
	return err
}

// ReadNotes returns a book's notes, ordered by topic, partition and offset.
func ReadNotes(ctx context.Context, book edit.Editor) (notes []sinks.Note, err error) {
	err = book.Scan(ctx, sinks.Scan{Columns: coltype.Columns(notesSchema())}, func(row []schemas.Value) error {
		notes = append(notes, sinks.Note{
			Key: string(row[0].Bytes()), Topic: string(row[1].Bytes()), Partition: int32(row[2].Int()), Offset: row[3].Int(), Reason: string(row[4].Bytes()),
		})
		return nil
	})
	slices.SortFunc(notes, func(a, b sinks.Note) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
	return notes, err
}
