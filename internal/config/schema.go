package config

import (
	_ "embed"
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"github.com/driftgate/driftgate/processor/policy"
)

// Template is the commented configuration that `driftgate init` writes.
//
//go:embed template.yaml
var Template string

// jsonSchema is the part of JSON Schema that describes a Config.
type jsonSchema struct {
	Dialect     string                 `json:"$schema,omitempty"`
	Ref         string                 `json:"$ref,omitempty"`
	Title       string                 `json:"title,omitempty"`
	Description string                 `json:"description,omitempty"`
	Type        string                 `json:"type,omitempty"`
	Enum        []string               `json:"enum,omitempty"`
	Pattern     string                 `json:"pattern,omitempty"`
	AnyOf       []*jsonSchema          `json:"anyOf,omitempty"`
	Items       *jsonSchema            `json:"items,omitempty"`
	Required    []string               `json:"required,omitempty"`
	Properties  map[string]*jsonSchema `json:"properties,omitempty"`
	Patterns    map[string]*jsonSchema `json:"patternProperties,omitempty"`
	// Additional is false, or a *jsonSchema.
	Additional  any                    `json:"additionalProperties,omitempty"`
	Definitions map[string]*jsonSchema `json:"definitions,omitempty"`
}

// policyKeys describes the keys of the policy's types, which carry no tags for it.
var policyKeys = map[string]struct {
	doc   string
	words []string
}{
	"schema_drift_mode": {"What to do about each kind of change. Default: pause.", words(policy.Modes()...)},
	"on_bad_record":     {"What to do with a record that cannot be written. Default: pause.", words(policy.Pause, policy.Reject, policy.Fail)},
	"pause_scope":       {"How much a stop holds. Default: pipeline.", words(policy.ScopePipeline, policy.ScopeTable)},
	"write_mode":        {"How records become rows. Default: upsert.", words(policy.Upsert, policy.SoftDelete, policy.Append)},
	"objects":           {"How record fields are stored. Default: preserve.", words(policy.Preserve, policy.Flatten)},
	"arrays":            {"How array fields are stored. Default: preserve.", words(policy.Preserve, policy.Normalize, policy.Native)},
	"fields":            {"The layout of single fields, by path.", words(policy.Preserve, policy.Flatten, policy.Normalize, policy.Native)},
	"rules":             {doc: "Changes single cells of the mode."},
	"destination":       {doc: "A template of {schema}, {table}, {db} and {topic}. Default: {schema}.{table}."},
	"nested":            {doc: "How nested fields are stored."},
	"lock_policy":       {doc: "Record a table's policy when it is created, and refuse any other."},
	"synced_at":         {doc: "Give a table the column _dg_synced_at, or take it away. Default: new tables have it."},
	"mask_columns":      {doc: "By table, the columns that land as the HMAC-SHA-256 of their text, under mask_key."},
	"exclude_columns":   {doc: "By table, the columns that never reach the destination."},
	"exclude_tables":    {doc: "The tables that are not read."},
	"tables":            {doc: "Settings for single tables, by name or glob."},
	"renames":           {doc: "Old column names to new ones, applied with no stop."},
	"key":               {doc: "The columns that rows are found by, where the records have no key, or not the one that a delete carries."},
	"shards":            {doc: "A regular expression for the topics that together feed this table."},
}

func words[T ~string](values ...T) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = string(v)
	}
	return texts
}

// JSONSchema describes the configuration file, for editors.
func JSONSchema() []byte {
	root := schemaOf(reflect.TypeFor[Config](), nil)
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", "driftgate configuration"
	root.Patterns = map[string]*jsonSchema{"^x-": {Description: "Ignored; a place for YAML anchors."}}
	root.Definitions = map[string]*jsonSchema{"variable": {Type: "string", Pattern: `\$\{[^}]+\}`}}
	text, _ := json.MarshalIndent(root, "", "  ") // strings, maps and slices always encode
	return append(text, '\n')
}

func orVariable(choices ...*jsonSchema) *jsonSchema {
	return &jsonSchema{AnyOf: append(choices, &jsonSchema{Ref: "#/definitions/variable"})}
}

func schemaOf(t reflect.Type, enum []string) *jsonSchema {
	switch {
	case t == reflect.TypeFor[*TLS]():
		return orVariable(schemaOf(t.Elem(), nil), &jsonSchema{Type: "boolean"})
	case t == reflect.TypeFor[time.Duration]():
		return orVariable(&jsonSchema{Type: "string", Pattern: `^([0-9.]+(ns|us|ms|s|m|h))+$`})
	case t == reflect.TypeFor[policy.Rules]():
		rules := &jsonSchema{Type: "object", Properties: map[string]*jsonSchema{}, Additional: false}
		for _, kind := range policy.Kinds() {
			rules.Properties[string(kind)] = orVariable(&jsonSchema{Enum: words(policy.Actions(kind)...)})
		}
		return rules
	case t == reflect.TypeFor[[]string]():
		return &jsonSchema{AnyOf: []*jsonSchema{{Type: "array", Items: &jsonSchema{Type: "string"}}, {Type: "string"}}}
	case t.Kind() == reflect.Pointer:
		return schemaOf(t.Elem(), enum)
	case t.Kind() == reflect.Slice:
		return &jsonSchema{Type: "array", Items: schemaOf(t.Elem(), enum)}
	case t.Kind() == reflect.Map:
		return &jsonSchema{Type: "object", Additional: schemaOf(t.Elem(), enum)}
	case t.Kind() == reflect.Struct && !isText(t):
		return objectSchema(t)
	case t.Kind() == reflect.Bool:
		return orVariable(&jsonSchema{Type: "boolean"})
	case t.Kind() == reflect.Int:
		return orVariable(&jsonSchema{Type: "integer"})
	case len(enum) > 0:
		return orVariable(&jsonSchema{Enum: enum})
	}
	return &jsonSchema{Type: "string"}
}

func objectSchema(t reflect.Type) *jsonSchema {
	object := &jsonSchema{Type: "object", Properties: map[string]*jsonSchema{}, Additional: false}
	for _, f := range fieldsOf(t) {
		doc, enum := f.Tag.Get("doc"), strings.FieldsFunc(f.Tag.Get("enum"), func(r rune) bool { return r == ',' })
		if doc == "" {
			doc, enum = policyKeys[f.key].doc, policyKeys[f.key].words
		}
		object.Properties[f.key] = schemaOf(f.Type, enum)
		object.Properties[f.key].Description = doc
		if f.Tag.Get("required") != "" {
			object.Required = append(object.Required, f.key)
		}
	}
	return object
}
