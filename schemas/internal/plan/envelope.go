package plan

import (
	"errors"
	"slices"

	"github.com/driftgate/driftgate/schemas/internal/avro"
	"github.com/driftgate/driftgate/schemas/internal/debezium"
)

func (b *builder) compileEnvelope(p *Plan) {
	for _, f := range p.value.schema.Root.Required().Fields {
		inner, optional := f.Node.Unwrap()
		s := step{optional: optional, node: inner, label: fieldLabel(f.Name)}
		switch {
		case f.Name == "after":
			s.action, s.steps = readAfter, b.rowSteps(inner.Fields, false)
		case f.Name == "before" && inner.Type == avro.Record:
			b.skipped[f] = p.key.schema != nil
			s.action = findBefore
			for _, column := range inner.Fields {
				s.steps = append(s.steps, skipping(column, fieldLabel("before."+column.Name)))
			}
		case f.Name == "source" && inner.Type == avro.Record:
			s.action, s.steps = readRecord, b.sourceSteps(inner)
		case f.Name == "op":
			s = b.metaStep(f, debezium.MetadataField{Slot: debezium.SlotOp, IsText: true})
		default:
			s = b.skipStep(f, s.label)
		}
		p.value.steps = append(p.value.steps, s)
	}
	if at := slices.IndexFunc(p.value.steps, func(s step) bool { return s.action == findBefore }); at >= 0 && p.key.schema == nil {
		p.before = b.beforeSteps(p.value.steps[at].node)
	}
}

func (b *builder) sourceSteps(source *avro.Node) []step {
	steps := make([]step, len(source.Fields))
	for i, f := range source.Fields {
		meta, used := debezium.SourceFields[f.Name]
		if !used && b.Connector == debezium.Oracle {
			meta, used = debezium.OracleFields[f.Name]
		}
		used = used && (meta.Slot != debezium.SlotServer || b.Connector == debezium.MySQL) // Only its DDL topic is read.
		if used && (meta.Slot != debezium.SlotSequence || b.Connector == debezium.Postgres || source.Field("txId") != nil && source.Field("lsn") != nil) {
			steps[i] = b.metaStep(f, meta)
		} else {
			steps[i] = b.skipStep(f, fieldLabel(f.Name))
		}
	}
	return steps
}

// metaStep reads a field that has the expected type, and skips any other.
func (b *builder) metaStep(f *avro.Field, meta debezium.MetadataField) step {
	inner, optional := f.Node.Unwrap()
	s := step{optional: optional, slot: meta.Slot, label: fieldLabel(f.Name)}
	switch {
	case meta.IsText && inner.Type == avro.String:
		s.action = readMetaText
	case !meta.IsText && (inner.Type == avro.Int || inner.Type == avro.Long):
		s.action = readMetaLong
	case inner.Type == avro.Boolean && (meta.Slot == debezium.SlotDeleted || meta.Slot == debezium.SlotSnapshot):
		s.action = readMetaBool
	default:
		return b.skipStep(f, s.label)
	}
	return s
}

// beforeSteps reads the old row, which is all that a delete says in a table with no key.
func (b *builder) beforeSteps(before *avro.Node) []step {
	old := *b
	old.shape, old.children, old.visited = Shape{}, 0, 0
	steps := old.rowSteps(before.Fields, false)
	same := func(x, y Column) bool { return x.Name == y.Name && x.Child == y.Child && x.Type == y.Type }
	if old.err != nil || !slices.EqualFunc(old.shape.Columns, b.shape.Columns, same) {
		b.fail(errors.New("the envelope's before and after have different columns: look at the connector's transforms"))
	}
	return steps
}
