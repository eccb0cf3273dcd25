package postgres

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// trip is the statements of one round trip.
type trip []statement

// statement has text parameters, unless it has their types and formats.
type statement struct {
	sql     string
	params  [][]byte
	oids    []uint32
	formats []int16
}

// room is a message that sends nothing. It grows the driver's buffer in one step, where a
// batch's arrays would grow it some twenty times, and leave five times their size in garbage.
type room struct {
	pgproto3.Flush
	bytes int
}

func (r *room) Encode(buffer []byte) ([]byte, error) { return slices.Grow(buffer, r.bytes), nil }

func (t trip) size() (bytes int) {
	for _, s := range t {
		bytes += 64 + len(s.sql) + 8*len(s.params)
		for _, param := range s.params {
			bytes += len(param)
		}
	}
	return bytes
}

// make sends the statements, and gives each one's result to read, up to the first error.
func (t trip) make(ctx context.Context, wire *pgconn.PgConn, read func(*pgconn.ResultReader) error) error {
	pipeline := wire.StartPipeline(ctx)
	wire.Frontend().Send(&room{bytes: t.size()})
	for _, s := range t {
		pipeline.SendQueryParams(s.sql, s.params, s.oids, s.formats, nil)
	}
	err := pipeline.Sync()
	for i := 0; err == nil && i < len(t); i++ {
		var result any
		if result, err = pipeline.GetResults(); err == nil {
			err = read(result.(*pgconn.ResultReader))
		}
	}
	return cmp.Or(err, pipeline.Close())
}

// flight is a trip that is made in the background. Its results are dropped.
type flight struct {
	cancel context.CancelFunc
	ended  chan error
}

func (t trip) launch(wire *pgconn.PgConn) *flight {
	ctx, cancel := context.WithCancel(context.Background())
	f := &flight{cancel: cancel, ended: make(chan error, 1)}
	go func() {
		f.ended <- t.make(ctx, wire, func(result *pgconn.ResultReader) error { return result.Read().Err })
	}()
	return f
}

// await returns the trip's error, and calls it off if ctx ends first. It may be called once.
func (f *flight) await(ctx context.Context) error {
	defer f.cancel()
	defer context.AfterFunc(ctx, f.cancel)()
	return <-f.ended
}
