package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
)

// Server implements database.Database.
func (s *Source) Server(ctx context.Context) (database.Server, error) {
	about, err := s.selectText(ctx, "SELECT DATABASE() AS name, CAST(NOW(6) AS CHAR) AS now, @@server_id AS id")
	if err != nil {
		return database.Server{}, err
	}
	// The first is MySQL's. MariaDB has the second, and its older releases neither.
	unique, err := s.selectText(ctx, "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('server_uuid', 'server_uid')")
	if err != nil {
		return database.Server{}, err
	}
	server := database.Server{Identity: about[0]["id"], Database: about[0]["name"], Now: parseTime(about[0]["now"])}
	privilege := "BINLOG MONITOR, REPLICA MONITOR"
	for _, row := range unique {
		if server.Identity = row["Value"]; row["Variable_name"] == "server_uuid" {
			privilege = "REPLICATION CLIENT"
		}
	}
	log, logErr := s.show(ctx, "BINARY LOG STATUS", "MASTER STATUS")
	replica, replicaErr := s.show(ctx, "REPLICA STATUS", "SLAVE STATUS")
	if err := cmp.Or(logErr, replicaErr); hasNumber(err, specificDenied) {
		return server, errors.New("the source's account may not see how far the binary log has got; run there: " + s.grant(ctx, privilege+" ON *.*"))
	} else if err != nil {
		return server, err
	}
	server.Position = position(log["File"], log["Position"])
	// A primary that was a replica once has such a row too, but is no longer read-only.
	if replica != nil && (replica["Replica_SQL_Running"] == "Yes" || s.isReadOnly(ctx)) {
		server.Replica = &database.Replica{
			Applied:  position(replica["Relay_Source_Log_File"], replica["Exec_Source_Log_Pos"]),
			CaughtUp: replica["Seconds_Behind_Source"] == "0" && replica["Replica_IO_Running"] == "Yes",
		}
	}
	return server, nil
}

func (s *Source) isReadOnly(ctx context.Context) bool {
	rows, err := s.selectText(ctx, "SELECT @@read_only AS value")
	return err != nil || rows[0]["value"] != "0"
}

var formerWords = strings.NewReplacer("Master", "Source", "Slave", "Replica")

// show runs a SHOW, under its former name where the server lacks the present one. It returns the first row, or nil.
func (s *Source) show(ctx context.Context, present, former string) (map[string]string, error) {
	rows, err := s.selectText(ctx, "SHOW "+present)
	if hasNumber(err, syntaxError) {
		rows, err = s.selectText(ctx, "SHOW "+former)
	}
	if len(rows) == 0 {
		return nil, err
	}
	row := map[string]string{}
	for name, value := range rows[0] {
		row[formerWords.Replace(name)] = value
	}
	return row, nil
}

// position is of the kind all the same if the server keeps no log.
func position(file, offset string) schemas.Position {
	return schemas.Position{Kind: schemas.BinlogPosition, Words: [3]uint64{uint64(number(file[strings.LastIndexByte(file, '.')+1:])), uint64(number(offset))}}
}

// number and parseTime read the catalog's own values, and give zero for NULL.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func parseTime(text string) time.Time {
	t, _ := time.Parse(time.DateTime, text)
	return t
}

// Tables implements database.Database. MySQL's have no id, and it hides those that the account has no privilege on.
func (s *Source) Tables(ctx context.Context, names, _ []string) ([]database.Table, error) {
	if len(names) == 0 {
		return nil, nil
	}
	var args []any
	for _, name := range names {
		schema, table, _ := strings.Cut(name, ".")
		args = append(args, schema, table)
	}
	among := " WHERE (TABLE_SCHEMA, TABLE_NAME) IN (" + strings.Repeat("(?, ?), ", len(names)-1) + "(?, ?))"
	var tables []database.Table
	places := map[[2]string]int{}
	for _, part := range catalogParts {
		rows, err := s.selectText(ctx, "SELECT TABLE_SCHEMA AS db, TABLE_NAME AS name, "+part.selected+among+part.rest, args...)
		if err != nil {
			return nil, fmt.Errorf("read the source's catalog: %w", err)
		}
		for _, row := range rows {
			name := [2]string{row["db"], row["name"]}
			if _, known := places[name]; !known {
				places[name] = len(tables)
				tables = append(tables, database.Table{Schema: name[0], Name: name[1]})
			}
			part.add(&tables[places[name]], row)
		}
	}
	// A table may have come or gone between two of the queries.
	return slices.DeleteFunc(tables, func(t database.Table) bool { return len(t.Columns) == 0 || len(t.Storage) == 0 }), nil
}

var catalogParts = []struct {
	selected, rest string
	add            func(t *database.Table, row map[string]string)
}{
	{"CAST(CREATE_TIME AS CHAR) AS made, TABLE_ROWS AS estimate FROM information_schema.TABLES", " AND TABLE_TYPE = 'BASE TABLE'", addTable},
	{"PARTITION_NAME AS part FROM information_schema.PARTITIONS", " AND PARTITION_NAME IS NOT NULL", addPartition},
	{`COLUMN_NAME AS col, DATA_TYPE AS base, COLUMN_TYPE AS native, IS_NULLABLE AS nullable, CHARACTER_MAXIMUM_LENGTH AS length,
		NUMERIC_PRECISION AS digits, COALESCE(NUMERIC_SCALE, DATETIME_PRECISION) AS scale,
		COLUMN_DEFAULT IS NOT NULL AS defaulted, COLUMN_DEFAULT AS dflt, EXTRA AS extra, VERSION() AS version FROM information_schema.COLUMNS`, " ORDER BY ORDINAL_POSITION", addColumn},
	{
		"COLUMN_NAME AS col, SEQ_IN_INDEX AS place, INDEX_NAME AS idx FROM information_schema.STATISTICS",
		" AND NON_UNIQUE = 0 ORDER BY INDEX_NAME <> 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX", addIndexed,
	},
}

func addTable(t *database.Table, row map[string]string) {
	t.Storage = []database.Part{{ID: row["made"]}}
	t.Altered = parseTime(row["made"]).Add(time.Second) // It is cut to seconds.
	t.Rows = int64(number(row["estimate"]))
}

func addPartition(t *database.Table, row map[string]string) {
	t.Storage = append(t.Storage, database.Part{ID: row["part"], BornEmpty: true})
}

func addIndexed(t *database.Table, row map[string]string) {
	if row["place"] == "1" {
		t.Unique = append(t.Unique, nil)
	}
	t.Keyed = t.Keyed || row["idx"] == "PRIMARY"
	last := len(t.Unique) - 1
	t.Unique[last] = append(t.Unique[last], row["col"])
}
