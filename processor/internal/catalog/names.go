package catalog

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

const reservedPrefix = "_dg_"

// The bookkeeping columns that only the gate fills.
const (
	OpColumn         = "_dg_op"
	SourceTimeColumn = "_dg_source_time"
	PartitionColumn  = "_dg_partition"
	OffsetColumn     = "_dg_offset"
	IndexColumn      = "_dg_index"
	DeletedAtColumn  = "_dg_deleted_at"
	SyncedAtColumn   = "_dg_synced_at"
)

// Moment is the type of the bookkeeping columns that hold a time.
var Moment = schemas.Type{Kind: schemas.TimestampTZ, Scale: 6}

func isReserved(name string) bool { return strings.HasPrefix(strings.ToLower(name), reservedPrefix) }

// Bookkeeping lists the bookkeeping columns of the destination, or of a child table.
func (s *State) Bookkeeping(child string) []sinks.Column {
	text, integer := schemas.Type{Kind: schemas.Text}, schemas.Type{Kind: schemas.Int, Size: 32}
	var columns []sinks.Column
	add := func(wanted bool, name string, t schemas.Type) {
		if wanted {
			columns = append(columns, sinks.Column{Name: name, Type: t})
		}
	}
	main, appended := child == "", s.Mode() == policy.Append
	add(s.HasSource(), sinks.SourceColumn, text)
	add(!main, IndexColumn, integer)
	add(main && s.Mode() == policy.SoftDelete, sinks.DeletedColumn, schemas.Type{Kind: schemas.Bool})
	add(main && appended, OpColumn, text)
	add(main && appended, SourceTimeColumn, Moment)
	add(appended, PartitionColumn, integer)
	add(appended, OffsetColumn, schemas.Type{Kind: schemas.Int, Size: 64})
	add(true, sinks.PositionColumn, schemas.Type{Kind: schemas.Bytes})
	add(main, sinks.UnavailableColumn, text)
	add(main && s.SyncedAt && s.Mode() == policy.SoftDelete, DeletedAtColumn, Moment)
	add(main && s.SyncedAt, SyncedAtColumn, Moment)
	return columns
}

// Names returns the tables that a Case may touch, by child: those that the
// state has, and those that the shape would add.
func (c Case) Names() map[string]sinks.Name {
	names := maps.Clone(c.State.Tables)
	if !c.State.Exists() {
		names[""] = Destination(c.Policy, c.Seen.Name, c.Dialect)
	}
	for _, child := range c.Seen.Shape.Children() {
		if _, known := names[child]; !known {
			names[child] = childName(names[""], child, c.Dialect)
		}
	}
	return names
}

func childName(parent sinks.Name, child string, dialect sinks.Dialect) sinks.Name {
	return sinks.Name{Schema: parent.Schema, Table: dialect.Identifier(parent.Table + "_" + child)}
}

// notInTopic matches what Debezium turns into an underscore to make a topic's name.
var notInTopic = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// Destination fills a policy's destination template.
func Destination(p policy.Table, source SourceName, dialect sinks.Dialect) sinks.Name {
	schema, table, qualified := strings.Cut(p.Name, ".")
	if !qualified {
		schema, table = "public", p.Name
	}
	// The record has the exact spelling of what the topic's name only approximates.
	sourceSchema := cmp.Or(source.Schema, source.Database)
	if notInTopic.ReplaceAllString(sourceSchema+"."+source.Table, "_") == p.Name {
		schema, table = sourceSchema, source.Table
	}
	topicParts := strings.Split(source.Topic, ".")
	fill := strings.NewReplacer(
		"{schema}", schema, "{table}", table, "{topic}", strings.Join(topicParts, "_"),
		"{db}", cmp.Or(source.Database, topicParts[max(0, len(topicParts)-3)]),
	)
	schemaTemplate, tableTemplate, qualified := strings.Cut(p.Destination, ".")
	if !qualified {
		schemaTemplate, tableTemplate = "{schema}", p.Destination
	}
	return sinks.Name{Schema: dialect.Identifier(fill.Replace(schemaTemplate)), Table: dialect.Identifier(fill.Replace(tableTemplate))}
}

// columnName returns the destination name for a source column. It is the
// source's own, unless that is reserved or belongs to a slot of another column than self.
func (d *draft) columnName(c schemas.Column, self SlotID) string {
	base := c.Name
	if c.Child != "" {
		base = strings.TrimPrefix(c.Name, c.Child+".")
		if slices.ContainsFunc(d.next.Key, func(id SlotID) bool { return d.dialect.SameName(d.next.Slot(id).Name, d.dialect.Identifier(base)) }) {
			base = c.Child + "_" + base
		}
	}
	if isReserved(base) {
		base = "source" + base
	}
	name := d.dialect.Identifier(base)
	if id := d.slotNamed(c.Child, name); id != 0 && id != self && d.next.Slot(id).Source != c.Name {
		sum := sha256.Sum256([]byte(c.Name))
		return d.dialect.Identifier(fmt.Sprintf("%s_%x", base, sum[:3]))
	}
	return name
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// siblingOf returns the column that takes c's values when its type is split off.
func siblingOf(c schemas.Column) schemas.Column {
	c.Name += "__" + strings.Trim(notInName.ReplaceAllString(c.Type.String(), "_"), "_")
	return c
}
