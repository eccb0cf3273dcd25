//go:build compat

package compat

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// configSchema is the part of JSON Schema that `init --schema` uses.
type configSchema struct {
	Type       string
	Enum       []string
	AnyOf      []configSchema
	Items      *configSchema
	Required   []string
	Properties map[string]configSchema
	Patterns   map[string]configSchema `json:"patternProperties"`
	Additional valueSchema             `json:"additionalProperties"`
}

// valueSchema is that of a map's values. JSON Schema puts a boolean in its place for other objects.
type valueSchema struct{ schema *configSchema }

func (v *valueSchema) UnmarshalJSON(text []byte) error {
	if text[0] != '{' {
		return nil
	}
	return json.Unmarshal(text, &v.schema)
}

// walk visits each form that each key can take.
func (c configSchema) walk(path string, visit func(path string, form configSchema)) {
	visit(cmp.Or(strings.TrimPrefix(path, "."), "the top level"), c)
	for _, form := range c.AnyOf {
		form.walk(path, visit)
	}
	for _, keys := range []map[string]configSchema{c.Properties, c.Patterns} {
		for key, value := range keys {
			value.walk(path+"."+key, visit)
		}
	}
	if c.Items != nil {
		c.Items.walk(path+"[]", visit)
	}
	if c.Additional.schema != nil {
		c.Additional.schema.walk(path+".*", visit)
	}
}

func configSchemaOf(t *testing.T, p program) configSchema {
	printed := p.run(t, scratch, "init", "--schema")
	require.Zero(t, printed.code, "%s: %s", p.name, printed.stderr)
	return decode[configSchema](t, printed.stdout)
}

// addConfig adds each key of the configuration, with the types and words that it takes.
func (s surface) addConfig(t *testing.T, p, release program) {
	required := map[string][]string{}
	configSchemaOf(t, release).walk("", func(path string, form configSchema) {
		required[path] = append(required[path], form.Required...)
	})
	configSchemaOf(t, p).walk("", func(path string, form configSchema) {
		s.add("config: %s", path)
		if form.Type != "" {
			s.add("config: %s may be of type %s", path, form.Type)
		}
		for _, word := range form.Enum {
			s.add("config: %s may be %s", path, word)
		}
		newlyRequired := func(key string) bool { return !slices.Contains(required[path], key) }
		if form.Type == "object" && !slices.ContainsFunc(form.Required, newlyRequired) {
			s.add("config: %s needs no key that the release could do without", path)
		}
	})
}
