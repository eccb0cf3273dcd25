package postgres

import (
	"context"

	"github.com/driftgate/driftgate/sources/database"
)

var _ database.Examiner = (*Source)(nil)

// examinedSQL starts a query of the pipeline's tables, and of their partitions, each of which has a replica identity of its own.
const examinedSQL = `WITH RECURSIVE family (member) AS (
		SELECT json_array_elements_text($1)::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member),
	examined AS (SELECT c.oid, nspname, relname, relreplident, nspname || '.' || relname AS name
		FROM family JOIN pg_class c ON c.oid = member AND relkind = 'r' JOIN pg_namespace n ON n.oid = relnamespace) `

// examinations each select the objects that have a fault.
var examinations = []struct {
	database.Fault
	sql string
}{
	{
		database.Fault{
			Check: "replica_identity", Summary: "these tables' replica identity is not their primary key, so a delete does not carry that, or is refused",
			Fix: "run ALTER TABLE ... REPLICA IDENTITY DEFAULT, or FULL for a table with no primary key; or set `key` to the identity's columns",
		},
		`SELECT name FROM examined WHERE relreplident <> 'f' AND NOT EXISTS (
			SELECT FROM pg_index WHERE indrelid = oid AND indisprimary AND (relreplident = 'd' OR indisreplident))`,
	},
	{
		database.Fault{Check: "publication", Summary: "these tables are in no publication, so none of their changes is sent", Fix: "run ALTER PUBLICATION ... ADD TABLE, and then `driftgate verify --repair`"},
		`SELECT name FROM examined WHERE EXISTS (SELECT FROM pg_replication_slots WHERE plugin = 'pgoutput' AND database = current_database())
			AND NOT EXISTS (SELECT FROM pg_publication_tables WHERE format('%I.%I', schemaname, tablename) IN (
				SELECT format('%I.%I', n.nspname, c.relname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
				WHERE c.oid = examined.oid OR c.oid IN (SELECT pg_partition_ancestors(examined.oid)::oid)))`,
	},
	{
		database.Fault{
			Check: "publication", Summary: "these publications leave out inserts, updates, deletes or truncates",
			Fix: "if the connector uses one, run ALTER PUBLICATION ... SET (publish = 'insert, update, delete, truncate')",
		},
		`SELECT pubname FROM pg_publication WHERE NOT (pubinsert AND pubupdate AND pubdelete AND pubtruncate)
			AND pubname IN (SELECT pubname FROM pg_publication_tables JOIN examined ON schemaname = nspname AND tablename = relname)`,
	},
	{
		database.Fault{
			Check: "replication_slot", Summary: "no connector is reading these slots, so changes wait in them and the log grows",
			Fix: "start the connector, or drop a slot that is no longer used",
		},
		`SELECT slot_name FROM pg_replication_slots WHERE slot_type = 'logical' AND database = current_database() AND NOT active`,
	},
	{
		database.Fault{Check: "replication_slot", Summary: "this database has no replication slot, so no connector reads it", Fix: "check that the source's dsn names the connector's database"},
		`SELECT current_database() WHERE NOT pg_is_in_recovery() AND NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_type = 'logical' AND database = current_database())`,
	},
	{
		database.Fault{Check: "source_role", Minor: true, Summary: "the source's role may change these tables, which driftgate never does", Fix: "give it a role that has only SELECT"},
		`SELECT name FROM examined WHERE has_table_privilege(oid, 'INSERT, UPDATE, DELETE, TRUNCATE')`,
	},
	{
		database.Fault{
			Check: "source_role", Minor: true, Summary: "this role cannot see how far the connector has read, so a connector that lags may pass for an idle one",
			Fix: "run GRANT pg_read_all_stats TO that role",
		},
		`SELECT current_user::text WHERE NOT pg_has_role('pg_read_all_stats', 'USAGE')`,
	},
}

// Examine implements database.Examiner.
func (s *Source) Examine(ctx context.Context, tables []database.Table) (e database.Examination, err error) {
	var ids []string
	for _, t := range tables {
		ids = append(ids, t.ID)
	}
	names := func(sql string) (found []string, err error) {
		err = s.stream(ctx, examinedSQL+sql+" ORDER BY 1", []string{jsonList(ids)}, func(cells [][]byte) error {
			found = append(found, string(cells[0]))
			return nil
		})
		return found, err
	}
	for _, examination := range examinations {
		fault := examination.Fault
		if fault.Objects, err = names(examination.sql); err != nil {
			return e, err
		} else if len(fault.Objects) > 0 {
			e.Faults = append(e.Faults, fault)
		}
	}
	e.Captured, err = names("SELECT DISTINCT schemaname || '.' || tablename FROM pg_publication_tables")
	return e, err
}
