// Package sqlgen builds the SQL that the warehouse sinks share. Its functions
// are pure: when and in which transaction a statement runs is the sink's choice,
// so a sink may as well collect them into one script at commit.
package sqlgen

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// Dialect is what differs between warehouses in the shared SQL.
type Dialect interface {
	// Identifier, SameName and Store are those of sinks.Dialect.
	Identifier(name string) string
	SameName(a, b string) bool
	Store(t schemas.Type) schemas.Type

	// Quote quotes one identifier.
	Quote(name string) string
	// Schema quotes a schema's name, with its catalog if the warehouse needs one.
	Schema(name string) string
	// Param marks the nth argument of a statement, counted from 1.
	Param(n int) string
	// Text quotes a string, for DDL, which takes no arguments.
	Text(s string) string
	// Unhex turns an expression of hexadecimal text into one of bytes.
	Unhex(expr string) string
	// Exact wraps an expression of text so that two such compare byte for byte, whatever their collation.
	Exact(expr string) string
	// Extract gives what the one group of a regular expression matches in an expression of text, or NULL.
	Extract(expr, pattern string) string
	// TypeName names a type that Store returned.
	TypeName(stored schemas.Type) string
	// Convert turns an expression of one stored type into another, whose name is given.
	Convert(expr string, from, to schemas.Type, toName string) string
}

// Builder writes statements in one dialect.
type Builder struct {
	Dialect
	// Books is the schema of the bookkeeping, where that is not MetaSchema.
	Books string
}

// Statement is SQL with its arguments. They are all text, and the SQL casts them.
type Statement struct {
	SQL  string
	Args []string
}

// Table quotes a table's full name.
func (b Builder) Table(name sinks.Name) string {
	return b.Schema(name.Schema) + "." + b.Quote(name.Table)
}

// List quotes names and joins them with commas.
func (b Builder) List(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = b.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// Native names the type of a column created for the source type t.
func (b Builder) Native(t schemas.Type) string { return b.TypeName(b.Store(t)) }

// own quotes the name of a bookkeeping column.
func (b Builder) own(name string) string { return b.Quote(b.Identifier(name)) }

// bind adds an argument to s and returns its mark.
func (b Builder) bind(s *Statement, arg string) string {
	s.Args = append(s.Args, arg)
	return b.Param(len(s.Args))
}

// Cast is the standard explicit cast.
func Cast(expr, typeName string) string { return "CAST(" + expr + " AS " + typeName + ")" }

// Enclose puts s between two marks, and doubles each mark within it.
func Enclose(mark, s string) string {
	return mark + strings.ReplaceAll(s, mark, mark+mark) + mark
}

// FitName returns name if it is valid text of at most limit bytes. Otherwise it
// returns as much as fits before a digest of the whole, so that names stay distinct.
func FitName(name string, limit int) string {
	clean := CleanText(name)
	if clean == name && name != "" && len(name) <= limit {
		return name
	}
	return WithDigest(clean, name, limit)
}

// WithDigest returns as much of stem as fits in limit bytes before a digest of
// name. Tables and columns are stored under the result, so it must never change.
func WithDigest(stem, name string, limit int) string {
	sum := sha256.Sum256([]byte(name))
	suffix := "_" + hex.EncodeToString(sum[:5])
	return strings.ToValidUTF8(stem[:min(len(stem), limit-len(suffix))], "") + suffix
}

// CleanText replaces what some warehouse refuses in text: NUL and invalid UTF-8.
func CleanText(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "_"), "\x00", "_")
}

var (
	textType = schemas.Type{Kind: schemas.Text}
	longType = schemas.Type{Kind: schemas.Int, Size: 64}
)
