package steward

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/executor"
	"github.com/driftgate/driftgate/processor/internal/mirror"
	"github.com/driftgate/driftgate/sources"
)

// mostFollowed bounds the tables that wait at once to follow a change of the catalog.
const mostFollowed = 32

// watch looks at the catalog for all of a member's tables at once. It is for one goroutine.
type watch struct {
	*Steward
	jobs *jobs
	// held marks the tables whose rewrite was passed over at the last look, since a truncate's record may be on its way.
	held    map[string]bool
	failing bool
}

func (w *watch) look(ctx context.Context, owned map[string]Owner) {
	w.jobs.keepTo(owned)
	facts := map[string]decide.Facts{}
	var sought []executor.Sought
	for id, owner := range owned {
		facts[id] = owner.Committed()
		for _, stream := range facts[id].State.LiveStreams() {
			sought = append(sought, executor.SoughtFor(facts[id], stream))
		}
	}
	if len(sought) == 0 {
		return
	}
	found, err := w.Verifier.Catalog.Look(ctx, sought)
	if (err != nil) != w.failing && ctx.Err() == nil {
		if w.failing = err != nil; w.failing {
			w.logger.Warn("the source cannot be read; records flow as before, and it is tried again", "error", err)
		} else {
			w.logger.Info("the source can be read again")
		}
	}
	for id, f := range facts {
		if looks := looksOf(f, found); len(looks) > 0 && w.hasNews(id, f, looks) {
			w.jobs.start(id, "", mostFollowed, func(ctx context.Context) {
				if err := w.follow(ctx, owned[id], looks, false); err != nil && ctx.Err() == nil {
					w.logger.Debug("a change of the source's catalog waits for the next look", "table", id, "cause", err)
				}
			})
		}
	}
}

// looksOf picks a table's, by stream, unless the server is not that of its records.
func looksOf(f decide.Facts, found map[executor.Sought]catalog.Look) map[string]catalog.Look {
	looks := map[string]catalog.Look{}
	for _, stream := range f.State.LiveStreams() {
		if look, ok := found[executor.SoughtFor(f, stream)]; ok && executor.IsFrom(look.Server, f.State.Setup.Origin, f.Progress.Latest()) {
			looks[stream] = look
		}
	}
	return looks
}

// hasNews reports whether a table's owner would change anything for some looks.
func (w *watch) hasNews(id string, f decide.Facts, looks map[string]catalog.Look) (news bool) {
	wasHeld := w.held[id]
	delete(w.held, id)
	for stream, look := range looks {
		next, change := f.State.Observed[stream].Next(look)
		if change.Rewritten && !wasHeld {
			w.held[id] = true
			return false
		}
		news = news || next != f.State.Observed[stream] || isAhead(f, stream, look, false)
	}
	return news
}

// isAhead reports whether the catalog shows something of a stream that its records have not.
func isAhead(f decide.Facts, stream string, look catalog.Look, assume bool) bool {
	return decide.Foresee(f, stream, look, assume).Kind != decide.GoOn
}

// follow has a table observe some looks at once, and then, when it has all its earlier records, follow what they show.
func (s *Steward) follow(ctx context.Context, owner Owner, looks map[string]catalog.Look, assume bool) (err error) {
	streams := slices.Sorted(maps.Keys(looks))
	for _, stream := range streams {
		err = errors.Join(err, decideOn(ctx, owner, func(f decide.Facts) decide.Decision { return decide.Observe(f, stream, looks[stream], false) }))
	}
	for _, stream := range streams {
		if err != nil || !isAhead(owner.Committed(), stream, looks[stream], assume) {
			continue
		}
		if err = s.Verifier.Waiter.Pass(ctx, tableOf(owner), looks[stream].Server); err == nil {
			err = decideOn(ctx, owner, func(f decide.Facts) decide.Decision { return decide.Foresee(f, stream, looks[stream], assume) })
		}
	}
	return err
}

// empty returns the look at a table with no destination whose topic has no record, if the source has rows for it.
func (s *Steward) empty(ctx context.Context, f decide.Facts) (topic string, look catalog.Look, found bool, err error) {
	topics := slices.Collect(maps.Keys(f.Progress.Streams))
	if len(topics) != 1 || f.State.Generation > 0 || !decide.Mirrors(f) {
		return "", look, false, nil
	}
	logs, err := s.Verifier.Waiter.Logs(ctx, topics)
	if err != nil || slices.ContainsFunc(logs, func(log sources.Log) bool { return log.End > log.Start }) {
		return "", look, false, err
	}
	sought := executor.Sought{Name: f.Route.Table}
	looks, err := s.Verifier.Catalog.Look(ctx, []executor.Sought{sought})
	if look = looks[sought]; err != nil || look.Table == nil {
		return "", look, false, err
	}
	found, err = mirror.HasRows(ctx, s.Verifier.Catalog.Source, look.Table)
	return topics[0], look, found, err
}

// found gives a table that is empty a destination. The registry says which columns the connector sends.
func (s *Steward) found(ctx context.Context, owner Owner) error {
	f := owner.Committed()
	topic, look, empty, err := s.empty(ctx, f)
	if err != nil || !empty {
		return err
	}
	plan, err := s.Pipeline.RegisteredShape(ctx, f, topic)
	if errors.Is(err, executor.ErrNoShape) {
		return mirror.Refusal(err.Error())
	} else if err != nil {
		return err
	}
	return decideOn(ctx, owner, func(f decide.Facts) decide.Decision { return decide.Found(f, topic, plan.Shape(), plan.Expanded, look) })
}
