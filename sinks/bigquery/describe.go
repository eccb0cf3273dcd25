package bigquery

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	bq "cloud.google.com/go/bigquery"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/staged"
)

func (w *warehouse) table(name sinks.Name) *bq.Table {
	return w.client.Dataset(name.Schema).Table(name.Table)
}

func (w *warehouse) Describe(ctx context.Context, name sinks.Name) (*staged.Table, error) {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	metadata, err := w.table(name).Metadata(ctx, bq.WithMetadataView(bq.BasicMetadataView))
	if hasStatus(err, http.StatusNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("describe %s: %w", name, explain(err))
	}
	table := &staged.Table{}
	for _, field := range metadata.Schema {
		table.Columns = append(table.Columns, columnOf(field))
		if field.Collation != "" {
			table.Collated = append(table.Collated, field.Name)
		}
		if field.Required {
			table.Required = append(table.Required, field.Name)
		}
	}
	if metadata.Clustering != nil {
		table.Clustering = metadata.Clustering.Fields
	}
	if p := metadata.TimePartitioning; p != nil {
		table.Pinned = append(table.Pinned, p.Field)
	}
	if p := metadata.RangePartitioning; p != nil {
		table.Pinned = append(table.Pinned, p.Field)
	}
	return table, nil
}

// ListedRows implements staged.Session.
func (w *warehouse) ListedRows(ctx context.Context, name sinks.Name) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	metadata, err := w.table(name).Metadata(ctx, bq.WithMetadataView(bq.StorageStatsMetadataView))
	if err != nil {
		return 0, explain(err)
	}
	return int64(metadata.NumRows), nil
}

// Cluster implements staged.ClusteringSession. BigQuery has no DDL for it.
func (w *warehouse) Cluster(ctx context.Context, name sinks.Name, columns []string) error {
	return explain(repeat(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, callTime)
		defer cancel()
		_, err := w.table(name).Update(ctx, bq.TableMetadataToUpdate{Clustering: &bq.Clustering{Fields: columns}}, "")
		return err
	}))
}

func columnOf(field *bq.FieldSchema) sinks.Column {
	c := sinks.Column{Name: field.Name, Type: schemas.Type{Kind: schemas.Other}, Native: nativeName(field)}
	for t, name := range typeNames {
		if name == c.Native {
			c.Type = t
		}
	}
	switch {
	case c.Type.Kind == schemas.Other:
	case field.MaxLength > 0:
		c.Type.Size, c.Native = int(field.MaxLength), fmt.Sprintf("%s(%d)", c.Native, field.MaxLength)
	case field.Precision > 0 && c.Type.Kind == schemas.Decimal:
		c.Type.Size, c.Type.Scale = int(field.Precision), int(field.Scale)
		c.Native = fmt.Sprintf("%s(%d,%d)", c.Native, field.Precision, field.Scale)
	}
	return c
}

// sqlNames has the types that the API names otherwise than SQL does.
var sqlNames = map[bq.FieldType]string{bq.BooleanFieldType: "BOOL", bq.IntegerFieldType: "INT64", bq.FloatFieldType: "FLOAT64"}

func nativeName(field *bq.FieldSchema) string {
	name := cmp.Or(sqlNames[field.Type], string(field.Type))
	if field.Type == bq.RecordFieldType {
		members := make([]string, len(field.Schema))
		for i, member := range field.Schema {
			members[i] = dialect{}.Quote(member.Name) + " " + nativeName(member)
		}
		name = "STRUCT<" + strings.Join(members, ", ") + ">"
	}
	if field.RangeElementType != nil {
		name = "RANGE<" + string(field.RangeElementType.Type) + ">"
	}
	if field.Repeated {
		name = "ARRAY<" + name + ">"
	}
	return name
}
