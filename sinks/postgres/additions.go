package postgres

import (
	"context"
	"slices"

	"github.com/driftgate/driftgate/sinks"
)

// additionsSQL writes the statements that give the next table or view of its name what people have
// added to $1: grants, comments and row security, and to a view all else that it can have.
// Each comes with the column that it is about, if any.
const additionsSQL = `WITH this AS (
		SELECT oid AS id, oid::regclass AS name, relkind IN ('v', 'm') AS is_view, relowner, relacl, relrowsecurity, relforcerowsecurity,
			CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'TABLE' END AS kind
		FROM pg_class WHERE oid = $1::regclass),
	columns AS (SELECT attname, attnum, attacl FROM this JOIN pg_attribute ON attrelid = id WHERE attnum > 0 AND NOT attisdropped),
	acls (attname, acl) AS (SELECT NULL::name, coalesce(relacl, acldefault('r', relowner)) FROM this UNION ALL SELECT attname, attacl FROM columns)
	SELECT attname, format('GRANT %s%s ON %s TO %s%s', privilege_type, ' (' || quote_ident(attname) || ')', name,
			CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
		FROM this, acls, aclexplode(acl) WHERE grantee <> relowner OR NOT is_view AND pg_get_userbyid(relowner) <> current_user
	UNION ALL SELECT attname, format('COMMENT ON %s IS %L', coalesce('COLUMN ' || name || '.' || quote_ident(attname), kind || ' ' || name), description)
		FROM this JOIN pg_description ON objoid = id AND classoid = 'pg_class'::regclass LEFT JOIN columns ON attnum = objsubid
	UNION ALL SELECT NULL, format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', name) FROM this WHERE relrowsecurity
	UNION ALL SELECT NULL, format('ALTER TABLE %s FORCE ROW LEVEL SECURITY', name) FROM this WHERE relforcerowsecurity
	UNION ALL SELECT NULL, format('CREATE POLICY %I ON %s AS %s FOR %s TO %s%s%s', policyname, name, permissive, cmd,
			(SELECT string_agg(quote_ident(role), ', ') FROM unnest(roles) role), ' USING (' || qual || ')', ' WITH CHECK (' || with_check || ')')
		FROM this JOIN pg_policies ON format('%I.%I', schemaname, tablename) = name::text
	UNION ALL SELECT attname, format('ALTER VIEW %s ALTER %I SET DEFAULT %s', name, attname, pg_get_expr(adbin, id))
		FROM this JOIN pg_attrdef ON adrelid = id JOIN columns ON attnum = adnum WHERE is_view
	UNION ALL SELECT NULL, pg_get_indexdef(indexrelid) FROM this JOIN pg_index ON indrelid = id WHERE is_view AND indisvalid
	UNION ALL SELECT NULL, pg_get_triggerdef(oid) FROM this JOIN pg_trigger ON tgrelid = id WHERE is_view
	UNION ALL SELECT NULL, rtrim(pg_get_ruledef(oid), ';') FROM this JOIN pg_rewrite ON ev_class = id WHERE is_view AND rulename <> '_RETURN'`

// revokeSQL writes the statements that take from a table or view all grants but its owner's.
const revokeSQL = `SELECT DISTINCT format('REVOKE ALL ON %s FROM %s CASCADE', oid::regclass, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
	FROM pg_class, aclexplode(relacl) WHERE oid = to_regclass($1) AND grantee <> relowner`

// addition is a row of additionsSQL.
type addition struct{ column, statement string }

// additions takes a quoted name or an OID. The OID needs no right to the schema.
func (c *session) additions(ctx context.Context, relation string) ([]addition, error) {
	rows, err := c.selectQualified(ctx, additionsSQL, relation)
	additions := make([]addition, len(rows))
	for i, row := range rows {
		additions[i] = addition{column: row[0], statement: row[1]}
	}
	return additions, err
}

// revokeAll undoes default privileges, so that a new table or view is open to no one whom the old one was not.
func (c *session) revokeAll(ctx context.Context, quoted string) error {
	rows, err := c.selectQualified(ctx, revokeSQL, quoted)
	if err != nil {
		return err
	}
	return c.run(ctx, slices.Concat(rows...)...)
}

// furnish gives a table the additions of the one whose place it took, except those of columns that it lacks.
func (c *session) furnish(ctx context.Context, name sinks.Name, additions []addition) error {
	table, err := c.describe(ctx, name)
	if table == nil || err != nil {
		return err
	}
	if err := c.revokeAll(ctx, build.Table(name)); err != nil {
		return err
	}
	for _, a := range additions {
		if a.column == "" || slices.ContainsFunc(table.Columns, func(c sinks.Column) bool { return c.Name == a.column }) {
			c.queueSQL(a.statement)
		}
	}
	return c.run(ctx)
}

// selectQualified is selectSQL for a query that writes SQL. Each name in that gets its schema.
func (c *session) selectQualified(ctx context.Context, sql string, args ...string) ([][]string, error) {
	c.queueSQL("SET LOCAL search_path = ''")
	at := c.queueSQL(sql, args...)
	c.queueSQL("SET LOCAL search_path TO DEFAULT")
	results, err := c.flush(ctx)
	if err != nil {
		return nil, err
	}
	return textRows(results[at]), nil
}
