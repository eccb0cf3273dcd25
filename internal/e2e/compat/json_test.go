//go:build compat

package compat

import (
	"regexp"
	"slices"

	"github.com/tidwall/gjson"
)

// codeFields hold one of a fixed set of words, which scripts compare with.
var codeFields = []string{"action", "check", "component", "event", "kind", "level", "outcome", "reason", "scope", "status", "type"}

// code tells such a word from the sentence that some outputs have under the same name.
var code = regexp.MustCompile(`^\w+$`)

// addJSON adds the path and type of each value in a document.
func (s surface) addJSON(path string, value gjson.Result) {
	switch {
	case value.IsArray():
		s.add("json: %s is an array", path)
		for _, element := range value.Array() {
			s.addJSON(path+"[]", element)
		}
	case value.IsObject():
		s.add("json: %s is an object", path)
		for name, field := range value.Map() {
			s.addJSON(path+"."+name, field)
			if slices.Contains(codeFields, name) && code.MatchString(field.Str) {
				s.add("json: %s.%s may be %s", path, name, field.Str)
			}
		}
	case value.IsBool():
		s.add("json: %s is a boolean", path)
	case value.Type == gjson.Number:
		s.add("json: %s is a number", path)
	case value.Type == gjson.String:
		s.add("json: %s is a string", path)
	}
}
