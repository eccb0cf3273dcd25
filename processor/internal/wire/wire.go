// Package wire knows what a connector makes of a source's column: its name, its type and its values.
// It shares nothing with the decoder, so a fault there shows as a difference. It does no I/O.
package wire

import (
	"regexp"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schemas"
)

// Origin is the part of a source's column that a shape's column holds.
type Origin struct {
	Column string
	// Field is set for a part of a flattened geometry, or of one that is an array's element.
	Field string
}

var geometryFields = []string{"x", "y", "wkb", "srid"}

// OriginOf takes what the table's state says of its nested fields.
func OriginOf(c schemas.Column, expanded map[string]bool) Origin {
	if c.Child != "" {
		field := strings.TrimPrefix(c.Name, c.Child+".")
		return Origin{c.Child, strings.TrimPrefix(field, "value")}
	}
	if at := strings.LastIndexByte(c.Name, '_'); at > 0 && expanded[c.Name[:at]] && slices.Contains(geometryFields, c.Name[at+1:]) {
		return Origin{c.Name[:at], c.Name[at+1:]}
	}
	return Origin{Column: c.Name}
}

var notInAvro = regexp.MustCompile(`[^A-Za-z0-9_]`)

// Find returns the place, among a source's names, of the one that a name on the wire stands for, or -1.
func Find(names []string, sent string) int {
	if at := slices.Index(names, sent); at >= 0 {
		return at
	}
	return slices.IndexFunc(names, func(name string) bool { return avroName(name) == sent })
}

// avroName is a name under field.name.adjustment.mode=avro.
func avroName(name string) string {
	if name = notInAvro.ReplaceAllString(name, "_"); name != "" && name[0] >= '0' && name[0] <= '9' {
		return "_" + name
	}
	return name
}
