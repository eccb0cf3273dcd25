package store

import (
	"fmt"
	"slices"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// Every write passes here, whatever its input, so here it gets its time. A table has one writer, and each
// time is later than the stored one whatever that writer's clock says. That makes _dg_synced_at a safe watermark.

// stamp is the time of one write.
type stamp struct {
	at      time.Time
	dialect sinks.Dialect
}

func (t *Table) nextStamp() stamp {
	t.stamped = time.UnixMicro(max(time.Now().UnixMicro(), t.stamped.UnixMicro()+1)).UTC()
	return stamp{t.stamped, t.warehouse.Dialect()}
}

func (s stamp) value() schemas.Value { return schemas.IntValue(s.at.UnixMicro()) }

func (s stamp) isFor(c sinks.Column) bool {
	return s.dialect.SameName(c.Name, s.dialect.Identifier(catalog.SyncedAtColumn))
}

func (s stamp) assignment() sinks.Assignment {
	return sinks.Assignment{Column: sinks.Column{Name: s.dialect.Identifier(catalog.SyncedAtColumn), Type: catalog.Moment}, Value: schemas.Format(catalog.Moment, s.value())}
}

// chunk stamps the rows that are written, and those that are marked as deleted.
func (s stamp) chunk(state *catalog.State, c Chunk) (err error) {
	for _, rows := range c.Writes {
		last := len(rows.Columns) - 1
		if last < 0 || !s.isFor(rows.Columns[last]) {
			continue
		}
		v := s.value()
		if convert := schemas.Converter(catalog.Moment, rows.Columns[last].Type); convert != nil {
			if v, err = convert(v, new(schemas.Arena)); err != nil {
				return fmt.Errorf("column %s of %s: %w; drop it, and it is made again", catalog.SyncedAtColumn, rows.Table.Name, err)
			}
		}
		for at := last; at < len(rows.Values); at += len(rows.Columns) {
			rows.Values[at] = v
		}
	}
	for i := range c.Truncations {
		if t := &c.Truncations[i]; t.Soft && state.SyncedAt {
			t.Set = append(slices.DeleteFunc(t.Set, func(a sinks.Assignment) bool { return s.isFor(a.Column) }), s.assignment())
		}
	}
	return nil
}

// steps stamps the rows that a step changes, and those that are there when the column is added.
func (s stamp) steps(state *catalog.State, steps []sinks.Step) (stamped []sinks.Step) {
	for _, step := range steps {
		if step.Kind == sinks.UpdateRows && state.SyncedAt {
			step.Set = append(slices.Clip(step.Set), s.assignment())
		}
		if stamped = append(stamped, step); step.Kind == sinks.AddColumn && s.isFor(step.Column) {
			stamped = append(stamped, sinks.Step{Kind: sinks.FillColumn, Table: step.Table, Column: step.Column, Value: s.assignment().Value})
		}
	}
	return stamped
}

// encode gives the stored form of a progress, with what the view of freshness shows.
func (t *Table) encode(s stamp, state *catalog.State, progress *order.Progress) []byte {
	if t.warehouse.rowless {
		return progress.Encode()
	}
	stored := *progress
	stored.Freshness = &order.Freshness{CommittedAt: s.at, Whole: len(state.Gaps) == 0 && state.Rebuild == nil && !slices.ContainsFunc(state.Outbox, isLoss)}
	if reached := progress.SourceTime(); reached != 0 {
		stored.Freshness.SourceTime = time.UnixMicro(reached).UTC()
	}
	if last := state.Audit.Last; last != nil {
		stored.Freshness.VerifiedAt = last.At.UTC().Truncate(time.Microsecond)
	}
	return stored.Encode()
}

// isLoss reports whether a message stops a table for lacking rows. It stays in the outbox until that is resolved.
func isLoss(m control.Message) bool {
	return m.Type == control.Stop && (m.Reason == control.ReasonStateLost || m.Reason == control.ReasonDataGap)
}

// Unstamped reports whether a destination was last written by a release that kept no freshness.
func (t *Table) Unstamped() bool {
	return !t.warehouse.rowless && t.snapshot.State.Exists() && t.snapshot.Progress.Freshness == nil
}
