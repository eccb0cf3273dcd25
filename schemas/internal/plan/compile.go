package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schemas/internal/avro"
	"github.com/driftgate/driftgate/schemas/internal/codec"
	"github.com/driftgate/driftgate/schemas/internal/connect"
	"github.com/driftgate/driftgate/schemas/internal/debezium"
)

// Options has the fields of schemas.Options, which documents them.
type Options struct {
	Exclude      func(column string) bool
	Expand       func(path string, array bool) bool
	Placeholder  string
	Binary       string
	DeletedField string
	Known        Shape
}

// Compile prepares to decode records with the given key and value schemas. A
// nil key schema is a null key, and a nil value schema is a tombstone.
func Compile(key, value *Schema, opts Options) (*Plan, error) {
	b, err := newBuilder(opts)
	if err != nil {
		return nil, err
	}
	p := &Plan{key: body{schema: key}, value: body{schema: value, transcoder: connect.Transcoder{Skipped: b.skipped}}, rows: true}
	var row *avro.Node
	if value != nil {
		root := value.Root.Required()
		if side, used := debezium.SideRecord(root); side {
			p.rows = false
			if used {
				p.document = b.JSON(root, debezium.Origin{}).Read
			}
			return p, nil
		}
		if debezium.IsCloudEvent(root) {
			return nil, debezium.ErrCloudEvents
		}
		if debezium.IsMongoDB(root) {
			return nil, debezium.ErrMongoDB
		}
		if row, err = b.findRow(p, root); err != nil {
			return nil, err
		}
	}
	b.addKeyColumns(key, row)
	if value != nil {
		b.encoding = value.Encoding
		b.compileValue(p, row)
	}
	if key != nil && b.err == nil {
		_, p.key.optional = asRecord(key.Root, "key")
		p.key.steps = b.keySteps(key, row)
	}
	if b.checkNames(); b.err != nil {
		return nil, b.err
	}
	p.shape, p.notices, p.children = b.shape, b.Notices, b.children
	return p, nil
}

func newBuilder(opts Options) (*builder, error) {
	mode, modeErr := debezium.BinaryModeOf(opts.Binary)
	placeholder, placeholderErr := debezium.PlaceholderOf(opts.Placeholder)
	return &builder{
		Chooser:     codec.NewChooser(debezium.UnknownConnector, mode),
		options:     opts,
		placeholder: placeholder,
		inKey:       map[string]bool{},
		skipped:     map[*avro.Field]bool{},
	}, errors.Join(modeErr, placeholderErr)
}

var errRawKey = errors.New("the key of a Debezium event is plain text, which does not say what its columns are: " +
	"set the connector's key.converter to an Avro converter, or to JsonConverter with key.converter.schemas.enable=true")

// findRow finds the record that holds the table's columns.
func (b *builder) findRow(p *Plan, root *avro.Node) (*avro.Node, error) {
	hasSource := root.Has("source", avro.Record)
	p.enveloped = root.Has("after", avro.Record) && root.Has("op", avro.String) && (hasSource || strings.HasSuffix(root.Name, "Envelope"))
	switch {
	case !p.enveloped:
		row, _ := asRecord(p.value.schema.Root, "value")
		return row, nil
	case p.key.schema != nil && p.key.schema.Encoding == RawText:
		return nil, errRawKey
	case hasSource:
		b.Connector = debezium.ConnectorOf(root.Field("source").Node.Required())
	}
	return root.Field("after").Node.Required(), nil
}

// asRecord wraps anything but a record in one that has a single field.
func asRecord(root *avro.Node, name string) (*avro.Node, avro.Nullability) {
	if inner, optional := root.Unwrap(); inner.Type == avro.Record && !debezium.IsLogicalType(inner) {
		return inner, optional
	}
	return &avro.Node{Type: avro.Record, Fields: []*avro.Field{{Name: name, Node: root}}}, avro.Nullability{}
}

func (b *builder) compileValue(p *Plan, row *avro.Node) {
	_, p.value.optional = asRecord(p.value.schema.Root, "value")
	if len(row.Fields) > maxFields {
		b.fail(errManyColumns)
		return
	}
	if !p.enveloped {
		p.flattened = debezium.IsFlattened(row) || slices.ContainsFunc(row.Fields, b.isDeletedFlag)
		if p.value.steps = b.rowSteps(row.Fields, p.flattened); p.flattened && p.key.schema != nil {
			p.metadataOnly = metadataSteps(row, p.value.steps)
		}
		return
	}
	b.compileEnvelope(p)
}

// metadataSteps keeps a row's steps for metadata, and skips its other fields.
func metadataSteps(row *avro.Node, steps []step) []step {
	metadataOnly := slices.Clone(steps)
	for i, s := range metadataOnly {
		if s.action != readMetaLong && s.action != readMetaBool && s.action != readMetaText {
			metadataOnly[i] = step{action: skipValue, node: row.Fields[i].Node}
		}
	}
	return metadataOnly
}

func (b *builder) checkNames() {
	seen := make(map[string]bool, len(b.shape.Columns))
	for _, c := range b.shape.Columns {
		if seen[c.Name] {
			b.fail(fmt.Errorf("two fields would both be the column %q: preserve the nested one, or rename one at the source", c.Name))
		}
		seen[c.Name] = true
	}
}
