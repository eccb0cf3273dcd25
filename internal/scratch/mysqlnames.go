package scratch

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/sources/database"
)

// naming tells which databases a statement of MySQL names. One server has them all, so a statement could reach past the copy.
type naming struct {
	own    string
	others []string
	// tables has the columns of each of the database's, since TABLE.COLUMN is spelt as DATABASE.TABLE is.
	tables map[string][]database.Column
}

func newNaming(own string, databases []string, tables []database.Table) naming {
	n := naming{own, slices.DeleteFunc(databases, func(name string) bool { return name == own }), map[string][]database.Column{}}
	for _, t := range tables {
		n.tables[t.Name] = t.Columns
	}
	return n
}

var (
	// beforeDatabase matches what a database's name follows, other than a dot, and beforeWritten what the name of a table that is changed does.
	beforeDatabase = regexp.MustCompile(`(?i)^(USE|(CREATE|ALTER|DROP)\s+(DATABASE|SCHEMA)(\s+IF(\s+NOT)?\s+EXISTS)?)\s*$`)
	beforeWritten  = regexp.MustCompile(`(?i)\b(TABLE|VIEW|TRIGGER|PROCEDURE|FUNCTION|EVENT|EXISTS|INTO|UPDATE|IGNORE|TRUNCATE|TO|CALL|DELETE\s+FROM|INDEX\s+\S+\s+ON)\s*$`)
	quotedSQL      = regexp.MustCompile(`(?i)^['"]\s*(ALTER|CREATE|DROP|RENAME|TRUNCATE|INSERT|UPDATE|DELETE|REPLACE)\s`)
)

func (n naming) mentions(statement string) bool {
	redirected, _ := n.redirect(statement, "")
	return redirected != statement
}

// redirect gives the own database another name wherever a statement names it, also in SQL that is quoted. It names any other that the statement may change.
func (n naming) redirect(statement, to string) (_, outside string) {
	var text strings.Builder
	for rest := statement; rest != ""; {
		token := cmp.Or(mysqlSyntax.next(rest), rest[:1])
		rest = rest[len(token):]
		name, before := strings.Trim(token, "`"), text.String()
		qualifies := strings.HasPrefix(rest, ".") && !strings.HasSuffix(before, ".") && !n.isColumn(name, strings.Trim(mysqlSyntax.next(rest[1:]), "`"))
		switch alone := len(before) < 64 && strings.TrimSpace(token) != "" && beforeDatabase.MatchString(before) && !keyword.MatchString(token); {
		case len(token) > 2 && quotedSQL.MatchString(token):
			inner, other := n.redirect(token[1:len(token)-1], to)
			token, outside = token[:1]+inner+token[:1], cmp.Or(outside, other)
		case name == n.own && (qualifies || alone):
			token = strings.Replace(token, name, to, 1) // Its quotes may be all that parts it from a keyword.
		case alone, qualifies && slices.Contains(n.others, name) && beforeWritten.MatchString(before[max(len(before)-200, 0):]):
			outside = name
		}
		text.WriteString(token)
	}
	return text.String(), outside
}

var keyword = regexp.MustCompile(`(?i)^(IF|CHARACTER|CHARSET|DEFAULT|COLLATE)$`)

func (n naming) isColumn(table, name string) bool {
	columns, isTable := n.tables[table]
	return isTable && (name == "*" || slices.ContainsFunc(columns, func(c database.Column) bool { return strings.EqualFold(c.Name, name) }))
}
