package rehearse

import (
	"regexp"
	"slices"
	"strings"
)

// PostgreSQL's catalog shows that a table was rewritten, and not why. Where the statements are known, a few words in them tell.

func word(name string) string { return `"?` + regexp.QuoteMeta(name) + `"?` }

// naming picks the statements that have one of some names.
func naming(statements []string, names ...string) (found []string) {
	for _, text := range statements {
		lower := strings.ToLower(text)
		if slices.ContainsFunc(names, func(name string) bool { return strings.Contains(lower, strings.ToLower(name)) }) || truncatesOthers.MatchString(text) {
			found = append(found, text)
		}
	}
	return found
}

var truncatesOthers = regexp.MustCompile(`(?is)^TRUNCATE\b.*\bCASCADE\b`)

func anyMatches(statements []string, pattern string) bool {
	return slices.ContainsFunc(statements, regexp.MustCompile("(?is)"+pattern).MatchString)
}

func truncates(statements []string) bool {
	return anyMatches(statements, `(^|;|\bBEGIN|\bTHEN)\s*TRUNCATE\s`)
}

// defaults reports whether a column may have had a default for a while.
func defaults(statements []string, column string) bool {
	return anyMatches(statements, `\s`+word(column)+`\s(?:[^,(]|\([^)]*\))*\b(DEFAULT|GENERATED|\w*SERIAL\d?)\b`)
}

// alters reports whether a column may have got another default or type, or its name, after it was added.
func alters(statements []string, column string) bool {
	return anyMatches(statements, `\b(ALTER|TO)\s+(COLUMN\s+)?`+word(column)+`(\W|$)`)
}

// computes reports whether a column, under any of its names, is converted by more than a cast.
func computes(statements []string, names ...string) bool {
	const typeName = `[\w\s."\[\]]+(?:\([\d,\s]+\)[\w\s\[\]]*)?`
	for _, name := range names {
		clause := `(?is)\s` + word(name) + `\s+(?:SET\s+DATA\s+)?TYPE\s` + typeName + `\sUSING\b\s*`
		plain := regexp.MustCompile(`(?is)^\(?\s*(?:` + word(name) + `(?:\s*::` + typeName + `)*|CAST\s*\(\s*` + word(name) + `\s+AS\s` + typeName + `\))\s*\)?\s*(?:[,;]|$)`)
		for _, text := range statements {
			for _, at := range regexp.MustCompile(clause).FindAllStringIndex(text, -1) {
				if !plain.MatchString(text[at[1]:]) {
					return true
				}
			}
		}
	}
	return false
}
