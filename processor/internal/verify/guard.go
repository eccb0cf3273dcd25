package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/catchup"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/executor"
	"github.com/driftgate/driftgate/processor/internal/mirror"
	"github.com/driftgate/driftgate/processor/internal/store"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources/database"
)

// A repair from another database than the connector's would ruin the table. Records do not
// identify their server, so the source must fit them: by its name, its log, and its rows.

// sampleRows is how many of a table's newest rows the source must resemble.
const sampleRows = 20

const wrongSource = "point `source` at the connector's database or, if it is that, add --force"

// Looks returns one for each of a table's live streams. It refuses a server that the table's records do not name.
func (v *Verifier) Looks(ctx context.Context, f decide.Facts) (looks map[string]catalog.Look, server database.Server, err error) {
	sought := map[string]executor.Sought{}
	for _, stream := range f.State.LiveStreams() {
		sought[stream] = executor.SoughtFor(f, stream)
	}
	found, err := v.Catalog.Look(ctx, slices.Collect(maps.Values(sought)))
	if err != nil {
		return nil, server, err
	}
	looks = map[string]catalog.Look{}
	for stream, s := range sought {
		looks[stream] = found[s]
		server = found[s].Server
	}
	switch origin := f.State.Setup.Origin; {
	case executor.IsFrom(server, origin, f.Progress.Latest()):
		return looks, server, nil
	case server.Position.Kind == f.Progress.Latest().Position.Kind || f.Progress.Latest().Position.Kind == schemas.ClockPosition:
		return nil, server, mirror.Refusef("its records come from the database %q, and the source is %q; correct the source's dsn", origin.Database, server.Database)
	}
	return nil, server, mirror.Refusal("its records come from another kind of database than the source is; correct the source's type")
}

func (r *run) makePlan(ctx context.Context) (f decide.Facts, err error) {
	if f, err = r.Table(ctx); err != nil {
		return f, err
	}
	if err := r.obstacle(f); err != nil {
		return f, err
	}
	looks, server, err := r.Looks(ctx, f)
	if err == nil {
		err = r.checkDatabase(ctx, f, server)
	}
	if err != nil {
		return f, err
	}
	plan, err := mirror.New(f, looks, r.Catalog.Source, r.Waiter.Warehouse.Scanner(), r.Force)
	if missing, ok := errors.AsType[*mirror.MissingTable](err); ok {
		schema, name, _ := strings.Cut(missing.Name, ".")
		return f, cmp.Or(r.denial(ctx, mirror.Stranger{Table: &database.Table{Schema: schema, Name: name}, Column: "1"}), error(mirror.Refusal(missing.Error())))
	} else if err != nil {
		return f, err
	}
	for _, stranger := range plan.Strangers {
		if err := r.denial(ctx, stranger); err != nil {
			return f, err
		}
	}
	r.plan, r.server = plan, server
	return f, nil
}

// denial asks for a column that the catalog does not show, since MySQL's hides what the account may not read. Its error then names the GRANT.
func (r *run) denial(ctx context.Context, s mirror.Stranger) error {
	q := database.Query{Table: s.Table, Columns: []database.Column{{Name: s.Column, Type: schemas.Type{Kind: schemas.Text}}}, Keys: 1}
	if err := r.Catalog.Source.Read(ctx, q, func([]schemas.Value) error { return nil }); !errors.Is(err, database.ErrUnavailable) {
		return err
	}
	return nil
}

// checkDatabase refuses a MySQL dsn that names a database which the pipeline does not read. Tables go by their own, so it would otherwise pass.
func (r *run) checkDatabase(ctx context.Context, f decide.Facts, server database.Server) error {
	isIn := func(state *catalog.State) bool {
		return slices.ContainsFunc(state.Streams(), func(stream string) bool {
			return strings.HasPrefix(state.SourceTable(stream, f.Route.Table), server.Database+".")
		})
	}
	if server.Position.Kind != schemas.BinlogPosition || server.Database == "" || isIn(f.State) {
		return nil
	}
	peers, err := r.peers(ctx, f)
	if err != nil || slices.ContainsFunc(peers, func(peer store.Snapshot) bool { return len(peer.State.Sources) > 0 && isIn(peer.State) }) {
		return err
	}
	return mirror.Refusef("the source's dsn names the database %q, from which the pipeline has no table; correct it", server.Database)
}

// peers lists the pipeline's tables that come from the same connector, with the table itself.
func (r *run) peers(ctx context.Context, f decide.Facts) ([]store.Snapshot, error) {
	all, err := r.Waiter.Warehouse.Peers(ctx, sinks.TableID{Pipeline: f.Pipeline})
	connector := mirror.Connector(f.State, f.State.LiveStreams()[0])
	return slices.DeleteFunc(slices.Collect(maps.Values(all)), func(peer store.Snapshot) bool {
		streams := peer.State.LiveStreams()
		return len(streams) == 0 || mirror.Connector(peer.State, streams[0]) != connector
	}), err
}

// doubtOfServer says why no connector that made a table's records can have read the server, or is empty. The facts must be the older of the two.
func (r *run) doubtOfServer(f decide.Facts) string {
	switch server := r.server; {
	case server.Replica != nil:
		return ""
	case !catchup.Has(server, f):
		return "its log ends before the table's latest change"
	case server.Position.Kind == schemas.PostgresPosition && len(server.Slots) == 0:
		return "it has no replication slot"
	}
	return ""
}

// trust puts the source to the guard, once. A comparison that writes nothing needs only rows that resemble the table's.
func (r *run) trust(ctx context.Context) error {
	if r.trusted {
		return nil
	}
	r.suspected = true
	doubt, resembles, err := r.weighSource(ctx)
	switch {
	case err != nil:
		return err
	case doubt == "" || r.Force && r.Mender != nil:
		r.outcome.Server = r.server.Identity
	case r.Mender == nil && (resembles || r.Force):
		r.note("the source may not be the connector's, since " + doubt)
	default:
		return mirror.Refusef("the source differs, and does not seem to be the connector's, since %s; %s", doubt, wrongSource)
	}
	r.trusted = true
	return nil
}

// weighSource says what speaks against the source, or nothing. With a doubt it also reports whether the rows resemble the table's all the same.
func (r *run) weighSource(ctx context.Context) (doubt string, resembles bool, err error) {
	f, err := r.Table(ctx)
	if err != nil {
		return "", false, err
	}
	if r.server, err = r.Catalog.Source.Server(ctx); err != nil {
		return "", false, err
	}
	peers, err := r.peers(ctx, f)
	if err != nil {
		return "", false, err
	}
	trusts := func(peer store.Snapshot) bool { return peer.State.Audit.Trusted == r.server.Identity }
	known := slices.ContainsFunc(peers, trusts)
	switch doubt = r.doubtOfServer(f); {
	case known:
		return doubt, true, nil
	case doubt == "" && slices.ContainsFunc(peers, func(peer store.Snapshot) bool { return peer.State.Audit.Trusted != "" }):
		doubt = "it is another server than the one that the pipeline was last found equal to"
	}
	if resembles, err = r.resembles(ctx, f); err == nil && !resembles && doubt == "" {
		doubt = "it lacks the rows that the table got last"
	}
	return doubt, resembles, err
}

// resembles asks for one key in common where a connector is seen to read the server, and otherwise for most of the rows.
func (r *run) resembles(ctx context.Context, f decide.Facts) (bool, error) {
	newest, err := r.plan.Newest(ctx, sampleRows)
	if err == nil {
		err = r.Waiter.Reach(ctx, f)
	}
	if err != nil || len(newest) == 0 {
		return err == nil, err
	}
	source, err := r.plan.LookUpSource(ctx, slices.Collect(maps.Keys(newest)), r.Pace, mirror.DigestsOnly)
	agreeing := 0
	for key, stored := range newest {
		if r.plan.Agree(source[key], stored) {
			agreeing++
		}
	}
	isRead := slices.ContainsFunc(r.server.Slots, func(slot database.Slot) bool { return slot.Active })
	return isRead && len(source) > 0 || 2*agreeing > len(newest), err
}

// Vouch returns the source's identity if it passes the guard for a table that has rows, and is otherwise empty.
func (v *Verifier) Vouch(ctx context.Context, table catchup.Table) (identity string, err error) {
	r := &run{Verifier: v, Job: Job{Table: table}}
	if _, err := r.makePlan(ctx); err != nil {
		return "", err
	}
	if doubt, _, err := r.weighSource(ctx); doubt != "" || err != nil {
		return "", err
	}
	return r.server.Identity, nil
}

// Guarded returns a source whose errors are each a mirror.Refusal, unless they may pass.
func Guarded(source database.Database) database.Database { return guarded{source} }

type guarded struct{ database.Database }

func refusing(err error) error {
	if err == nil || errors.Is(err, database.ErrUnavailable) || errors.Is(err, context.Canceled) {
		return err
	}
	return mirror.Refusal(fmt.Sprint(err))
}

func (g guarded) Server(ctx context.Context) (database.Server, error) {
	server, err := g.Database.Server(ctx)
	return server, refusing(err)
}

func (g guarded) Tables(ctx context.Context, names, ids []string) ([]database.Table, error) {
	tables, err := g.Database.Tables(ctx, names, ids)
	return tables, refusing(err)
}

func (g guarded) Read(ctx context.Context, q database.Query, visit func([]schemas.Value) error) error {
	return refusing(g.Database.Read(ctx, q, visit))
}
