package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/framing"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources"
)

// sampleDepth is how far from a partition's end the search for a record begins. The last may be a tombstone.
const sampleDepth = 10

// table is what one topic's records look like.
type table struct {
	topic  string
	policy policy.Table
	shape  schemas.Shape
	arrays []string
	// plain is set for records that are not Debezium's.
	plain bool
	// source and database are zero if there was no record to tell.
	source   schemas.PositionKind
	database string
	// origin is the source's table, as schema.table or MySQL's database.table. A transform can make it differ from the topic's.
	origin string
	// sampled is the time of the record that was decoded.
	sampled time.Time
	// garbled names the arrays that look, in that record, as if they had several dimensions.
	garbled []string
	// textTimes is set if that record has its times of day as text.
	textTimes bool
}

// checkSchemas decodes a recent record of each topic, as `run` would, and returns the tables that it could make out.
func (d *doctor) checkSchemas(ctx context.Context, p *config.Pipeline, topics []string) (tables []table) {
	if len(topics) == 0 || d.subjects == nil && d.config.Registry.URL != "" && d.config.Registry.GlueRegion == "" {
		return nil
	}
	samples, err := ask(ctx, func(ctx context.Context) (map[string]*kgo.Record, error) { return d.sample(ctx, topics) })
	if err != nil {
		d.add(Warning, "records", "could not fetch a record of every topic: "+oneLine(err), "check that each partition has a leader, and run doctor again")
	}
	var faults []string
	for _, topic := range topics {
		t, err := ask(ctx, func(ctx context.Context) (*table, error) { return d.describe(ctx, p, topic, samples[topic]) })
		if err != nil {
			faults = append(faults, fmt.Sprintf("%s (%s)", topic, oneLine(err)))
		} else if t != nil {
			tables = append(tables, *t)
		}
	}
	d.addFor(faults, Error, "records", "the latest records of some topics cannot be read",
		"check the connector's converter, registry.url and registry.id_bytes, or leave these topics out of the pipeline")
	d.okUnlessFound("records", fmt.Sprintf("decoded a recent record of each topic that has one (%d of %d)", len(samples), len(topics)))
	return tables
}

// sample finds each topic's latest record that has a value.
func (d *doctor) sample(ctx context.Context, topics []string) (map[string]*kgo.Record, error) {
	starts, err := d.admin.ListStartOffsets(ctx, topics...)
	if err != nil {
		return nil, err
	}
	ends, err := d.admin.ListEndOffsets(ctx, topics...)
	if err != nil {
		return nil, err
	}
	from, until := map[sources.Partition]int64{}, map[sources.Partition]int64{}
	ends.Each(func(end kadm.ListedOffset) {
		if start, _ := starts.Lookup(end.Topic, end.Partition); end.Err == nil && end.Offset > start.Offset {
			p := sources.Partition{Topic: end.Topic, Number: end.Partition}
			from[p], until[p] = max(start.Offset, end.Offset-sampleDepth), end.Offset
		}
	})
	samples := map[string]*kgo.Record{}
	err = clients.Peek(ctx, d.options, from, func(p sources.Partition, r *kgo.Record) bool {
		if latest := samples[p.Topic]; len(r.Value) > 0 && !r.Attrs.IsControl() && (latest == nil || isLater(r, latest)) {
			samples[p.Topic] = r
		}
		return r.Offset+1 >= until[p]
	})
	return samples, cmp.Or(err, ends.Error())
}

// isLater settles a tie, so that two runs find the same.
func isLater(a, b *kgo.Record) bool {
	return cmp.Or(a.Timestamp.Compare(b.Timestamp), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset)) > 0
}

// describe returns nil for a topic that holds no rows, or of which nothing is known. The record may be nil.
func (d *doctor) describe(ctx context.Context, p *config.Pipeline, topic string, record *kgo.Record) (*table, error) {
	route, _ := p.Route(topic)
	t := &table{topic: topic, policy: p.For(route.Table), origin: route.Table}
	key, value, err := d.resolve(ctx, topic, record)
	if err != nil || value.Schema == nil {
		return nil, err
	}
	plan, err := schemas.Compile(key.Schema, value.Schema, schemas.Options{
		Exclude: t.policy.Excludes, Placeholder: p.Debezium.UnavailableValuePlaceholder, Binary: p.Debezium.BinaryHandlingMode,
		DeletedField: p.Debezium.DeletedField,
		Expand: func(path string, array bool) bool {
			if array && !slices.Contains(t.arrays, path) {
				t.arrays = append(t.arrays, path)
			}
			return t.policy.Expands(path, array)
		},
	})
	if err != nil || !plan.Rows() {
		return nil, err
	}
	var event schemas.Event
	if record != nil {
		if err := plan.Decode(key.Body, value.Body, new(schemas.Arena), &event); err != nil {
			return nil, err
		}
		t.sampled = record.Timestamp
		t.garbled = garbledArrays(key, value, t.arrays)
		t.textTimes = hasTextTimes(plan.Shape(), event, value.Body)
	}
	if len(event.Table) > 0 {
		t.origin = cmp.Or(string(event.Schema), string(event.Database)) + "." + string(event.Table)
	}
	t.shape, t.plain, t.source, t.database = plan.Shape(), !plan.Debezium(), event.Position.Kind, string(event.Database)
	return t, nil
}

// resolve finds a record's schemas or, with no record, the registry's latest for the topic's values.
func (d *doctor) resolve(ctx context.Context, topic string, sample *kgo.Record) (key, value framing.Part, err error) {
	if sample == nil {
		if d.subjects[topic+"-value"] {
			value.Schema, err = d.registry.Latest(ctx, topic+"-value")
		}
		return key, value, err
	}
	record := &sources.Record{Key: sample.Key, Value: sample.Value}
	for _, h := range sample.Headers {
		record.Headers = append(record.Headers, sources.Header(h))
	}
	reader := d.registry.Reader()
	reader.SetTopic(topic)
	return framing.Split(ctx, reader, record, framing.HasIDs(record.Headers))
}
