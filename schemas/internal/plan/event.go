package plan

import (
	"github.com/driftgate/driftgate/schemas/internal/debezium"
	"github.com/driftgate/driftgate/schemas/internal/scalar"
)

// Event is one decoded record. The comments on schemas.Event describe the fields.
type Event struct {
	Op     debezium.Op
	Source debezium.Source
	// Values has one entry for each column, and Children one for each normalized array.
	// The caller of Decode gives both their length.
	Values   []scalar.Value
	Children []Elements
	Removed  []string
	Document []byte
}

// Elements is the content of one normalized array.
type Elements struct {
	State  scalar.State
	Values []scalar.Value
}
