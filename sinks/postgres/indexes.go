package postgres

import (
	"context"
	"slices"

	"github.com/driftgate/driftgate/sinks"
)

// copyIndexesSQL has a row for each index of table $1 but its primary key: its name, and the statements
// that free that name, make the index on table $2, and comment on it. The last may be NULL.
const copyIndexesSQL = `SELECT indexrelid::regclass,
		format('ALTER INDEX %s RENAME TO %I', indexrelid::regclass, '_dg_old_' || indexrelid),
		coalesce(format('ALTER TABLE %s ADD CONSTRAINT %I ', $2::text, relname) || pg_get_constraintdef(k.oid),
			format('CREATE %sINDEX %I ON %s%s', CASE WHEN indisunique THEN 'UNIQUE ' END, relname, $2::text,
				substr(definition, strpos(definition, old || ' USING ') + length(old)))),
		'COMMENT ON INDEX ' || indexrelid::regclass || ' IS ' || quote_literal(obj_description(indexrelid, 'pg_class'))
	FROM pg_index JOIN pg_class c ON c.oid = indexrelid
	LEFT JOIN pg_constraint k ON conindid = indexrelid AND conrelid = indrelid AND contype IN ('u', 'x'),
	LATERAL (SELECT pg_get_indexdef(indexrelid), indrelid::regclass::text) AS written (definition, old)
	WHERE indrelid = to_regclass($1) AND indisvalid AND NOT indisprimary ORDER BY indexrelid`

// copyIndexes makes a table's indexes, under their names, on the one that takes its place.
// An index on a column that the new one lacks is left out, as if the column had been dropped.
func (c *session) copyIndexes(ctx context.Context, step sinks.Step, from, to sinks.Name) error {
	rows, err := c.selectQualified(ctx, copyIndexesSQL, build.Table(from), build.Table(to))
	if err != nil {
		return err
	}
	for _, row := range rows {
		c.queueSQL("SAVEPOINT copy_index")
		err := c.run(ctx, slices.DeleteFunc(row[1:], func(statement string) bool { return statement == "" })...)
		if hasCode(err, undefinedColumn) {
			err = c.run(ctx, "ROLLBACK TO copy_index")
		}
		if err != nil {
			return cannotFollow(err, step, "index "+row[0])
		}
		c.queueSQL("RELEASE copy_index")
	}
	return c.run(ctx)
}
