package executor

import (
	"context"
	"errors"
	"fmt"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/decode"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// Check is processor.Gate.Check, on a table that is not claimed.
func Check(ctx context.Context, t *Table, topic string, key, value *schemas.Schema) (control.Message, error) {
	if err := t.store.Read(ctx); err != nil {
		return control.Message{}, err
	}
	t.ReadOrders()
	state, table := t.store.Snapshot().State, t.setup.Route.Table
	if conflict := state.Conflict(t.setup.Policy); conflict != "" {
		return control.Message{
			Type: control.Stop, Pipeline: t.setup.Pipeline, Table: table,
			Reason: control.ReasonConfig, Action: policy.Pause, Summary: table + ": " + conflict,
		}, nil
	}
	if topic == table {
		topic = state.AnyTopic(topic)
	}
	plan, err := t.decoder.Compile(state, decode.PlanKey{Topic: topic, Key: key, Value: value})
	if err != nil {
		return control.Message{}, fmt.Errorf("the schema for %s: %w", table, err)
	}
	if !plan.Rows() {
		return control.Message{Type: control.SchemaDrift, Pipeline: t.setup.Pipeline, Table: table, Summary: topic + " holds no rows, and is skipped"}, nil
	}
	d, err := t.decide(ctx, inquiry{ask: func(f decide.Facts) decide.Decision { return decide.Check(f, topic, plan.Shape(), key == nil) }})
	if err != nil {
		return control.Message{}, err
	}
	err = t.pipeline.Warehouse.CheckSteps(ctx, d.Steps)
	if blocked, ok := errors.AsType[*sinks.BlockedError](err); ok {
		return *d.IfBlocked(blocked).Verdict, nil
	}
	return *d.Verdict, err
}
