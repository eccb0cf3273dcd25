//go:build cgo

package duckdb

import (
	"regexp"
	"slices"
	"strings"
)

const identifierPattern = `(?:"(?:[^"]|"")*"|[\pL_][\pL\pN_$]*)`

var (
	// tokens matches a string, or an identifier with the bracket that makes it a function's.
	tokens        = regexp.MustCompile(`'[^']*'|` + identifierPattern + `\(?`)
	qualifiedName = regexp.MustCompile(`^` + identifierPattern + `(?:\.` + identifierPattern + `)*`)
)

func isName(token, name string) bool {
	return build.SameName(token, name) || build.SameName(token, build.Quote(name))
}

// mentions reports whether SQL has an identifier.
func mentions(sql, name string) bool {
	return slices.ContainsFunc(tokens.FindAllString(sql, -1), func(token string) bool { return isName(token, name) })
}

// renameIn replaces an identifier in SQL.
func renameIn(sql, from, to string) string {
	return tokens.ReplaceAllStringFunc(sql, func(token string) string {
		if isName(token, from) {
			return build.Quote(to)
		}
		return token
	})
}

// cutUnquoted cuts SQL, as DuckDB prints it, around the first separator outside double quotes.
func cutUnquoted(sql, separator string) (head, rest string) {
	quoted := false
	for i := range len(sql) {
		if sql[i] == '"' {
			quoted = !quoted
		}
		if !quoted && strings.HasPrefix(sql[i:], separator) {
			return sql[:i], sql[i+len(separator):]
		}
	}
	return sql, ""
}
