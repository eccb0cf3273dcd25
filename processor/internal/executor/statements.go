package executor

import (
	"context"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/report"
)

// Waiting means that a table can go on only once another has, which may be another member's.
type Waiting struct{ Why string }

func (w *Waiting) Error() string { return w.Why }

// readStatements brings the DDL topics of the table's sources up to date. What they say of a record is there before the record is.
func (t *Table) readStatements(ctx context.Context) error {
	return t.readStatementsFor(ctx, t.store.Snapshot().State)
}

func (t *Table) readStatementsFor(ctx context.Context, state *catalog.State) error {
	read := ""
	for _, source := range state.Sources {
		if source.Server != read {
			if err := t.readStatementsOf(ctx, source.Server); err != nil {
				return err
			}
			read = source.Server
		}
	}
	return nil
}

func (t *Table) readStatementsOf(ctx context.Context, server string) error {
	if !t.setup.HoldsRows {
		return nil
	}
	if err := t.pipeline.SideTopics.Sync(ctx, server); err != nil {
		return report.Blame(report.Broker, err)
	}
	return nil
}

// followsStatements reports whether a DDL topic may speak of the table, or the source's catalog has in its place.
func (t *Table) followsStatements() bool {
	for _, o := range t.store.Snapshot().State.Observed {
		if o.Rename != nil {
			return true
		}
	}
	for _, source := range t.store.Snapshot().State.Sources {
		if source.Server != "" {
			return true
		}
	}
	return false
}

// Obey carries out a statement of the source that no record waits for. It reports
// whether there was one, or else what is needed that only the runner can bring about.
func (t *Table) Obey(ctx context.Context) (obeyed bool, need decide.Need, err error) {
	if !t.followsStatements() {
		return false, 0, nil
	}
	d, err := t.decideAndDo(ctx, inquiry{ask: decide.Obey})
	return d.Kind == decide.Change || d.Kind == decide.Stop, d.Need, err
}
