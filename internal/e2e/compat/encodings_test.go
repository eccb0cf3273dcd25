//go:build compat

package compat

import (
	"go/types"
	"reflect"
	"strings"
)

// addEncodings adds the JSON names of the exported types' fields, which apidiff does not compare, and the
// values of the exported constants. They give every type, field and reason of a control message,
// also those that only a rare fault brings about.
func (s surface) addEncodings(packages api) {
	for path, p := range packages {
		for _, name := range p.Scope().Names() {
			object, qualified := p.Scope().Lookup(name), strings.TrimPrefix(path, module+"/")+"."+name
			if !object.Exported() {
				continue
			}
			switch object := object.(type) {
			case *types.Const:
				s.add("encoding: %s is %s", qualified, object.Val().ExactString())
			case *types.TypeName:
				s.addFields(qualified, object.Type())
			}
		}
	}
}

func (s surface) addFields(owner string, t types.Type) {
	fields, ok := t.Underlying().(*types.Struct)
	if !ok {
		return
	}
	for i := range fields.NumFields() {
		name, _, _ := strings.Cut(reflect.StructTag(fields.Tag(i)).Get("json"), ",")
		if name == "" && fields.Field(i).Embedded() {
			s.addFields(owner, fields.Field(i).Type())
		} else if name != "" && name != "-" {
			s.add("encoding: %s has the JSON field %s", owner, name)
		}
	}
}
