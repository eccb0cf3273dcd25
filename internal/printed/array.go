package printed

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/driftgate/driftgate/internal/jsonform"
	"github.com/driftgate/driftgate/schemas"
)

// An array's value is JSON, whatever a warehouse stores it as.

// IsArray is false for the text that a source's column may hold in a warehouse's own spelling.
func IsArray(v schemas.Value) bool {
	return bytes.HasPrefix(bytes.TrimSpace(v.Bytes()), []byte("[")) && gjson.ValidBytes(v.Bytes())
}

// Elements returns the values of a JSON array of type t. It fails for one that does not fit.
func Elements(t schemas.Type, array schemas.Value) ([]schemas.Value, error) {
	return elements(t.Element(), array.Bytes(), func(of schemas.Type, item gjson.Result) (schemas.Value, error) {
		switch {
		case of.Kind == schemas.JSON:
			return schemas.BytesValue([]byte(item.Raw)), nil
		case of.Kind == schemas.Bytes:
			raw, err := base64.StdEncoding.DecodeString(item.Str)
			if err != nil || item.Type != gjson.String {
				return schemas.Value{}, errors.New("it is not binary")
			}
			return schemas.BytesValue(raw), nil
		case item.Type == gjson.String:
			return schemas.Parse(of, item.Str)
		}
		return schemas.Parse(of, item.Raw)
	})
}

func elements(of schemas.Type, array []byte, parse func(schemas.Type, gjson.Result) (schemas.Value, error)) ([]schemas.Value, error) {
	items := gjson.ParseBytes(array).Array()
	values := make([]schemas.Value, len(items))
	for i, item := range items {
		var err error
		if item.Type == gjson.JSON && of.Kind != schemas.JSON {
			err = errors.New("it is not a scalar")
		} else if item.Type != gjson.Null {
			values[i], err = parse(of, item)
		}
		if err != nil {
			return nil, fmt.Errorf("an element: %w", err)
		}
	}
	return values, nil
}

// parseArray takes a JSON array with each element's printed text.
func parseArray(t schemas.Type, text []byte, arena *schemas.Arena) (schemas.Value, error) {
	values, err := elements(t.Element(), text, func(of schemas.Type, item gjson.Result) (schemas.Value, error) {
		return Parse(of, []byte(item.Str), arena)
	})
	array := []byte("[")
	for i, v := range values {
		if i > 0 {
			array = append(array, ',')
		}
		array = jsonform.Append(array, t.Element(), v)
	}
	return schemas.BytesValue(append(array, ']')), err
}

var inPostgresArray = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// arrayForPostgres takes a value whose Elements fit.
func arrayForPostgres(t schemas.Type, array schemas.Value) string {
	if !IsArray(array) {
		return string(array.Bytes())
	}
	values, _ := Elements(t, array)
	texts := make([]string, len(values))
	for i, v := range values {
		if texts[i] = "NULL"; v.State() == schemas.Present {
			texts[i] = `"` + inPostgresArray.Replace(ForPostgres(t.Element(), v)) + `"`
		}
	}
	return "{" + strings.Join(texts, ",") + "}"
}

// CheckArray returns a test of an array's elements against its type, and against a warehouse's own test, which may be nil.
func CheckArray(t schemas.Type, check func(schemas.Value) error) func(schemas.Value) error {
	return func(array schemas.Value) error {
		if array.State() != schemas.Present || !IsArray(array) {
			return nil // The warehouse judges it.
		}
		values, err := Elements(t, array)
		for i := 0; err == nil && check != nil && i < len(values); i++ {
			if values[i].State() == schemas.Present {
				err = check(values[i])
			}
		}
		return err
	}
}
