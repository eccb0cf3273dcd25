package schemas

import (
	"github.com/driftgate/driftgate/schemas/internal/avro"
	"github.com/driftgate/driftgate/schemas/internal/connect"
	"github.com/driftgate/driftgate/schemas/internal/plan"
)

// Schema is a parsed Avro or Connect schema. It never changes, so any number of
// goroutines may share it, and its pointer serves as its identity.
type Schema struct {
	parsed plan.Schema
}

// RawKey is the schema of a key that is plain text with no framing: one Text column, key.
var RawKey = &Schema{plan.Schema{Root: &avro.Node{Type: avro.String}, Encoding: plan.RawText}}

// ParseAvro parses an Avro schema. The schemas that it refers to by name come
// with it, each after those that it refers to itself.
func ParseAvro(text string, references ...string) (*Schema, error) {
	root, err := avro.Parse(text, references...)
	if err != nil {
		return nil, err
	}
	return &Schema{plan.Schema{Root: root, Encoding: plan.AvroBinary}}, nil
}

// ParseConnect parses the schema member of what Kafka Connect's JSON converter writes.
func ParseConnect(schemaJSON []byte) (*Schema, error) {
	root, err := connect.Parse(schemaJSON)
	if err != nil {
		return nil, err
	}
	return &Schema{plan.Schema{Root: root, Encoding: plan.ConnectJSON}}, nil
}

// Measure returns the length of the Avro datum that data begins with. It is how
// the records of a container file's block are told apart.
func (s *Schema) Measure(data []byte) (int, error) {
	var r avro.Reader
	r.Reset(data)
	r.Skip(s.parsed.Root)
	return r.Offset, r.Err
}
