// Package rehearse foretells what the gate will do when a migration ships. It predicts the records that the
// connector will send, and has package decide judge them in memory, in a world of its own. It changes nothing.
package rehearse

import (
	"context"
	"slices"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/executor"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources/database"
)

// Input is a migration, and what it is to be judged under.
type Input struct {
	Pipeline  *executor.Pipeline
	Migration database.Migration
	// The rest are as in processor.Rehearsal.
	Connector              map[string]string
	TopicPattern, Database string
	HasSource              bool
}

// Forecast and Table have the fields of processor.Forecast and processor.TableForecast, which document them.
type Forecast struct {
	Tables, Approved []Table
	Approval         []control.Approved
	Read             int
	Notes            []string
}

// Table is the forecast for one.
type Table struct {
	Verdict  control.Message
	Doubts   []control.Doubt
	Warnings []Warning
}

// Run fails if the pipeline reads no table of the database, so that nothing passes for not having been looked at.
func Run(ctx context.Context, in Input) (Forecast, error) {
	stored, err := in.Pipeline.Warehouse.Peers(ctx, sinks.TableID{Pipeline: in.Pipeline.Name})
	if err != nil {
		return Forecast{}, err
	}
	s, err := newSetting(in, stored)
	if err != nil {
		return Forecast{}, err
	}
	story := newStory(s.Migration, s.scratchName)
	before, err := newWorld(ctx, s, story, stored)
	if err != nil {
		return Forecast{}, err
	}
	asItIs, approved := before.clone(), before.clone()
	if err := asItIs.play(ctx); err != nil {
		return Forecast{}, err
	}
	approved.approve(asItIs.approval)
	if err := approved.play(ctx); err != nil {
		return Forecast{}, err
	}
	forecast := Forecast{Tables: asItIs.forecast(), Approved: approved.forecast(), Approval: asItIs.approval, Read: s.read, Notes: slices.Concat(s.notes, asItIs.notes)}
	return forecast, nil
}
