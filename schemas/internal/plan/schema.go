package plan

import "github.com/driftgate/driftgate/schemas/internal/avro"

// Encoding is how the records of a schema are written.
type Encoding uint8

// The encodings. The other two are rewritten as Avro before they are read.
const (
	AvroBinary Encoding = iota
	ConnectJSON
	// RawText is a key that is plain text with no framing.
	RawText
)

// Schema is the type of a key or a value, and its encoding.
type Schema struct {
	Root     *avro.Node
	Encoding Encoding
}
