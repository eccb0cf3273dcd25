package processor

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catchup"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/executor"
	"github.com/driftgate/driftgate/processor/internal/steward"
	"github.com/driftgate/driftgate/processor/internal/verify"
	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/database"
)

// Source is the database that the connector reads. With it a gate watches the catalog there, and
// compares a table with it whenever that is in doubt. Database and Logs are required.
type Source struct {
	Database database.Database
	// Every, unless it is 0, is how often each table is compared besides. Repair mends what a comparison finds.
	Every  time.Duration
	Repair bool
	// RowsPerSecond bounds the reading of the source. 0 is no bound.
	RowsPerSecond int
	// Patience is how long a comparison waits for a table or a connector that gets no further. By default it is a minute.
	Patience time.Duration
	// Tick is the time between two looks at the catalog, by default 5 seconds. A connector that has sent nothing for half as long is taken as idle.
	Tick time.Duration

	// Logs lists the partitions of those topics that exist, each with its Start and End.
	Logs func(ctx context.Context, topics []string) ([]sources.Log, error)
	// Heartbeat, if set, gives the time of the last one of a topic's connector. It reports false unless that sends several within the Patience.
	Heartbeat func(ctx context.Context, topic string) (last time.Time, sent bool)
	// Running, if set, reports whether the pipeline has a member, so that Verify does not wait for none.
	Running func(ctx context.Context) bool
}

func (s *Source) steward(p *executor.Pipeline) *steward.Steward {
	tick := cmp.Or(s.Tick, 5*time.Second)
	waiting := catchup.Config{
		Source: p.Catalog.Source, Warehouse: p.Warehouse, Quiet: tick / 2, Patience: cmp.Or(s.Patience, time.Minute),
		Logs: s.Logs, Heartbeat: s.Heartbeat, Running: s.Running,
	}
	if s.Heartbeat == nil {
		waiting.Heartbeat = func(context.Context, string) (time.Time, bool) { return time.Time{}, false }
	}
	verifier := &verify.Verifier{Catalog: p.Catalog, Waiter: catchup.New(waiting), Pace: pace(s.RowsPerSecond)}
	return steward.New(steward.Config{Pipeline: p, Verifier: verifier, Every: s.Every, Repair: s.Repair, LookEvery: tick})
}

// pace spreads a page that is larger than a second's rows over several.
func pace(perSecond int) func(context.Context, int) error {
	limiter := rate.NewLimiter(rate.Limit(perSecond), perSecond)
	return func(ctx context.Context, rows int) error {
		for ; rows > 0 && perSecond > 0; rows -= perSecond {
			if err := limiter.WaitN(ctx, min(rows, perSecond)); err != nil {
				return err
			}
		}
		return ctx.Err()
	}
}

// Verify is what Gate.Verify is to do.
type Verify struct {
	// Repair claims the table and mends it, so it is for when no member runs. Otherwise send a control.Verify.
	Repair bool
	// Force lifts the guards against the wrong source, and against removing rows that may be from elsewhere.
	Force bool
	// Examples is how many differences to name, and Values says whether with their values. With Enough the comparison ends when it has that many.
	Examples       int
	Values, Enough bool
	// OnRows, if set, is told now and then how many of about how many rows were read.
	OnRows func(read, expected int64)
}

// Comparison is what Gate.Verify has found. It has no Result for a table with nothing to compare, such as one of heartbeats.
type Comparison struct {
	control.Verification
	Examples []Difference `json:"examples"`
	// LeftOut names the columns that the connector does not send as the source has them, and that were not compared.
	LeftOut []string `json:"left_out,omitempty"`
	// Kept counts the rows that the source lacks, and that the policy keeps or a file has brought.
	Kept int64 `json:"kept,omitempty"`
}

// Difference is one row that differs. It holds users' data, and is not for a log.
type Difference struct {
	// Kind is missing, extra or different.
	Kind string `json:"kind"`
	// Key has the key's columns, and Columns those in which the row is different.
	Key     []Cell `json:"key"`
	Columns []Cell `json:"columns,omitempty"`
}

// Cell is a column's value on each side, with nil for NULL. Outside a key both are nil unless values were asked for.
type Cell struct {
	Column    string  `json:"column"`
	Source    *string `json:"source,omitempty"`
	Warehouse *string `json:"warehouse,omitempty"`
}

// Verify compares a table, given by its name or its topic, with its source while both move. It fails
// only for a cause that may pass: any other is the comparison's Reason. Without Repair it changes nothing.
func (g *Gate) Verify(ctx context.Context, table string, v Verify) (Comparison, error) {
	if g.steward == nil {
		return Comparison{}, errors.New("processor: Verify needs a Config.Source")
	}
	t, err := g.detached(table)
	if err != nil {
		return Comparison{}, err
	}
	job := verify.Job{Force: v.Force, Examples: v.Examples, Values: v.Values, Enough: v.Enough, OnRows: v.OnRows}
	if v.Repair {
		if err := t.Claim(ctx, nil); err != nil {
			return Comparison{}, err
		}
		outcome, err := g.steward.Verify(ctx, steward.Alone{Table: t}, job, true, nil)
		return comparisonOf(outcome), err
	}
	job.Table = func(ctx context.Context) (decide.Facts, error) {
		err := t.Read(ctx)
		return t.Committed(), err
	}
	outcome, err := g.steward.Compare(ctx, job)
	return comparisonOf(outcome), err
}

func comparisonOf(o verify.Outcome) Comparison {
	v := Comparison{Verification: o.Verification, Examples: []Difference{}, LeftOut: o.LeftOut, Kept: o.Kept}
	cells := func(from []verify.Cell) (to []Cell) {
		for _, c := range from {
			to = append(to, Cell(c))
		}
		return to
	}
	for _, d := range o.Examples {
		v.Examples = append(v.Examples, Difference{Kind: string(d.Kind), Key: cells(d.Key), Columns: cells(d.Columns)})
	}
	return v
}
