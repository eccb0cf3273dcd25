package scratch

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// object is a table, view, routine or trigger of a MySQL database.
type object struct {
	kind, name string
	// body is its definition or, for a table, the list of its stored columns.
	body string
	// tied has the tables that it must be copied with: a trigger's own, and those that a foreign key joins to a table.
	tied []string
}

const (
	objectsSQL = `SELECT 'TABLE', TABLE_NAME, GROUP_CONCAT(CONCAT('` + "`" + `', REPLACE(COLUMN_NAME, '` + "`', '``'), '`" + `'))
		FROM information_schema.COLUMNS JOIN information_schema.TABLES USING (TABLE_SCHEMA, TABLE_NAME)
		WHERE TABLE_SCHEMA = DATABASE() AND TABLE_TYPE = 'BASE TABLE' AND GENERATION_EXPRESSION = '' GROUP BY TABLE_NAME
	UNION ALL SELECT ROUTINE_TYPE, ROUTINE_NAME, ROUTINE_DEFINITION FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = DATABASE()
	UNION ALL SELECT 'VIEW', TABLE_NAME, VIEW_DEFINITION FROM information_schema.VIEWS WHERE TABLE_SCHEMA = DATABASE()
	UNION ALL SELECT 'TRIGGER', TRIGGER_NAME, CONCAT(EVENT_OBJECT_TABLE, ' ', ACTION_STATEMENT) FROM information_schema.TRIGGERS WHERE TRIGGER_SCHEMA = DATABASE()`
	tiesSQL = `SELECT TRIGGER_NAME, EVENT_OBJECT_TABLE FROM information_schema.TRIGGERS WHERE TRIGGER_SCHEMA = DATABASE()
	UNION SELECT TABLE_NAME, REFERENCED_TABLE_NAME FROM information_schema.REFERENTIAL_CONSTRAINTS WHERE CONSTRAINT_SCHEMA = DATABASE()
	UNION SELECT REFERENCED_TABLE_NAME, TABLE_NAME FROM information_schema.REFERENTIAL_CONSTRAINTS WHERE CONSTRAINT_SCHEMA = DATABASE()`
)

func (s *mysqlSession) objects(ctx context.Context) (objects []object, err error) {
	_, setErr := s.conn.ExecContext(ctx, "SET group_concat_max_len = 1000000")
	rows, objectsErr := selectText(ctx, s.conn, objectsSQL)
	ties, tiesErr := selectText(ctx, s.conn, tiesSQL)
	tied := map[string][]string{}
	for _, tie := range ties {
		tied[tie[0]] = append(tied[tie[0]], tie[1])
	}
	for _, row := range rows {
		objects = append(objects, object{row[0], row[1], row[2], tied[row[1]]})
	}
	return objects, errors.Join(setErr, objectsErr, tiesErr)
}

// findsNames matches what may reach an object without naming it.
var findsNames = regexp.MustCompile(`\b(prepare|information_schema|(drop|alter)\s+(database|schema))\b`)

// reachedBy picks the objects that a script names, those that they name in turn, and those that are tied to any of these.
func reachedBy(script string, all []object) (reached []object) {
	rest, script := slices.Clone(all), strings.ToLower(script)
	named := func(name string) bool { return strings.Contains(script, strings.ToLower(name)) }
	for left := 0; left != len(rest); {
		left = len(rest)
		rest = slices.DeleteFunc(rest, func(o object) bool {
			if !named(o.name) && !slices.ContainsFunc(o.tied, named) {
				return false
			}
			if reached = append(reached, o); o.kind != "TABLE" {
				script += "\n" + strings.ToLower(o.body)
			}
			return true
		})
	}
	if findsNames.MatchString(script) {
		return all
	}
	return reached
}
