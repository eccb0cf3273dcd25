package bigquery

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
	"github.com/driftgate/driftgate/sinks/internal/staged"
)

const (
	maxNameLength     = 300
	maxClusterColumns = 4
	microDigits       = 6
	// maxRowBytes is the limit of a row in a load job.
	maxRowBytes = 100_000_000
)

var (
	textType   = schemas.Type{Kind: schemas.Text}
	numeric    = schemas.Type{Kind: schemas.Decimal, Size: 38, Scale: 9}
	bigNumeric = schemas.Type{Kind: schemas.Decimal, Size: 76, Scale: 38}
)

// typeNames has the types that Store returns. None has parameters, so most widenings need no DDL.
var typeNames = map[schemas.Type]string{
	{Kind: schemas.Bool}:                     "BOOL",
	{Kind: schemas.Int, Size: 64}:            "INT64",
	{Kind: schemas.Float, Size: 64}:          "FLOAT64",
	numeric:                                  "NUMERIC",
	bigNumeric:                               "BIGNUMERIC",
	textType:                                 "STRING",
	{Kind: schemas.Bytes}:                    "BYTES",
	{Kind: schemas.JSON}:                     "JSON",
	{Kind: schemas.Date}:                     "DATE",
	{Kind: schemas.Time, Scale: microDigits}: "TIME",
	{Kind: schemas.Timestamp, Scale: microDigits}:   "DATETIME",
	{Kind: schemas.TimestampTZ, Scale: microDigits}: "TIMESTAMP",
}

var limits = staged.Limits{
	Name: "BigQuery", TextBytes: maxRowBytes, BinaryBytes: maxRowBytes / 2, JSONDepth: 500,
	KeepsNumber: func(number []byte) bool {
		_, signedErr := strconv.ParseInt(string(number), 10, 64)
		_, unsignedErr := strconv.ParseUint(string(number), 10, 64)
		return signedErr == nil || unsignedErr == nil
	},
}

// dialect is a staged.Dialect and a staged.ClusteringDialect.
type dialect struct{}

var (
	notInName = regexp.MustCompile(`[^A-Za-z0-9_]`)
	badStart  = regexp.MustCompile(`(?i)^(\d|$|_TABLE_|_FILE_|_PARTITION|_ROW_TIMESTAMP|__ROOT__|_COLIDENTIFIER|_CHANGE_(SEQUENCE_NUMBER|TYPE|TIMESTAMP))`)
)

// Identifier keeps to what datasets, tables and columns all allow. A name that it must change gets a digest.
func (dialect) Identifier(name string) string {
	plain := notInName.ReplaceAllString(name, "_")
	if badStart.MatchString(plain) {
		plain = "x" + plain
	}
	if plain == name && len(name) <= maxNameLength {
		return name
	}
	return sqlgen.WithDigest(plain, name, maxNameLength)
}

func (dialect) SameName(a, b string) bool { return strings.EqualFold(a, b) }
func (dialect) Param(n int) string        { return "@p" + strconv.Itoa(n) }
func (dialect) Unhex(expr string) string  { return "FROM_HEX(" + expr + ")" }
func (dialect) Exact(expr string) string  { return "SHA256(" + expr + ")" }

func (d dialect) Extract(expr, pattern string) string {
	return "REGEXP_EXTRACT(" + expr + ", " + d.Text(pattern) + ")"
}

// escaper also hides @, so that in the sink's SQL it marks only parameters.
var escaper = strings.NewReplacer(`\`, `\\`, "'", `\'`, "`", `\x60`, "\n", `\n`, "\r", `\r`, "\x00", `\x00`, "@", `\x40`)

func (dialect) Quote(name string) string { return "`" + escaper.Replace(name) + "`" }
func (dialect) Text(s string) string     { return "'" + escaper.Replace(s) + "'" }

func (dialect) Actions(verb string, items []string) string {
	return verb + " " + strings.Join(items, ", "+verb+" ")
}

func (d dialect) RenameTarget(to sinks.Name) string { return d.Quote(to.Table) }

func (dialect) Check(c sinks.Column) func(schemas.Value) error {
	if c.Type.Kind == schemas.Other {
		refusal := fmt.Errorf("driftgate cannot write a BigQuery column of type %s", c.Native)
		return func(schemas.Value) error { return refusal }
	}
	return limits.Check(c.Type)
}

func (dialect) Store(t schemas.Type) schemas.Type {
	stored := schemas.Type{Kind: t.Kind}
	switch t.Kind {
	case schemas.Int, schemas.Float:
		stored.Size = 64
	case schemas.Decimal:
		for _, candidate := range []schemas.Type{numeric, bigNumeric} {
			if candidate.Holds(t) && !t.NaN {
				return candidate
			}
		}
	case schemas.JSON:
		stored.Verbatim = t.Verbatim // JSON keeps neither spacing nor key order
	case schemas.Time, schemas.Timestamp, schemas.TimestampTZ:
		stored.Scale = max(t.Scale, microDigits)
	}
	if _, ok := typeNames[stored]; !ok {
		return textType
	}
	return stored
}

func (dialect) TypeName(t schemas.Type) string { return typeNames[t] }

// Widens allows INT64 to NUMERIC to BIGNUMERIC, and dropping a length or a precision.
func (dialect) Widens(from, to schemas.Type) bool {
	return to.Kind == schemas.Decimal || from.Kind == to.Kind
}

func (dialect) ClusterBy(key []sinks.Column) []string {
	var names []string
	for _, c := range key {
		unfit := []schemas.Kind{schemas.Float, schemas.Bytes, schemas.JSON, schemas.Time}
		if len(names) < maxClusterColumns && !slices.Contains(unfit, c.Type.Kind) {
			names = append(names, c.Name)
		}
	}
	return names
}

func (d dialect) Parse(expr string, to sinks.Column) string {
	switch to.Type.Kind {
	case schemas.Text:
		return expr
	case schemas.Bytes:
		return d.Unhex("SUBSTR(" + expr + ", 3)")
	case schemas.JSON:
		// The exact mode refuses some plain doubles, such as 67.174118. Check admits no number that loses by this.
		return "PARSE_JSON(" + expr + ", wide_number_mode => 'round')"
	case schemas.Other: // Check admits no value
		return sqlgen.Cast("NULL", to.Native)
	}
	name, _, _ := strings.Cut(to.Native, "(") // a cast takes no parameters
	return sqlgen.Cast(expr, name)
}

func (dialect) Format(expr string, from schemas.Type) string {
	const clock = "%H:%M:%E6S"
	switch from.Kind {
	case schemas.Text:
		return expr
	case schemas.Bytes:
		return `('\\x' || TO_HEX(` + expr + "))"
	case schemas.JSON, schemas.Other: // TO_JSON_STRING makes text of NULL too
		return "IF(" + expr + " IS NULL, NULL, TO_JSON_STRING(" + expr + "))"
	case schemas.Float:
		return "REPLACE(REPLACE(" + sqlgen.Cast(expr, "STRING") + ", 'inf', 'Infinity'), 'nan', 'NaN')"
	case schemas.Time:
		return "FORMAT_TIME('" + clock + "', " + expr + ")"
	case schemas.Timestamp:
		return "FORMAT_DATETIME('%E4Y-%m-%dT" + clock + "', " + expr + ")"
	case schemas.TimestampTZ:
		return "FORMAT_TIMESTAMP('%E4Y-%m-%dT" + clock + "', " + expr + ", 'UTC')"
	}
	return sqlgen.Cast(expr, "STRING")
}
