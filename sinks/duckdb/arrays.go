//go:build cgo

package duckdb

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/driftgate/driftgate/internal/printed"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// A list is staged as a JSON array of its elements' texts, which keeps every digit and every character.

// storeArray leaves as JSON the arrays whose elements DuckDB reads from no text that they have.
func (d dialect) storeArray(t schemas.Type) schemas.Type {
	if t.Of == schemas.TimeTZ || t.Of == schemas.Interval {
		return d.Store(schemas.Type{Kind: schemas.JSON})
	}
	return schemas.ArrayOf(d.Store(t.Element()))
}

// stagedArray takes a value that has passed Check.
func stagedArray(t schemas.Type, array schemas.Value) []byte {
	if !printed.IsArray(array) {
		return array.Bytes()
	}
	values, _ := printed.Elements(t, array)
	texts := make([]*string, len(values))
	for i, v := range values {
		switch {
		case v.State() != schemas.Present:
		case t.Of == schemas.Bytes:
			texts[i] = new(blobText(v.Bytes()))
		default:
			texts[i] = new(strings.TrimPrefix(schemas.Format(t.Element(), v), plusOf(t.Of)))
		}
	}
	staged, _ := json.Marshal(texts) // text always encodes
	return staged
}

// plusOf is the sign that a far year has, and that DuckDB does not read.
func plusOf(kind schemas.Kind) string {
	if kind == schemas.Date || kind == schemas.Timestamp || kind == schemas.TimestampTZ {
		return "+"
	}
	return ""
}

func blobText(raw []byte) string {
	var text strings.Builder
	for _, b := range raw {
		fmt.Fprintf(&text, `\x%02X`, b)
	}
	return text.String()
}

func fromStagedArray(expr, native string) string {
	texts := sqlgen.Cast(sqlgen.Cast(expr, "JSON"), "VARCHAR[]")
	return fmt.Sprintf("CASE WHEN json_valid(%s) THEN %s ELSE %s END", expr, sqlgen.Cast(texts, native), sqlgen.Cast(expr, native))
}
