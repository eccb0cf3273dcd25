package snowflake

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
	sf "github.com/snowflakedb/gosnowflake/v2"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
	"github.com/driftgate/driftgate/sinks/internal/staged"
)

// valueMark starts each value in a file. Whatever a value is, it then cannot be
// taken for NULL, and a row of one NULL is not an empty line.
const valueMark = '='

// upload is the SQL that stages one file, through a temporary table's own stage.
// Both end with the session, so a killed process leaves nothing behind.
type upload struct{ table, create, put, copy, relation string }

func newUpload(schema, unique string, fields int) upload {
	name := "_DG_STAGE_" + unique
	table, stage := schema+"."+name, "@"+schema+".%"+name
	columns, values := make([]string, fields), make([]string, fields)
	for i := range fields {
		columns[i] = fmt.Sprintf("r%d VARCHAR", i)
		values[i] = fmt.Sprintf("SUBSTR(r%d, 2) AS %s", i, staged.FieldName(i))
	}
	// The driver would upload a local file of this name instead of the stream, if there were one.
	file := name + ".csv.gz"
	return upload{
		table:  table,
		create: "CREATE TEMPORARY TABLE " + table + " (" + strings.Join(columns, ", ") + ")",
		put:    "PUT 'file://" + file + "' " + stage + " AUTO_COMPRESS = FALSE SOURCE_COMPRESSION = GZIP OVERWRITE = TRUE",
		copy: "COPY INTO " + table + " FROM " + stage + ` FILE_FORMAT = (TYPE = CSV COMPRESSION = GZIP ` +
			`FIELD_OPTIONALLY_ENCLOSED_BY = '"' NULL_IF = ('N')) ON_ERROR = ABORT_STATEMENT PURGE = TRUE`,
		relation: "(SELECT " + strings.Join(values, ", ") + " FROM " + table + ") AS staged",
	}
}

func (s *session) Stage(ctx context.Context, stage *sqlgen.Stage) (string, error) {
	file, err := encode(stage)
	if err != nil {
		return "", err
	}
	u := newUpload(s.books, rand.Text(), len(stage.Fields))
	s.temporary = append(s.temporary, u.table)
	if err := s.exec(ctx, u.create); err != nil {
		return "", err
	}
	if err := s.exec(sf.WithFilePutStream(ctx, file), u.put); err != nil {
		return "", err
	}
	result, err := s.query(ctx, sqlgen.Statement{SQL: u.copy})
	if err != nil {
		return "", s.explain(err)
	}
	// COPY succeeds even if it finds no file.
	at := slices.IndexFunc(result.Columns, func(name string) bool { return strings.EqualFold(name, "rows_loaded") })
	if rows := staged.Texts(result); at < 0 || len(rows) != 1 || rows[0][at] != strconv.Itoa(len(stage.Picked)) {
		return "", fmt.Errorf("COPY did not load the %d rows that were uploaded", len(stage.Picked))
	}
	return u.relation, nil
}

// encode writes a stage as gzipped CSV.
func encode(stage *sqlgen.Stage) (*bytes.Buffer, error) {
	var file bytes.Buffer
	zipped, err := gzip.NewWriterLevel(&file, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	var line, text []byte
	for _, row := range stage.Picked {
		line = line[:0]
		for i := range stage.Fields {
			if v := stage.Value(&stage.Fields[i], row); v.State() == schemas.Present {
				text = schemas.AppendFormat(text[:0], stage.Fields[i].Type, v)
				line = append(appendQuoted(line, text), ',')
			} else {
				line = append(line, 'N', ',')
			}
		}
		line[len(line)-1] = '\n'
		if _, err := zipped.Write(line); err != nil {
			return nil, err
		}
	}
	return &file, zipped.Close()
}

func appendQuoted(line, text []byte) []byte {
	line = append(line, '"', valueMark)
	for {
		before, after, found := bytes.Cut(text, []byte{'"'})
		if line = append(append(line, before...), '"'); !found {
			return line
		}
		line, text = append(line, '"'), after
	}
}
