package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// missingPrivileges takes schemas and tables as two arrays. The bookkeeping is
// only read and written; any other table may be altered, which takes its owner.
const missingPrivileges = `
SELECT DISTINCT needed COLLATE "C" FROM unnest($1::text[], $2::text[]) AS t (schema_name, table_name)
LEFT JOIN pg_namespace n ON n.nspname = schema_name
LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = table_name
CROSS JOIN LATERAL (VALUES
	(n.oid IS NULL AND NOT has_database_privilege(current_database(), 'CREATE'),
		format('CREATE SCHEMA %I AUTHORIZATION %I', schema_name, current_user)),
	(NOT has_schema_privilege(n.oid, 'USAGE'), format('GRANT USAGE ON SCHEMA %I TO %I', schema_name, current_user)),
	(c.oid IS NULL AND NOT has_schema_privilege(n.oid, 'CREATE'), format('GRANT CREATE ON SCHEMA %I TO %I', schema_name, current_user)),
	(schema_name <> $3 AND NOT pg_has_role(c.relowner, 'USAGE'), format('ALTER TABLE %I.%I OWNER TO %I', schema_name, table_name, current_user)),
	((schema_name = $3 OR pg_has_role(c.relowner, 'USAGE'))
		AND NOT (SELECT bool_and(has_table_privilege(c.oid, p)) FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) p),
		format('GRANT SELECT, INSERT, UPDATE, DELETE ON %I.%I TO %I', schema_name, table_name, current_user))
) AS v (missing, needed)
WHERE missing ORDER BY 1 DESC`

// MissingPrivileges returns the statements that an administrator must run before the
// sink can keep its bookkeeping, and create, alter and write these tables. It changes
// nothing, and fails for a server that no privilege would make fit.
func (s *Sink) MissingPrivileges(ctx context.Context, tables []sinks.Name) ([]string, error) {
	schemaNames, tableNames := []string{sqlgen.MetaSchema, sqlgen.MetaSchema}, []string{sqlgen.TablesTable, sqlgen.NotesTable}
	var hasMerge, readOnly bool
	var encoding string
	err := s.pool.QueryRow(ctx, `SELECT current_setting('server_version_num')::int >= 150000, current_setting('transaction_read_only')::bool,
		current_setting('server_encoding')`, pgx.QueryExecModeExec).Scan(&hasMerge, &readOnly, &encoding)
	switch {
	case err != nil:
		return nil, fmt.Errorf("postgres: %w", err)
	case !hasMerge:
		return nil, errors.New("postgres: the server is older than version 15, and has no MERGE")
	case readOnly:
		s.pool.Reset()
		return nil, errors.New("postgres: the connection is read-only; name the primary in the dsn, with a user that may write")
	}
	for _, name := range tables {
		lacking, err := s.repertoire.lacking(ctx, encoding, name.String())
		if err != nil {
			return nil, err
		}
		if len(lacking) == 0 { // No privilege would make the other names possible.
			schemaNames = append(schemaNames, name.Schema)
			tableNames = append(tableNames, name.Table)
		}
	}
	rows, _ := s.pool.Query(ctx, missingPrivileges, pgx.QueryExecModeExec, schemaNames, tableNames, sqlgen.MetaSchema) // rows has the error
	statements, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, fmt.Errorf("postgres: read the privileges: %w", err)
	}
	return statements, nil
}
