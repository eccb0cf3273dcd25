package scratch

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strings"
)

// MySQL's catalog has no ids, so only its statements tell a rename from a drop and an add. Its log has
// them as the connector will read them, whoever has run them.

// binlog is a place in that.
type binlog struct{ file, position string }

func endOfLog(ctx context.Context, db *sql.DB) (binlog, error) {
	files, err := selectText(ctx, db, "SHOW BINARY LOGS")
	if err == nil {
		end := binlog{files[len(files)-1][0], files[len(files)-1][1]}
		if _, err = end.events(ctx, db); err == nil {
			return end, nil
		}
	}
	return binlog{}, fmt.Errorf("read its binary log, which tells a rename from a drop: %w; start the server with log_bin, as MySQL 8 does by default, and grant REPLICATION CLIENT and REPLICATION SLAVE", err)
}

func (b binlog) events(ctx context.Context, db *sql.DB) ([][]string, error) {
	return selectText(ctx, db, "SHOW BINLOG EVENTS IN '"+strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(b.file)+"' FROM "+b.position)
}

var usedDatabase = regexp.MustCompile("^use (`(?:[^`]|``)+`); ")

// read moves on to the log's end, and returns the statements that have run in a database or name it.
func (b *binlog) read(ctx context.Context, db *sql.DB, name string) (statements []string, err error) {
	const kind, end, info = 2, 4, 5
	for {
		events, err := b.events(ctx, db)
		if err != nil || len(events) == 0 {
			return statements, err
		}
		for _, event := range events {
			switch b.position = event[end]; event[kind] {
			case "Rotate":
				b.file, b.position, _ = strings.Cut(event[info], ";pos=")
			case "Query":
				use := usedDatabase.FindString(event[info])
				if text := event[info][len(use):]; use == "use "+quote(name)+"; " || (naming{own: name}).mentions(text) {
					statements = append(statements, text)
				}
			}
		}
	}
}
