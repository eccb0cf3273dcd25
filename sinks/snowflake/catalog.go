package snowflake

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
	"github.com/driftgate/driftgate/sinks/internal/staged"
)

// catalog runs DDL and reads definitions, all on one connection: only the session that has changed a table is sure to see it so.
type catalog struct {
	db *sql.DB
	// exempt has the names of Config.ExemptFrom.
	exempt []string
}

// named returns a query's rows by the names of their columns, in lower case.
func (c *catalog) named(ctx context.Context, sql string) (rows []map[string]string, err error) {
	s, err := connect(ctx, c.db)
	if err != nil {
		return nil, err
	}
	defer s.Release()
	result, err := s.query(ctx, sqlgen.Statement{SQL: sql})
	if hasNumber(err, noSuchObject) {
		return nil, fmt.Errorf("%w: %w", errMissing, s.explain(err))
	} else if err != nil {
		return nil, s.explain(err)
	}
	for _, cells := range staged.Texts(result) {
		row := map[string]string{}
		for i, name := range result.Columns {
			row[strings.ToLower(name)] = cells[i]
		}
		rows = append(rows, row)
	}
	return rows, nil
}

var errMissing = errors.New("no such object")

func (c *catalog) Define(ctx context.Context, sql string) error {
	s, err := connect(ctx, c.db)
	if err != nil {
		return err
	}
	defer s.Release()
	return s.exec(ctx, sql)
}

func (c *catalog) columns(ctx context.Context, name sinks.Name) ([]map[string]string, error) {
	return c.named(ctx, "DESCRIBE TABLE "+dialect{}.table(name))
}

func (c *catalog) Describe(ctx context.Context, name sinks.Name) (*staged.Table, error) {
	rows, err := c.columns(ctx, name)
	if errors.Is(err, errMissing) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("describe %s: %w", name, err)
	}
	table := &staged.Table{}
	for _, row := range rows {
		if row["kind"] != "COLUMN" { // a virtual column, which cannot be written
			continue
		}
		native, _, _ := strings.Cut(row["type"], " COLLATE ")
		table.Columns = append(table.Columns, sinks.Column{Name: row["name"], Type: typeOf(native), Native: native})
		if row["null?"] == "N" {
			table.Required = append(table.Required, row["name"])
		}
	}
	return table, nil
}

// listing returns a table's row of SHOW TABLES, which needs no running warehouse.
func (c *catalog) listing(ctx context.Context, name sinks.Name) (map[string]string, error) {
	rows, err := c.named(ctx, "SHOW TABLES LIKE "+dialect{}.Text(name.Table)+" IN SCHEMA "+dialect{}.Quote(name.Schema))
	for _, row := range rows {
		if row["name"] == name.Table { // LIKE ignores case, and has wildcards.
			return row, nil
		}
	}
	return nil, err
}

func (c *catalog) ListedRows(ctx context.Context, name sinks.Name) (int64, error) {
	row, err := c.listing(ctx, name)
	if row["rows"] == "" {
		return 0, err
	}
	return strconv.ParseInt(row["rows"], 10, 64)
}

// token is a string, a quoted name or a plain one, with the bracket that makes it a function's.
var token = regexp.MustCompile(`'(?:[^']|'')*'|"(?:[^"]|"")*"|[\w$]+\(?`)

// ClusteringKey reads one such as LINEAR(to_date(made), "Region").
func (c *catalog) ClusteringKey(ctx context.Context, name sinks.Name) (columns []string, err error) {
	row, err := c.listing(ctx, name)
	for _, word := range token.FindAllString(row["cluster_by"], -1) {
		if word[0] == '"' {
			columns = append(columns, strings.ReplaceAll(word[1:len(word)-1], `""`, `"`))
		} else if word[0] != '\'' && !strings.HasSuffix(word, "(") {
			columns = append(columns, strings.ToUpper(word))
		}
	}
	return columns, err
}

// Guards asks twice: DESCRIBE shows any role the masks that are set directly, and only the owner is shown those set by tags, and row policies.
func (c *catalog) Guards(ctx context.Context, name sinks.Name) (staged.Guards, error) {
	guards := staged.Guards{Masks: map[string]staged.Mask{}}
	mask := func(column, policy string) {
		guards.Masks[column] = staged.Mask{Policy: policy, Exempt: slices.ContainsFunc(c.exempt, func(given string) bool {
			return strings.EqualFold(lastPart(strings.TrimSpace(given)), lastPart(policy))
		})}
	}
	columns, err := c.columns(ctx, name)
	if err != nil {
		return guards, err
	}
	for _, row := range columns {
		if row["policy name"] != "" {
			mask(row["name"], row["policy name"])
		}
	}
	references, err := c.named(ctx, "SELECT policy_name, policy_kind, ref_column_name FROM TABLE(INFORMATION_SCHEMA.POLICY_REFERENCES("+
		"REF_ENTITY_NAME => "+dialect{}.Text(dialect{}.table(name))+", REF_ENTITY_DOMAIN => 'TABLE'))")
	if _, refused := errors.AsType[*staged.Refusal](err); refused { // The role, or the edition, may not ask.
		return guards, nil
	}
	for _, row := range references {
		switch row["policy_kind"] {
		case "MASKING_POLICY":
			mask(row["ref_column_name"], row["policy_name"])
		case "ROW_ACCESS_POLICY":
			guards.RowPolicy = row["policy_name"]
		}
	}
	return guards, err
}

func lastPart(name string) string {
	return strings.Trim(name[strings.LastIndexByte(name, '.')+1:], `"`)
}
