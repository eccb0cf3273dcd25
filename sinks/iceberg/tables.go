package iceberg

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/edit"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/ledger"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/snapshot"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/upkeep"
)

// forgetAfter is how long the memory of an unused table is kept. The gate looks at an idle table of its own far more often.
const forgetAfter = 10 * time.Minute

// tables holds what is worth keeping of each table between calls. All of it can be had again from the table.
type tables struct {
	ledger *ledger.Ledger
	crew   *upkeep.Crew

	mu       sync.Mutex
	held     map[uuid.UUID]*held
	prunedAt time.Time
}

type held struct {
	cache  snapshot.Cache
	keys   edit.Keys
	keeper *upkeep.Keeper
	usedAt time.Time
}

func newTables(l *ledger.Ledger, crew *upkeep.Crew) *tables {
	return &tables{ledger: l, crew: crew, held: map[uuid.UUID]*held{}}
}

func (ts *tables) of(t *catalog.Table) *held {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	h := ts.held[t.TableUUID()]
	if h == nil {
		h = &held{}
		h.keeper, ts.held[t.TableUUID()] = ts.crew.Keeper(&h.cache), h
	}
	if h.usedAt = time.Now(); time.Since(ts.prunedAt) > forgetAfter {
		maps.DeleteFunc(ts.held, func(_ uuid.UUID, h *held) bool { return time.Since(h.usedAt) > forgetAfter })
		ts.prunedAt = time.Now()
	}
	return h
}

// look starts a draft of any table. Its counts are right unless snapshot.CheckFit fails.
func (ts *tables) look(ctx context.Context, t *catalog.Table, epoch int64) (edit.Editor, error) {
	h := ts.of(t)
	draft, err := snapshot.NewDraft(ctx, t, &h.cache, ts.ledger.Options(t.Name, epoch))
	return edit.Editor{Draft: draft, Keys: &h.keys}, err
}

// write starts a draft of a table that can be written, and otherwise fails with a *sinks.BlockedError.
func (ts *tables) write(ctx context.Context, t *catalog.Table, epoch int64) (edit.Editor, error) {
	e, err := ts.look(ctx, t, epoch)
	if err != nil {
		return e, err
	}
	return e, cmp.Or(snapshot.CheckFit(t, e.Base), snapshot.CheckCurrent(t))
}
