package plan

import (
	"fmt"

	"github.com/driftgate/driftgate/schemas/internal/avro"
	"github.com/driftgate/driftgate/schemas/internal/debezium"
)

// isDeletedFlag reports whether a field is __deleted under the name that a transform gave it.
func (b *builder) isDeletedFlag(f *avro.Field) bool {
	return b.options.DeletedField != "" && f.Name == b.options.DeletedField
}

// deletedFlagStep refuses a flag of another type, since skipping it would write each delete as a row.
func (b *builder) deletedFlagStep(f *avro.Field) step {
	if kind := f.Node.Required().Type; kind != avro.String && kind != avro.Boolean {
		b.fail(fmt.Errorf("debezium.deleted_field names the field %q, which is neither text nor a boolean", f.Name))
	}
	return b.metaStep(f, debezium.MetadataField{Slot: debezium.SlotDeleted, IsText: true})
}
