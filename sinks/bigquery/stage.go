package bigquery

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	bq "cloud.google.com/go/bigquery"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
	"github.com/driftgate/driftgate/sinks/internal/staged"
)

// stagingLife is when a killed process's staging table goes.
const stagingLife = 6 * time.Hour

// Stage loads a new table each time, since BigQuery rations the loads of each table.
func (s *session) Stage(ctx context.Context, stage *sqlgen.Stage) (string, error) {
	file, err := encode(stage)
	if err != nil {
		return "", err
	}
	schema := make(bq.Schema, len(stage.Fields))
	for i := range schema {
		schema[i] = &bq.FieldSchema{Name: staged.FieldName(i), Type: bq.StringFieldType}
	}
	table := s.table(sinks.Name{Schema: dialect{}.Identifier(s.books), Table: "_dg_stage_" + rand.Text()})
	s.staging = append(s.staging, table)
	creating, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	err = table.Create(creating, &bq.TableMetadata{Schema: schema, ExpirationTime: time.Now().Add(stagingLife)})
	if err != nil && !hasStatus(err, http.StatusConflict) { // a conflict is with this call's own first try
		return "", explain(err)
	}
	err = repeat(ctx, func() error { return s.load(ctx, table, schema, file) })
	if job, ended := errors.AsType[*jobError](err); ended && job.cause.Reason == "invalid" { // its message may quote a row
		return "", fmt.Errorf("load job %s could not read the batch; BigQuery's job history has the cause", job.id)
	}
	return dialect{}.Quote(table.DatasetID) + "." + dialect{}.Quote(table.TableID), explain(err)
}

func (s *session) load(ctx context.Context, table *bq.Table, schema bq.Schema, file []byte) error {
	_, err := s.runJob(ctx, uploadTime, func(ctx context.Context, id string) (*bq.Job, error) {
		source := bq.NewReaderSource(bytes.NewReader(file))
		source.SourceFormat, source.Schema = bq.JSON, schema
		loader := table.LoaderFrom(source)
		loader.JobID, loader.Labels = id, jobLabels
		loader.CreateDisposition, loader.WriteDisposition = bq.CreateNever, bq.WriteAppend
		return loader.Run(ctx)
	})
	return err
}

// encode writes a stage as lines of JSON.
func encode(stage *sqlgen.Stage) ([]byte, error) {
	keys := make([]string, len(stage.Fields))
	for i := range keys {
		keys[i] = `"` + staged.FieldName(i) + `":`
	}
	var file, text []byte
	for _, row := range stage.Picked {
		start := len(file)
		file = append(file, '{')
		for i := range stage.Fields {
			file = append(file, keys[i]...)
			if v := stage.Value(&stage.Fields[i], row); v.State() == schemas.Present {
				text = schemas.AppendFormat(text[:0], stage.Fields[i].Type, v)
				file = append(appendString(file, text), ',')
			} else {
				file = append(file, "null,"...)
			}
		}
		if file = append(file[:len(file)-1], '}', '\n'); len(file)-start > maxRowBytes {
			return nil, &sinks.DataError{Reason: "the row is larger than the 100 MB that BigQuery loads"}
		}
	}
	return file, nil
}

func appendString(file, text []byte) []byte {
	const hex = "0123456789abcdef"
	file = append(file, '"')
	for _, c := range text {
		switch {
		case c == '"' || c == '\\':
			file = append(file, '\\', c)
		case c < ' ':
			file = append(file, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
		default:
			file = append(file, c)
		}
	}
	return append(file, '"')
}
