package executor

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/decode"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
)

// A record of a new shape waits this long for the source's catalog. After a failure none waits, until a look has succeeded or the rest is over.
const (
	glancePatience = 2 * time.Second
	glanceRest     = time.Minute
)

// Catalog looks at the source's. It is safe for concurrent use.
type Catalog struct {
	Source database.Database
	// failedAt is when a look last failed, in milliseconds since 1970, or 0 if the last one did not.
	failedAt atomic.Int64
}

// Sought is a stream's table: its name in the records, and the id that it had, if any.
type Sought struct{ Name, ID string }

// SoughtFor returns that of a table's stream.
func SoughtFor(f decide.Facts, stream string) Sought {
	sought := Sought{Name: f.State.SourceTable(stream, f.Route.Table)}
	if o := f.State.Observed[stream]; o != nil {
		sought.ID = o.ID
	}
	return sought
}

// Look returns one for each table.
func (c *Catalog) Look(ctx context.Context, sought []Sought) (looks map[Sought]catalog.Look, err error) {
	var names, ids []string
	for _, s := range sought {
		names = append(names, s.Name)
		ids = append(ids, s.ID)
	}
	// The clock is read after the catalog, so that a record which is later than it has all that the catalog shows.
	tables, err := c.Source.Tables(ctx, names, ids)
	var server database.Server
	if err == nil {
		server, err = c.Source.Server(ctx)
	}
	if err != nil {
		c.failedAt.Store(time.Now().UnixMilli())
		return nil, err
	}
	c.failedAt.Store(0)
	byName, byID := map[string]*database.Table{}, map[string]*database.Table{}
	for i := range tables {
		byName[tables[i].String()] = &tables[i]
		byID[tables[i].ID] = &tables[i]
	}
	looks = map[Sought]catalog.Look{}
	for _, s := range sought {
		look := catalog.Look{Server: server, Table: byName[s.Name]}
		if look.Table == nil && s.ID != "" {
			look.Table = byID[s.ID]
		}
		looks[s] = look
	}
	return looks, nil
}

// IsFrom reports whether a server has the name and the kind that a table's records give theirs.
func IsFrom(server database.Server, origin catalog.SourceName, latest order.Mark) bool {
	kind := latest.Position.Kind
	if kind != schemas.NoPosition && kind != schemas.ClockPosition && kind != server.Position.Kind {
		return false
	}
	return server.Position.Kind != schemas.PostgresPosition || origin.Database == "" || origin.Database == server.Database
}

// glance observes the source's catalog before a record of a new shape is judged. It reports whether that changed the state.
func (j *Job) glance(ctx context.Context, b *assemble.Blocker) (changed bool, err error) {
	t, seen := j.table, b.Seen
	c, f := t.pipeline.Catalog, t.Facts()
	shaped := b.Fault == nil && b.Doubt == nil && b.Op != schemas.OpTruncate && !seen.Partial && !seen.Plain
	if c == nil || !shaped || j.glancedAt == seen.Record || time.Since(time.UnixMilli(c.failedAt.Load())) < glanceRest || f.State.Knows(seen) {
		return false, nil
	}
	j.glancedAt = seen.Record
	if f.State.IsStranger(seen) {
		f.State = f.State.Clone()
		f.State.Meet(seen)
	}
	brief, cancel := context.WithTimeout(ctx, glancePatience)
	defer cancel()
	sought := SoughtFor(f, seen.StreamID())
	looks, failed := c.Look(brief, []Sought{sought})
	if failed != nil || !IsFrom(looks[sought].Server, seen.Name, seen.At) {
		return false, ctx.Err() // The record is judged as it would be with no source.
	}
	d, err := t.decideAndDo(ctx, inquiry{ask: func(f decide.Facts) decide.Decision {
		return decide.Observe(f, seen.StreamID(), looks[sought], !seen.Snapshot)
	}})
	return d.Kind == decide.Change, err
}

// Decide asks a question of package decide, and carries the answer out.
func (t *Table) Decide(ctx context.Context, ask func(decide.Facts) decide.Decision) error {
	if err := t.readStatements(ctx); err != nil {
		return err
	}
	_, err := t.decideAndDo(ctx, inquiry{ask: ask})
	return err
}

// ErrNoShape means that the registry does not say what columns a topic's records had.
var ErrNoShape = errors.New("no record has come, and the registry has no schema under its topic's name; change one of its rows at the source")

// RegisteredShape returns the plan for the latest schemas under a topic's name.
func (p *Pipeline) RegisteredShape(ctx context.Context, f decide.Facts, topic string) (*decode.Plan, error) {
	key, keyErr := p.Registry.Latest(ctx, topic+"-key")
	value, valueErr := p.Registry.Latest(ctx, topic+"-value")
	if err := errors.Join(keyErr, valueErr); err != nil || slices.Contains([]*schemas.Schema{key, value}, nil) {
		return nil, ErrNoShape
	}
	return p.decoder(f.Policy).Compile(f.State, decode.PlanKey{Topic: topic, Key: key, Value: value})
}
