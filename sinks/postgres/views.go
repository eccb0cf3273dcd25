package postgres

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// viewsSQL lists the views that read table $1, or its column $2, each after those that it reads.
// One can be replaced in place if table $3 has the columns that it uses, with the same types.
// Any other must be dropped and made again, and so must the views on top of it.
const viewsSQL = `WITH RECURSIVE uses AS NOT MATERIALIZED (
		SELECT ev_class AS reader, refobjid AS source, refobjsubid AS source_column
		FROM pg_depend JOIN pg_rewrite w ON w.oid = objid
		WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass AND rulename = '_RETURN' AND ev_class <> refobjid),
	readers (id, depth, remade) AS (
		SELECT reader, 0, relkind = 'm' OR $3 = '' OR used.attname IS NOT NULL AND NOT EXISTS (
			SELECT FROM pg_attribute WHERE attrelid = to_regclass(nullif($3, '')) AND (attname, atttypid, atttypmod, attcollation) =
				(used.attname, used.atttypid, used.atttypmod, used.attcollation))
		FROM uses JOIN pg_class c ON c.oid = reader
		LEFT JOIN pg_attribute used ON attrelid = source AND attnum = source_column
		WHERE source = to_regclass($1) AND ($2 = '' OR used.attname = $2)
	UNION
		SELECT reader, depth + 1, TRUE FROM readers JOIN uses ON source = id
		WHERE remade AND depth < 100) -- views can be made to read each other
	SELECT id::regclass, relowner::regrole, relkind = 'm', relispopulated, remade,
		relpersistence <> 't' AND pg_has_role(relowner, 'USAGE') AND has_schema_privilege(relnamespace, 'CREATE') AND
			(NOT remade OR has_schema_privilege(relowner, relnamespace, 'CREATE') OR current_setting('is_superuser')::bool),
		concat((SELECT 'WITH (' || string_agg(format('%I = %L', option_name, option_value), ', ') || ') ' FROM pg_options_to_table(reloptions)),
			'AS', rtrim(pg_get_viewdef(id), ';')), id
	FROM (SELECT id, max(depth) AS depth, bool_or(remade) AS remade FROM readers GROUP BY id) found
	JOIN pg_class c ON c.oid = id ORDER BY remade, depth, c.oid`

// view is a view or a materialized view. Its name and owner are quoted.
type view struct {
	name, owner             string
	materialized, populated bool
	// remade is set if it must be dropped and created, and not only replaced.
	remade bool
	// allowed is set if this role may do that.
	allowed bool
	// definition is what follows the name in CREATE VIEW.
	definition string
	// additions are read only if it is remade.
	additions []addition
}

// views is viewsSQL. The column and the quoted successor may be empty.
func (c *session) views(ctx context.Context, table sinks.Name, column, successor string) ([]view, error) {
	rows, err := c.selectQualified(ctx, viewsSQL, build.Table(table), column, successor)
	if err != nil {
		return nil, err
	}
	views := make([]view, len(rows))
	for i, row := range rows {
		views[i] = view{
			name: row[0], owner: row[1], materialized: row[2] == "t", populated: row[3] == "t",
			remade: row[4] == "t", allowed: row[5] == "t", definition: row[6],
		}
		if !views[i].remade {
			continue
		}
		if views[i].additions, err = c.additions(ctx, row[7]); err != nil {
			return nil, err
		}
	}
	return views, nil
}

func (v view) kindAndName() string {
	if v.materialized {
		return "MATERIALIZED VIEW " + v.name
	}
	return "VIEW " + v.name
}

func (v view) drop() string    { return "DROP " + v.kindAndName() }
func (v view) replace() string { return "CREATE OR REPLACE VIEW " + v.name + " " + v.definition }
func (v view) refresh() string { return "REFRESH " + v.kindAndName() }

// create leaves a materialized view empty. Its query may only run with its owner's rights, as refresh has it.
func (v view) create() string {
	sql := "CREATE " + v.kindAndName() + " " + v.definition
	if v.materialized {
		sql += " WITH NO DATA"
	}
	return sql
}

// furnish follows create.
func (v view) furnish() []string {
	statements := []string{"ALTER " + v.kindAndName() + " OWNER TO " + v.owner}
	for _, a := range v.additions {
		statements = append(statements, a.statement)
	}
	return statements
}

// maxOwnersSQL keeps a stop well within a message of the control topic.
const maxOwnersSQL = 16 << 10

// checkAllowed blocks a step if this role may not replace some of the views, and gives their owners the SQL.
func checkAllowed(step sinks.Step, views []view) error {
	var names, drops, creates []string
	for _, v := range views {
		if v.allowed {
			continue
		}
		names = append(names, fmt.Sprintf("%s (owner %s)", v.name, v.owner))
		drops = slices.Insert(drops, 0, v.drop())
		creates = append(append(creates, v.create()), v.furnish()...)
		if v.materialized && v.populated {
			creates = append(creates, v.refresh())
		}
	}
	if names == nil {
		return nil
	}
	advice := fmt.Sprintf("Its owner can run `%s` now, and `%s` after the change", script(drops), script(creates))
	if len(advice) > maxOwnersSQL {
		advice = "Its owner can save it with pg_dump --schema-only --table, drop it now, and make it again after the change"
	}
	return sqlgen.Advise(sqlgen.Refused(step, "driftgate's role may not replace view "+strings.Join(names, ", "), false), advice)
}

var quotedOrSpace = regexp.MustCompile(`'[^']*'|"[^"]*"|\s+`)

// script puts statements on one line.
func script(statements []string) string {
	return quotedOrSpace.ReplaceAllStringFunc(strings.Join(statements, "; ")+";", func(part string) string {
		if strings.TrimSpace(part) == "" {
			return " "
		}
		return part
	})
}
