package processor

import (
	"context"
	"errors"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/rehearse"
	"github.com/driftgate/driftgate/sources/database"
)

// Rehearsal is a migration for Gate.Rehearse to judge.
type Rehearsal struct {
	Migration database.Migration
	// Connector has the connector's settings. With none, they are those that the manual advises, or that stored shapes show.
	Connector map[string]string
	// TopicPattern, with Config.NamedTopics, says which topics the pipeline reads.
	TopicPattern string
	// Database is the name that a MySQL database has in production, if that is known.
	Database string
	// HasSource is set if the pipeline's members have a Source.
	HasSource bool
}

// Forecast is what a migration will bring about.
type Forecast struct {
	// Tables has those that it concerns, and Approved the same once an Allow has the changes of Approval.
	Tables, Approved []TableForecast
	Approval         []control.Approved
	// Read counts the tables that the pipeline reads, and Notes say what makes the forecast less sure.
	Read  int
	Notes []string
}

// TableForecast is the verdict on all the changes that a table's records will show. Its Choices are those of its first stop.
type TableForecast struct {
	control.Message
	// Doubts are those that will make the table incomplete.
	Doubts   []control.Doubt `json:"doubts"`
	Warnings []Warning       `json:"warnings"`
}

// Warning is something that a migration does, and that its records do not show for what it is.
type Warning struct {
	// Kind is a stable code.
	Kind    string `json:"kind"`
	Column  string `json:"column,omitempty"`
	Summary string `json:"summary"`
	// Warehouse says what that would hold, and Advice what to do, if anything.
	Warehouse string `json:"warehouse"`
	Advice    string `json:"advice,omitempty"`
}

// Rehearse foretells what the gate will do when a migration ships, and changes nothing.
// A table that the sink lacks is taken to have the destination that its snapshot would give it.
func (g *Gate) Rehearse(ctx context.Context, r Rehearsal) (Forecast, error) {
	if g.cfg.Sink == nil || len(r.Migration.Stages) == 0 {
		return Forecast{}, errors.New("processor: Rehearse needs a Config.Sink, and a Migration with a stage")
	}
	f, err := rehearse.Run(ctx, rehearse.Input{
		Pipeline: g.pipeline, Migration: r.Migration, Connector: r.Connector, TopicPattern: r.TopicPattern, Database: r.Database, HasSource: r.HasSource,
	})
	return Forecast{Tables: forecastsOf(f.Tables), Approved: forecastsOf(f.Approved), Approval: f.Approval, Read: f.Read, Notes: f.Notes}, err
}

func forecastsOf(tables []rehearse.Table) []TableForecast {
	all := []TableForecast{}
	for _, t := range tables {
		f := TableForecast{Message: t.Verdict, Doubts: append([]control.Doubt{}, t.Doubts...), Warnings: []Warning{}}
		for _, w := range t.Warnings {
			f.Warnings = append(f.Warnings, Warning(w))
		}
		all = append(all, f)
	}
	return all
}
