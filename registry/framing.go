package registry

import (
	"encoding/binary"
	"errors"
	"fmt"
)

type idKind uint8

const (
	noID idKind = iota
	// contentID is Confluent's schema id, and Apicurio's content id.
	contentID
	// globalID is Apicurio's id of one version of one artifact.
	globalID
	guid
	// glueID is the UUID of a schema's version in AWS Glue.
	glueID
)

// schemaID is what a record's framing names.
type schemaID struct {
	kind   idKind
	number int64
	guid   [16]byte
	// subject goes with a contentID. Confluent counts those for each context, and finds that by the subject.
	subject string
}

func (id schemaID) guidText() string {
	g := id.guid
	return fmt.Sprintf("%x-%x-%x-%x-%x", g[:4], g[4:6], g[6:8], g[8:10], g[10:])
}

// String names the id in errors.
func (id schemaID) String() string {
	switch id.kind {
	case guid, glueID:
		return "schema GUID " + id.guidText()
	case globalID:
		return fmt.Sprintf("schema with global id %d", id.number)
	}
	return fmt.Sprintf("schema id %d", id.number)
}

// side is a record's key or its value.
type side struct {
	// These name the headers that may hold its id.
	confluent, global, content string
	// These are made once, since a topic with plain keys meets one in every record.
	unframed, schemaless error
}

var (
	keySide = side{
		confluent: "__key_schema_id", global: "apicurio.key.globalId", content: "apicurio.key.contentId",
		unframed:   fmt.Errorf("%w: set the connector's key.converter to an Avro converter or to JsonConverter", ErrUnframed),
		schemaless: fmt.Errorf("%w: the key is JSON, so set the connector's key.converter.schemas.enable=true", ErrUnframed),
	}
	valueSide = side{
		confluent: "__value_schema_id", global: "apicurio.value.globalId", content: "apicurio.value.contentId",
		unframed:   fmt.Errorf("%w: set the connector's value.converter to an Avro converter or to JsonConverter", ErrUnframed),
		schemaless: errors.New("the value is JSON with no schema: set the connector's value.converter.schemas.enable=true"),
	}
)

// HasIDHeader reports whether a header of that name holds a schema id. For a
// record with no such header, Resolve needs no way to look headers up.
func HasIDHeader(name string) bool {
	return keySide.hasHeader(name) || valueSide.hasHeader(name)
}

func (s *side) hasHeader(name string) bool {
	return name == s.confluent || name == s.global || name == s.content
}

// idFromPrefix reads a zero and an id, or a one and a GUID. Its kind is noID if neither is there.
func idFromPrefix(data []byte, idBytes int) (id schemaID, body []byte) {
	switch {
	case len(data) > 4 && data[0] == 0 && idBytes == 4:
		return schemaID{kind: contentID, number: int64(int32(binary.BigEndian.Uint32(data[1:])))}, data[5:]
	case len(data) > 8 && data[0] == 0:
		return schemaID{kind: globalID, number: int64(binary.BigEndian.Uint64(data[1:]))}, data[9:]
	case len(data) > 16 && data[0] == 1:
		return schemaID{kind: guid, guid: [16]byte(data[1:])}, data[17:]
	}
	return schemaID{}, nil
}

func (s *side) idFromHeaders(header func(name string) []byte) (schemaID, error) {
	if value := header(s.confluent); value != nil {
		if id, rest := idFromPrefix(value, 4); id.kind != noID && len(rest) == 0 {
			return id, nil
		}
		return schemaID{}, fmt.Errorf("the header %s holds no schema id", s.confluent)
	}
	name, kind := s.global, globalID
	value := header(name)
	if value == nil {
		name, kind = s.content, contentID
		value = header(name)
	}
	switch {
	case value == nil:
		return schemaID{}, nil
	case len(value) != 8:
		return schemaID{}, fmt.Errorf("the header %s has %d bytes, not the 8 of an id", name, len(value))
	}
	return schemaID{kind: kind, number: int64(binary.BigEndian.Uint64(value))}, nil
}
