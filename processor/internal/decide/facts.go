package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/mask"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/internal/report"
	"github.com/driftgate/driftgate/processor/internal/sidetopics"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources"
)

// Facts is all that a decision about one table depends on.
type Facts struct {
	*Setup
	Orders   Orders
	Evidence Evidence

	// State, Progress and Live, the state's tables that exist, are the warehouse's.
	State       *catalog.State
	Progress    *order.Progress
	Live        map[string]*sinks.Table
	DeadLetters int
	// Emptied is set if the destination has no rows, although the progress says that it had some.
	Emptied bool

	// Logs are the table's partitions as they were at LogsAt. A table fed by single records has none.
	Logs   []sources.Log
	LogsAt time.Time
	Now    time.Time
	// Scans are those of the table's snapshots, while it is rebuilt from one.
	Scans []sidetopics.Scan
	// Statements is sidetopics.Watcher.Statements.
	Statements func(server, table string) (statements []sidetopics.Statement, made bool)
	// ReadsStatements is sidetopics.Watcher.Reads.
	ReadsStatements func(server string) bool
	// Tables lists those of the pipeline that are known to have had a topic.
	Tables func() []string
	// Logged reports whether the control topic has had a message with an ID.
	Logged func(id string) bool
}

// Setup is what the configuration says of a table.
type Setup struct {
	Pipeline, Member string
	// Group is the name by which other pipelines' stops hold this one, and PauseGroups those that its own hold.
	Group       string
	PauseGroups []string
	Route       policy.Route
	Policy      policy.Table
	PolicyHash  string
	// Override is the policy's entry under the table's exact name, or nil.
	Override    *policy.Override
	NamedTopics []string
	// PolicyOf gives that of any table of the pipeline, and GuardsColumns is set if any excludes or masks one.
	PolicyOf      func(table string) policy.Table
	GuardsColumns bool
	Named         catalog.Named
	// MaskKey is nil where there is none.
	MaskKey *mask.Key

	Dialect sinks.Dialect
	// HoldsRows is set where there is a sink, and CanReject where there is a dead-letter topic.
	HoldsRows, CanReject bool
	// SelectsRows is set for a sink that is a sinks.RowSelector.
	SelectsRows bool
	// HasSource is set where the source can be read, and Binary is the connector's binary.handling.mode.
	HasSource bool
	Binary    string
}

// Evidence is what decisions have needed so far. What is nil or false was not asked for.
type Evidence struct {
	// Tables has those of the tables in Decision.Names that exist.
	Tables map[string]*sinks.Table
	// Counts has the rows of the tables in Decision.Counted, or -1 where the sink cannot count.
	Counts map[sinks.Name]int64
	// HasRows has an answer for each of Decision.Selections.
	HasRows    []bool
	Peers      map[string]Peer
	Statements bool
	Logs       *LogEvidence
	FreshLogs  bool
	Trial      *Trial
	Replay     *Replayed
	Drained    bool
}

// Peer is what another table has stored.
type Peer struct {
	State    *catalog.State
	Progress *order.Progress
}

// LogEvidence is what the broker says of the places that a table's partitions are to be read from.
type LogEvidence struct {
	// Timestamps has that of each record that SuspectRecord names, or the zero time.
	Timestamps map[control.Origin]time.Time
	// EpochEnds has sources.Log.EpochEnd of the leader epoch that each partition's cursor has, where it has one.
	EpochEnds map[sources.Partition]int64
	// Spans has that of each of the Rivals.
	Spans map[string]Span
}

// Trial is the result of taking a record as far as a transaction that is rolled back.
type Trial struct {
	// Fault is what is still wrong with it, if anything.
	Fault *assemble.Fault
}

// Replayed is the result of a replay. Facts.DeadLetters counts those that are left.
type Replayed struct {
	Tried int
	// StillRejected is why the last of those that are left was not written, if the topic had it.
	StillRejected string
}

// Orders is what the control topic says of a table.
type Orders struct {
	// Held is set while any stop holds the table, and Stops are the open ones that are its own.
	Held  bool
	Stops []control.Message
	// Tasks are those that wait for the table's owner, oldest first.
	Tasks []control.Task
	// Allowances are the unexpired ones that apply to it, each with only its own approved changes.
	Allowances []control.Message
	// WasPresent is set for a table that was there at the pipeline's first start.
	WasPresent bool
	// Identity is the control topic's, or empty while that is out of reach.
	Identity string
}

// OrdersIn picks a table's orders, but for the Identity, out of the control topic's state.
func (s *Setup) OrdersIn(state *control.State, now time.Time) Orders {
	p, id := state.Pipeline(s.Pipeline), s.Route.ID
	o := Orders{
		Held:       p.Holds(id) || len(state.StopsOfGroup(s.Group)) > 0,
		WasPresent: len(p.Members) == 0 || slices.Contains(p.FirstTables, id),
	}
	for _, stop := range p.Stops {
		if stop.TableKey() == id {
			o.Stops = append(o.Stops, stop)
		}
	}
	for _, task := range p.Tasks {
		if task.Outcome == "" && task.TableKey() == id {
			o.Tasks = append(o.Tasks, task)
		}
	}
	o.Allowances = s.AllowancesAmong(p.Allowances, now)
	return o
}

// AllowancesAmong picks those for Orders.
func (s *Setup) AllowancesAmong(all []control.Message, now time.Time) (own []control.Message) {
	for _, allowance := range all {
		if s.Policy.Locked || !now.Before(allowance.Until) || !policy.Match(allowance.Table, s.Route.Table) {
			continue
		}
		approved := allowance.Approved
		allowance.Approved = nil
		for _, a := range approved {
			if a.Table == s.Route.Table {
				allowance.Approved = append(allowance.Approved, a)
			}
		}
		if len(allowance.Rules)+len(allowance.Approved) > 0 {
			own = append(own, allowance)
		}
	}
	return own
}

// approvalsOf lists the single changes of some allowances, the latest first, each with its allowance for its Rule.
func approvalsOf(allowances []control.Message) (all catalog.Approvals) {
	for _, allowance := range slices.Backward(allowances) {
		for _, a := range allowance.Approved {
			a.Rule = sourceOf(allowance)
			all = append(all, a)
		}
	}
	return all.Chained()
}

func sourceOf(allowance control.Message) string {
	return fmt.Sprintf("%s, by %s", allowance.ID, allowance.By)
}

// Halted reports whether an open stop keeps the table from being read at all.
func (o Orders) Halted() bool {
	return slices.ContainsFunc(o.Stops, func(stop control.Message) bool { return keepsFromReading(stop.Reason) })
}

func keepsFromReading(reason control.Reason) bool {
	return reason == control.ReasonDataGap || reason == control.ReasonStateLost || reason == control.ReasonConfig
}

// Report returns the wording of the table's messages, under one of its states.
func (s *Setup) Report(state *catalog.State) report.Table {
	return report.Table{Pipeline: s.Pipeline, Member: s.Member, Route: s.Route, Generation: state.Generation, CanRepair: s.HasSource}
}

func (f Facts) report() report.Table { return f.Report(f.State) }

// PolicyUnder returns the table's policy with the rules that are in force under some allowances.
func (s *Setup) PolicyUnder(allowances []control.Message) policy.Table {
	p := s.Policy
	p.Rules = maps.Clone(p.Rules)
	for _, allowance := range allowances {
		for kind, action := range allowance.Rules {
			p.Rules[kind] = policy.Rule{Action: action, Source: sourceOf(allowance)}
		}
	}
	for _, kind := range []schemas.ChangeKind{schemas.TableAdded, schemas.TableTruncated} { // Nothing tells one of these from another.
		p.Rules[kind] = approvalsOf(allowances).Over(p.Rules[kind], control.Change{Kind: kind})
	}
	for kind, rule := range p.Rules {
		if rule.Action == policy.Reject && !s.CanReject {
			p.Rules[kind] = policy.Rule{Action: policy.Pause, Source: rule.Source + ", with no dead-letter topic to reject to"}
		}
	}
	return p
}

// policyFor is PolicyUnder for one topic, which may be spared from the rule table_added.
func (f Facts) policyFor(topic string) policy.Table {
	p := f.PolicyUnder(f.Orders.Allowances)
	spared := f.Orders.WasPresent || f.Override != nil || slices.Contains(f.NamedTopics, topic)
	ruledByName := f.Override != nil && f.Override.Rules[schemas.TableAdded] != ""
	if spared && !ruledByName && p.Rules[schemas.TableAdded].Action != policy.Apply {
		p.Rules[schemas.TableAdded] = policy.Rule{Action: policy.Apply, Source: "it was there at the first start, or the configuration names it"}
	}
	return p
}

// caseOf gathers what the verdict on a shape depends on. Its Live is nil until the tables of its Names are in evidence.
func (f Facts) caseOf(seen catalog.Sighting) catalog.Case {
	track := f.Progress.Track(seen.StreamID())
	return catalog.Case{
		Alterations: f.alterations(seen), Approvals: approvalsOf(f.Orders.Allowances),
		State: f.State, Seen: seen, Latest: track.Latest, InSnapshot: track.InSnapshot, Live: f.Evidence.Tables,
		Dialect: f.Dialect, Policy: f.policyFor(seen.Record.Topic), Resolution: f.State.ResolutionFor(seen.Shape),
		Named: f.named(), MaskKey: f.MaskKey,
	}
}

// named leaves out the strays that turn out to name a table.
func (f Facts) named() catalog.Named {
	named := f.Named
	named.Strays = maps.Clone(named.Strays)
	maps.DeleteFunc(named.Strays, func(name string, columns []string) bool {
		return policy.Policy{MaskColumns: map[string][]string{name: columns}}.Unmatched(append(f.Tables(), f.Route.Table)) == nil
	})
	return named
}

// caseOfTable is for a change that no shape has brought about.
func (f Facts) caseOfTable() catalog.Case {
	return catalog.Case{State: f.State, Live: f.Live, Dialect: f.Dialect, Policy: f.Policy, MaskKey: f.MaskKey}
}

// Conflict says how the configuration contradicts what is stored, or is empty.
func (f Facts) Conflict() string {
	return cmp.Or(f.State.Conflict(f.Policy), f.State.KeyConflict(f.Policy, f.MaskKey.ID()))
}
