package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
)

// The queries here give JSON, so that one round trip brings all. None of them locks a table.

const serverSQL = `SELECT json_build_object(
	'Identity', concat(CASE WHEN has_function_privilege('pg_control_system()', 'EXECUTE') THEN (pg_control_system()).system_identifier END,
		'/', (SELECT oid FROM pg_database WHERE datname = current_database())),
	'Database', current_database(), 'Now', clock_timestamp(), 'Standby', pg_is_in_recovery(), 'Committed', pg_last_xact_replay_timestamp(),
	'LSN', CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END - '0/0',
	'Slots', (SELECT json_agg(json_build_object('Name', slot_name, 'Active', active, 'Confirmed', confirmed_flush_lsn - '0/0', 'Sent', sent_lsn - '0/0'))
		FROM pg_replication_slots LEFT JOIN pg_stat_replication ON pid = active_pid WHERE slot_type = 'logical' AND database = current_database()))`

// Server implements database.Database.
func (s *Source) Server(ctx context.Context) (database.Server, error) {
	found, err := selectJSON[struct {
		Identity, Database string
		Now, Committed     time.Time
		Standby            bool
		LSN                uint64
		Slots              []struct {
			Name            string
			Active          bool
			Confirmed, Sent uint64
		}
	}](ctx, s, serverSQL)
	if err != nil {
		return database.Server{}, err
	}
	f := found[0]
	server := database.Server{Identity: f.Identity, Database: f.Database, Now: f.Now, Position: position(f.LSN)}
	if f.Standby {
		server.Replica = &database.Replica{Applied: server.Position, Committed: f.Committed}
		return server, nil
	}
	for _, slot := range f.Slots {
		server.Slots = append(server.Slots, database.Slot{Name: slot.Name, Active: slot.Active, Confirmed: position(slot.Confirmed), Sent: position(slot.Sent)})
	}
	return server, nil
}

func position(lsn uint64) schemas.Position {
	if lsn == 0 {
		return schemas.Position{}
	}
	return schemas.Position{Kind: schemas.PostgresPosition, Words: [3]uint64{lsn}}
}

// tablesSQL follows domains down to their base types, also within an array. The row type's
// xmin is that of CREATE TABLE, so a column or a partition's link with the same one is as old.
const tablesSQL = `WITH RECURSIVE wanted AS (
		SELECT c.oid, nspname, relname, relkind, relreplident, born.xmin::text AS born FROM pg_class c
		JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_type born ON born.oid = reltype
		WHERE relkind IN ('r', 'p') AND (nspname || '.' || relname IN (SELECT json_array_elements_text($1)) OR c.oid::text IN (SELECT json_array_elements_text($2)))),
	family (root, member, link) AS (
		SELECT oid, oid, '' FROM wanted
		UNION ALL SELECT root, inhrelid, i.xmin::text FROM family JOIN pg_inherits i ON inhparent = member JOIN pg_class p ON p.oid = member AND p.relkind = 'p'),
	storage AS (
		SELECT root, json_agg(json_build_object('ID', concat(member, ':', relfilenode), 'BornEmpty', link = t.xmin::text) ORDER BY member) AS parts,
			sum(greatest(reltuples, 0))::bigint AS estimate
		FROM family JOIN pg_class c ON c.oid = member AND relkind <> 'p' JOIN pg_type t ON t.oid = reltype GROUP BY root),
	base (attrelid, attnum, id, modifier, listed) AS (
		SELECT attrelid, attnum, atttypid, atttypmod, false FROM pg_attribute JOIN wanted ON oid = attrelid WHERE attnum > 0 AND NOT attisdropped
		UNION ALL SELECT attrelid, attnum, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END, listed OR typtype <> 'd'
		FROM base JOIN pg_type ON oid = id WHERE typtype = 'd' OR typcategory = 'A' AND NOT listed),
	described AS (
		SELECT attrelid, json_agg(json_build_object('Name', attname, 'ID', attnum, 'Native', format_type(atttypid, atttypmod), 'Nullable', NOT attnotnull,
			'Base', CASE typtype WHEN 'e' THEN 'enum' ELSE typname END, 'Modifier', modifier, 'Listed', listed,
			'Labels', CASE typtype WHEN 'e' THEN (SELECT json_agg(enumlabel ORDER BY oid) FROM pg_enum WHERE enumtypid = id) END,
			'Unsent', coalesce(to_jsonb(a)->>'attgenerated', '') <> '' OR EXISTS (SELECT FROM pg_publication_rel r WHERE prrelid = attrelid
				AND to_jsonb(r)->>'prattrs' !~ concat('\m', attnum, '\M')),
			'Version', a.xmin::text, 'Computed', atthasdef OR attidentity <> '',
			'Expression', (SELECT pg_get_expr(adbin, 0) FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum AND adbin::text NOT LIKE '%{VAR %'),
			'Original', a.xmin::text = born, 'Printed', CASE WHEN atthasmissing THEN (attmissingval::text::text[])[1] END) ORDER BY attnum) AS columns
		FROM base JOIN pg_attribute a USING (attrelid, attnum) JOIN wanted w ON w.oid = attrelid JOIN pg_type t ON t.oid = id
		WHERE typtype <> 'd' AND (typcategory <> 'A' OR listed) GROUP BY attrelid)
	SELECT json_build_object('Schema', nspname, 'Name', relname, 'ID', w.oid::text, 'Storage', parts, 'Rows', estimate, 'Fills', relkind = 'r', 'Described', columns,
		'Filtered', EXISTS (SELECT FROM pg_publication_rel r WHERE prrelid = w.oid AND to_jsonb(r)->>'prqual' IS NOT NULL),
		'ThroughRoot', EXISTS (SELECT FROM pg_publication p WHERE to_jsonb(p)->>'pubviaroot' = 'true'),
		'Keyed', EXISTS (SELECT FROM pg_index WHERE indrelid = w.oid AND indisprimary),
		'Identity', CASE WHEN relreplident <> 'f' THEN ARRAY(SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
			WHERE indrelid = w.oid AND indimmediate AND CASE relreplident WHEN 'd' THEN indisprimary ELSE indisreplident END ORDER BY attnum) END,
		'Unique', (SELECT json_agg(ARRAY(SELECT attname FROM unnest((indkey::int2[])[0:indnkeyatts - 1]) WITH ORDINALITY k (number, place)
				JOIN pg_attribute ON attrelid = indrelid AND attnum = number ORDER BY place) ORDER BY indisprimary DESC, indexrelid)
			FROM pg_index WHERE indrelid = w.oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL))
	FROM wanted w LEFT JOIN storage ON root = w.oid LEFT JOIN described ON attrelid = w.oid`

// describedColumn is a column of tablesSQL.
type describedColumn struct {
	database.Column
	// Base names the type, or that of the elements if it is Listed.
	Base     string
	Modifier int
	Listed   bool
	// Printed is the missing value, and Expression the default.
	Printed    *string
	Expression string
}

type describedTable struct {
	database.Table
	Described []describedColumn
}

// Tables implements database.Database.
func (s *Source) Tables(ctx context.Context, names, ids []string) ([]database.Table, error) {
	found, err := selectJSON[describedTable](ctx, s, tablesSQL, jsonList(names), jsonList(ids))
	return tablesOf(found), err
}

// TablesOn is Source.Tables on a connection of the caller's, and so within any transaction that it has open.
func TablesOn(ctx context.Context, conn *pgx.Conn, names []string) ([]database.Table, error) {
	rows, _ := conn.Query(ctx, tablesSQL, pgx.QueryExecModeDescribeExec, jsonList(names), "[]") // The rows have the error.
	found, err := pgx.CollectRows(rows, pgx.RowTo[json.RawMessage])
	tables := make([]describedTable, len(found))
	for i, text := range found {
		err = errors.Join(err, json.Unmarshal(text, &tables[i]))
	}
	return tablesOf(tables), err
}

func tablesOf(found []describedTable) []database.Table {
	tables := make([]database.Table, len(found))
	for i, f := range found {
		tables[i] = f.Table
		for _, described := range f.Described {
			column, known := described.column()
			tables[i].Fills = tables[i].Fills && known
			tables[i].Columns = append(tables[i].Columns, column)
		}
	}
	return tables
}

// constant matches a default that is a literal, with or without casts.
var constant = regexp.MustCompile(`(?s)^\(*(?:'((?:[^']|'')*)'|(-?[\d.]+|true|false))(?:\)|::[^'(+*/|-]+(?:\([\d,]+\)[\w ]*)?)*$`)

// column reports false if it has a missing value that cannot be read.
func (d describedColumn) column() (c database.Column, whole bool) {
	c = d.Column
	c.Type = typeOf(d.Base, d.Modifier)
	if d.Listed && c.Type.Kind != "" {
		c.Element = new(c.Type)
		c.Type = schemas.Type{Kind: schemas.JSON}
	}
	if cast := casts[d.Base]; cast != "" || d.Base == "point" {
		c.Native = d.Base + map[bool]string{true: "[]"}[d.Listed] // A domain is read as its base type is.
	}
	if c.Type.Kind == "" {
		return c, true
	}
	if literal := constant.FindStringSubmatch(d.Expression); literal != nil {
		c.Default = newParser(c).Format(c.Type, strings.ReplaceAll(literal[1], "''", "'")+literal[2])
		c.Computed = c.Default == nil
	}
	if d.Printed != nil {
		c.Missing = newParser(c).Format(c.Type, *d.Printed)
	}
	return c, d.Printed == nil || c.Missing != nil
}

func jsonList(texts []string) string {
	list, _ := json.Marshal(append([]string{}, texts...)) // text always encodes
	return string(list)
}

func selectJSON[T any](ctx context.Context, s *Source, sql string, args ...string) (rows []T, err error) {
	err = s.stream(ctx, sql, args, func(cells [][]byte) error {
		var row T
		if json.Unmarshal(cells[0], &row) != nil {
			return errors.New("the source's catalog is not as PostgreSQL has it")
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}
