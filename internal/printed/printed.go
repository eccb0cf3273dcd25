// Package printed reads values as PostgreSQL and DuckDB print them, and writes them as PostgreSQL reads them.
package printed

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/driftgate/driftgate/schemas"
)

var eraMarks = strings.NewReplacer(" (BC)", "", " BC", "")

// Parse is schemas.ParseInto, with the few spellings that that does not read.
func Parse(t schemas.Type, text []byte, arena *schemas.Arena) (schemas.Value, error) {
	switch t.Kind {
	case schemas.JSON:
		if t.Of != "" {
			return parseArray(t, text, arena)
		}
	case schemas.Bool:
		if len(text) == 1 && text[0] == 't' {
			return schemas.IntValue(1), nil
		} else if len(text) == 1 && text[0] == 'f' {
			return schemas.IntValue(0), nil
		}
	case schemas.Float:
		if string(text) == "-nan" {
			text = text[1:]
		}
	case schemas.Date, schemas.Timestamp, schemas.TimestampTZ:
		if bytes.IndexByte(text, 'B') >= 0 {
			text = []byte(withSignedYear(string(text)))
		}
	}
	return schemas.ParseInto(t, text, arena)
}

// withSignedYear respells a year BC as ISO 8601 does, where 1 BC is the year 0.
func withSignedYear(text string) string {
	digits, rest, _ := strings.Cut(eraMarks.Replace(text), "-")
	year, err := strconv.Atoi(digits)
	if err != nil {
		return text
	}
	return fmt.Sprintf("%+05d-%s", 1-year, rest)
}

// ForPostgres is schemas.Format for PostgreSQL, whose years have no sign and no zero.
func ForPostgres(t schemas.Type, v schemas.Value) string {
	if t.Of != "" {
		return arrayForPostgres(t, v)
	}
	text := schemas.Format(t, v)
	if t.Kind != schemas.Date && t.Kind != schemas.Timestamp && t.Kind != schemas.TimestampTZ {
		return text
	}
	digits, rest, _ := strings.Cut(strings.TrimLeft(text, "+-"), "-")
	year, err := strconv.Atoi(digits)
	switch {
	case err != nil: // an infinity
		return text
	case year == 0 || text[0] == '-':
		return fmt.Sprintf("%04d-%s BC", year+1, rest)
	}
	return digits + "-" + rest
}
