package avro

import (
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

const maxSchemaBytes = 8 << 20

// MaxDepth is how deep types, and values, may be nested.
const MaxDepth = 100

// ErrDeepSchema refuses a schema that is nested deeper than MaxDepth.
var ErrDeepSchema = fmt.Errorf("its types are nested more than %d deep", MaxDepth)

// NarrowInts gives the bits of the Connect types that Avro has only as an int.
var NarrowInts = map[string]int{"int8": 8, "int16": 16}

// ParseSchemaJSON checks the size and the syntax of a schema's text, and parses it.
func ParseSchemaJSON(text string) (gjson.Result, error) {
	switch {
	case len(text) > maxSchemaBytes:
		return gjson.Result{}, fmt.Errorf("it is larger than %d MiB", maxSchemaBytes>>20)
	case !utf8.ValidString(text) || !json.Valid([]byte(text)):
		return gjson.Result{}, errors.New("it is not valid JSON")
	}
	// gjson is no faster here: about 160 µs for a schema against encoding/json's 100 µs, in
	// package connect's BenchmarkWalkJSON. But a schema is parsed once, and its defaults
	// go to the transcoder, which reads gjson's values.
	return gjson.Parse(text), nil
}

// StringMap returns the members of a JSON object as strings, or nil for anything else.
func StringMap(object gjson.Result) map[string]string {
	if !object.IsObject() {
		return nil
	}
	strs := map[string]string{}
	for key, value := range object.Map() {
		strs[key] = value.String()
	}
	return strs
}
