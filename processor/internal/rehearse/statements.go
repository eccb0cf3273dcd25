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
		has := func(name string) bool {
			return strings.Contains(lower, strings.ToLower(name)) && anyMatches([]string{text}, `(^|[^\pL\d_$])`+regexp.QuoteMeta(name)+`($|[^\pL\d_$])`)
		}
		if slices.ContainsFunc(names, has) || truncatesOthers.MatchString(text) {
			found = append(found, text)
		}
	}
	return found
}

var rewriting = regexp.MustCompile(`(?i)\b(ALTER\s+TABLE|TRUNCATE|VACUUM|CLUSTER)\b`)

func rewrites(statements []string) bool {
	return slices.ContainsFunc(statements, rewriting.MatchString)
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

const typeName = `[\w\s."\[\]]+(?:\([\d,\s]+\)[\w\s\[\]]*)?`

// computes reports whether a column, under any of its names, is converted by more than a cast to its new type.
func computes(statements []string, names ...string) bool {
	for _, name := range names {
		clause := regexp.MustCompile(`(?is)\s` + word(name) + `\s+(?:SET\s+DATA\s+)?TYPE\s(` + typeName + `)\sUSING\b\s*`)
		plain := regexp.MustCompile(`(?is)^\(?\s*(?:` + word(name) + `((?:\s*::` + typeName + `)*)|CAST\s*\(\s*` + word(name) + `\s+AS\s(` + typeName + `)\))\s*\)?\s*(?:[,;]|$)`)
		for _, text := range statements {
			for _, at := range clause.FindAllStringSubmatchIndex(text, -1) {
				casts := plain.FindStringSubmatch(text[at[1]:])
				detour := func(cast string) bool { return !keepsValue(cast, text[at[2]:at[3]]) }
				if casts == nil || slices.ContainsFunc(strings.Split(casts[1]+casts[2], "::"), detour) {
					return true
				}
			}
		}
	}
	return false
}

var typeAliases = strings.NewReplacer(
	" ", "", "\n", "", "\t", "", `"`, "", "integer", "int", "int4", "int", "int8", "bigint", "int2", "smallint", "decimal", "numeric",
	"character varying", "varchar", "timestamp with time zone", "timestamptz", "boolean", "bool", "double precision", "float8",
)

// keepsValue reports whether a cast on the way to a type does no more than that type does.
func keepsValue(cast, target string) bool {
	cast, target = typeAliases.Replace(strings.ToLower(cast)), typeAliases.Replace(strings.ToLower(target))
	return cast == "" || cast == target || cast == "text" || cast == "varchar" || cast == "numeric" || strings.HasPrefix(target, cast+"(")
}
