package connect

import (
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/driftgate/driftgate/schemas/internal/avro"
)

// Parse parses the schema member of what Kafka Connect's JSON converter writes.
func Parse(schemaJSON []byte) (*avro.Node, error) {
	original, err := avro.ParseSchemaJSON(string(schemaJSON))
	var root *avro.Node
	if err == nil {
		root, err = parseType(original.Map(), 0)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the Connect schema: %w", err)
	}
	return root, nil
}

var avroTypes = map[string]avro.Type{
	"boolean": avro.Boolean, "int8": avro.Int, "int16": avro.Int, "int32": avro.Int, "int64": avro.Long,
	"float": avro.Float, "float32": avro.Float, "double": avro.Double, "float64": avro.Double,
	"bytes": avro.Bytes, "string": avro.String, "array": avro.Array, "map": avro.Map, "struct": avro.Record,
}

// parseType lays a type out as the Avro converters would.
func parseType(original map[string]gjson.Result, depth int) (n *avro.Node, err error) {
	kind := original["type"].Str
	w, known := avroTypes[kind]
	switch {
	case depth > avro.MaxDepth:
		return nil, avro.ErrDeepSchema
	case !known:
		return nil, fmt.Errorf("%.40q is not one of Connect's types", kind)
	}
	n = &avro.Node{Type: w, Name: original["name"].Str, Size: avro.NarrowInts[kind], Parameters: avro.StringMap(original["parameters"])}
	switch w {
	case avro.Array:
		n.Item, err = parseType(original["items"].Map(), depth+1)
	case avro.Map:
		err = parseMap(n, original, depth+1)
	case avro.Record:
		n.Fields, err = parseFields(original["fields"], depth+1)
	}
	if original["optional"].Bool() {
		n = &avro.Node{Type: avro.Union, Branches: []*avro.Node{{Type: avro.Null}, n}}
	}
	return n, err
}

// mapEntry is the name of a pair in a map whose keys are not strings.
const mapEntry = "io.confluent.connect.avro.MapEntry"

func parseMap(n *avro.Node, original map[string]gjson.Result, depth int) error {
	keys, err := parseType(original["keys"].Map(), depth)
	if err != nil {
		return err
	}
	if n.Item, err = parseType(original["values"].Map(), depth); err != nil {
		return err
	}
	if keys.Required().Type != avro.String {
		pair := []*avro.Field{{Name: "key", Node: keys}, {Name: "value", Node: n.Item}}
		n.Type, n.Item = avro.Array, &avro.Node{Type: avro.Record, Name: mapEntry, Fields: pair}
	}
	return nil
}

func parseFields(list gjson.Result, depth int) ([]*avro.Field, error) {
	if !list.IsArray() {
		return nil, errors.New("a struct has no list of fields")
	}
	var fields []*avro.Field
	seen := map[string]bool{"": true}
	for _, item := range list.Array() {
		original := item.Map()
		name := original["field"].Str
		if seen[name] {
			return nil, fmt.Errorf("the field name %.80q is empty or repeated", name)
		}
		seen[name] = true
		n, err := parseType(original, depth)
		if err != nil {
			return nil, err
		}
		fields = append(fields, &avro.Field{Name: name, Node: n, Parameters: n.Required().Parameters, Default: original["default"]})
	}
	return fields, nil
}
