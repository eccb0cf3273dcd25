package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/sources/database"
)

var _ database.Examiner = (*Source)(nil)

// logSettings are those under which the binary log has every change whole.
var logSettings = [][2]string{{"log_bin", "ON"}, {"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}, {"binlog_row_value_options", ""}}

// Examine implements database.Examiner. The server does not know which tables a connector captures, so those are all in the pipeline's databases.
func (s *Source) Examine(ctx context.Context, tables []database.Table) (e database.Examination, err error) {
	settings, err := s.selectText(ctx, "SHOW GLOBAL VARIABLES WHERE Variable_name = 'log_bin' OR Variable_name LIKE 'binlog%'")
	if err != nil {
		return e, err
	}
	for _, want := range logSettings {
		at := slices.IndexFunc(settings, func(row map[string]string) bool { return row["Variable_name"] == want[0] })
		if at >= 0 && !strings.EqualFold(settings[at]["Value"], want[1]) {
			e.Faults = append(e.Faults, database.Fault{
				Check: "binlog", Summary: fmt.Sprintf("under %s=%s the binary log lacks changes, or parts of them", want[0], settings[at]["Value"]),
				Fix: fmt.Sprintf("set %s='%s' on the server that the connector reads", want[0], want[1]),
			})
		}
	}
	cascades, err := s.selectText(ctx, `SELECT DISTINCT CONCAT(CONSTRAINT_SCHEMA, '.', TABLE_NAME) AS name FROM information_schema.REFERENTIAL_CONSTRAINTS
		WHERE DELETE_RULE IN ('CASCADE', 'SET NULL') OR UPDATE_RULE IN ('CASCADE', 'SET NULL') ORDER BY 1`)
	if err != nil {
		return e, err
	}
	cascading := database.Fault{
		Check: "cascades", Summary: "a foreign key's cascade changes these tables, and MySQL logs none of those changes",
		Fix: "set verify: {every: 1h, repair: true}, or have the application make the changes itself",
	}
	for _, row := range cascades {
		if slices.ContainsFunc(tables, func(t database.Table) bool { return t.String() == row["name"] }) {
			cascading.Objects = append(cascading.Objects, row["name"])
		}
	}
	if len(cascading.Objects) > 0 {
		e.Faults = append(e.Faults, cascading)
	}
	all, err := s.selectText(ctx, "SELECT TABLE_SCHEMA AS db, TABLE_NAME AS name FROM information_schema.TABLES WHERE TABLE_TYPE = 'BASE TABLE' ORDER BY 1, 2")
	for _, row := range all {
		if slices.ContainsFunc(tables, func(t database.Table) bool { return t.Schema == row["db"] }) {
			e.Captured = append(e.Captured, row["db"]+"."+row["name"])
		}
	}
	return e, err
}
