package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/driftgate/driftgate/internal/printed"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
	"github.com/driftgate/driftgate/sources/internal/textrow"
)

// lookupKeys is as many as one statement plans quickly.
const lookupKeys = 500

const insufficientPrivilege = "42501"

// Read implements database.Database.
func (s *Source) Read(ctx context.Context, q database.Query, visit func([]schemas.Value) error) (err error) {
	take := textrow.Parsing[[]byte](q.Columns, newParser, visit)
	if q.Among == nil {
		var st statement
		query := st.page(q)
		err = s.stream(ctx, query, st.args, take)
	}
	for keys := range slices.Chunk(q.Among, lookupKeys) {
		if err == nil {
			var st statement
			query := st.lookUp(q, keys)
			err = s.stream(ctx, query, st.args, take)
		}
	}
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Code == insufficientPrivilege {
		return s.denied(q.Table, server)
	}
	return err
}

// denied tells the two causes apart by the function that raised the error, whose name is the same in every language.
func (s *Source) denied(t *database.Table, cause *pgconn.PgError) error {
	if cause.Routine == "check_enable_rls" {
		return fmt.Errorf("row security would hide rows of %s from the source's role; run there: ALTER ROLE %s BYPASSRLS", t, s.role())
	}
	return fmt.Errorf("the source's role may not read %s; run there: %s", t, s.grant(t))
}

func (s *Source) grant(t *database.Table) string {
	return fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s; GRANT SELECT ON %s TO %[2]s", quote(t.Schema), s.role(), quote(t.Schema, t.Name))
}

func quote(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

// statement gathers the arguments of one. The server gives each the type of the column that it meets.
type statement struct{ args []string }

func (s *statement) row(columns []database.Column, values ...schemas.Value) string {
	marks := make([]string, len(values))
	for i, v := range values {
		s.args = append(s.args, printed.ForPostgres(columns[i].Type, v))
		marks[i] = "$" + strconv.Itoa(len(s.args))
	}
	return "(" + strings.Join(marks, ", ") + ")"
}

func (s *statement) page(q database.Query) string {
	key, first := keyList(q, ""), "t."+quote(q.Columns[0].Name)
	conditions := []string{"(" + key + ") IS NOT NULL"}
	if q.After != nil {
		conditions = append(conditions, "("+key+") > "+s.row(q.Columns, q.After...))
	}
	for i, bound := range []schemas.Value{q.From, q.To} {
		if bound.State() == schemas.Present {
			conditions = append(conditions, first+[]string{" >= ", " < "}[i]+s.row(q.Columns, bound))
		}
	}
	if q.Descending {
		key = keyList(q, " DESC")
	}
	return fmt.Sprintf("%s WHERE %s ORDER BY %s LIMIT %d", selectFrom(q), strings.Join(conditions, " AND "), key, q.Limit)
}

func (s *statement) lookUp(q database.Query, keys [][]schemas.Value) string {
	rows := make([]string, len(keys))
	for i, key := range keys {
		rows[i] = s.row(q.Columns, key...)
	}
	return fmt.Sprintf("%s WHERE (%s) IN (%s)", selectFrom(q), keyList(q, ""), strings.Join(rows, ", "))
}

func keyList(q database.Query, suffix string) string {
	names := make([]string, q.Keys)
	for i := range names {
		names[i] = "t." + quote(q.Columns[i].Name) + suffix
	}
	return strings.Join(names, ", ")
}

// selectFrom leaves out the tables that inherit from this one, whose changes go to topics of their own.
func selectFrom(q database.Query) string {
	selected := make([]string, len(q.Columns))
	for i, c := range q.Columns {
		if selected[i] = "t." + quote(c.Name); casts[c.Native] != "" {
			selected[i] += "::" + casts[c.Native]
		}
	}
	only := ""
	if len(q.Table.Storage) == 1 && strings.HasPrefix(q.Table.Storage[0].ID, q.Table.ID+":") {
		only = "ONLY "
	}
	return "SELECT " + strings.Join(selected, ", ") + " FROM " + only + quote(q.Table.Schema, q.Table.Name) + " AS t"
}
