package executor

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/decode"
	"github.com/driftgate/driftgate/processor/internal/mask"
	"github.com/driftgate/driftgate/processor/internal/report"
	"github.com/driftgate/driftgate/processor/internal/sidetopics"
	"github.com/driftgate/driftgate/processor/internal/store"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources"
)

// Pipeline is what the tables of a pipeline share. Fields without a comment are those of processor.Config.
type Pipeline struct {
	Name, Group, Member      string
	Policy                   policy.Policy
	PauseGroups, NamedTopics []string
	Placeholder, Binary      string
	DeletedField             string

	MaskKey     *mask.Key
	Registry    *registry.Client
	Warehouse   *store.Warehouse
	Publisher   report.Publisher
	DeadLetters sources.DeadLetters
	SideTopics  *sidetopics.Watcher
	// Catalog is nil where there is no source to read.
	Catalog  *Catalog
	OnCommit func(Commit)
	// MinSplit is the least number of records in a batch that is decoded ahead, or 0 for no batch.
	MinSplit int
	// Paged is the sink, or nil if no backlog is worth packing for it.
	Paged sinks.Paged
}

// Commit describes a transaction that was committed.
type Commit struct {
	Table string
	assemble.Stats
	Rejected, Unavailable int
	Writing               time.Duration
	// DecodedAhead is set if it was assembled while the one before was being written, and Packed if from more than one batch could hold.
	DecodedAhead, Packed bool
}

// Setup returns what the configuration says of a table.
func (p *Pipeline) Setup(route policy.Route) *decide.Setup {
	setup := &decide.Setup{
		Pipeline: p.Name, Member: p.Member, Group: p.Group, PauseGroups: p.PauseGroups, NamedTopics: p.NamedTopics,
		Route: route, Policy: p.Policy.For(route.Table), PolicyHash: p.Policy.Hash(),
		Dialect: p.Warehouse.Dialect(), HoldsRows: p.Warehouse.HoldsRows(), CanReject: p.DeadLetters != nil,
		PolicyOf: p.Policy.For, GuardsColumns: len(p.Policy.ExcludeColumns)+len(p.Policy.MaskColumns) > 0,
		Named: named(p.Policy, route.Table), MaskKey: p.MaskKey,
		SelectsRows: p.Warehouse.SelectsRows(), HasSource: p.Catalog != nil, Binary: p.Binary,
	}
	if override, ok := p.Policy.Tables[route.Table]; ok {
		setup.Override = &override
	}
	if !setup.HoldsRows {
		setup.Policy.WriteMode = policy.Append // a handler gets each record, unfolded
		setup.Policy.SyncedAt = new(false)
	}
	return setup
}

func named(p policy.Policy, table string) catalog.Named {
	isGlob := func(name string, _ []string) bool { return strings.ContainsAny(name, "*?[") }
	exact := maps.Clone(p.MaskColumns)
	maps.DeleteFunc(exact, isGlob)
	found := catalog.Named{Masked: policy.Policy{MaskColumns: exact}.For(table).Masked, Strays: map[string][]string{}}
	_, bare, _ := strings.Cut(table, ".")
	for _, byTable := range []map[string][]string{p.ExcludeColumns, p.MaskColumns} {
		for name, columns := range byTable {
			if !isGlob(name, nil) && (catalog.IsSlip(name, table) || catalog.IsSlip(name, bare)) {
				found.Strays[name] = append(found.Strays[name], columns...)
			}
		}
	}
	return found
}

// Table returns a table that is not claimed yet.
func (p *Pipeline) Table(route policy.Route) *Table {
	setup := p.Setup(route)
	decoder := p.decoder(setup.Policy)
	return &Table{
		OnHang:   func(error) {},
		pipeline: p, setup: setup, policy: setup.PolicyUnder(nil), decoder: decoder, assembler: assemble.New(decoder),
		store: p.Warehouse.Table(sinks.TableID{Pipeline: p.Name, Table: route.ID}),
	}
}

func (p *Pipeline) decoder(of policy.Table) *decode.Decoder {
	return decode.New(p.Registry, decode.Options{Policy: of, MaskKey: p.MaskKey, Placeholder: p.Placeholder, Binary: p.Binary, DeletedField: p.DeletedField})
}

// stamped notes in the messages of an outbox how far the control topic has got. By
// that a later owner knows that they were published, even once their IDs are forgotten.
func (p *Pipeline) stamped(messages []control.Message) []control.Message {
	messages = slices.Clone(messages)
	p.Publisher.Control.View(func(s *control.State) {
		for i := range messages {
			messages[i].Offset = s.Next()
		}
	})
	return messages
}

// tables lists those that are known to have had a topic.
func (p *Pipeline) tables() (names []string) {
	p.Publisher.Control.View(func(s *control.State) {
		for _, id := range s.Pipeline(p.Name).FirstTables {
			parts := strings.Split(id, ".")
			names = append(names, strings.Join(parts[max(len(parts)-2, 0):], "."))
		}
		for _, status := range s.Pipeline(p.Name).Tables {
			names = append(names, status.Table)
		}
	})
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (p *Pipeline) logged(id string) (found bool) {
	p.Publisher.Control.View(func(s *control.State) { _, found = s.Offset(id) })
	return found
}
