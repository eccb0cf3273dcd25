package clients

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/sinks"
)

// Access is what a command wants of a sink.
type Access int

// The kinds of access. A daemon that holds the sink's file serves all but Own.
const (
	// Inspect changes no table, and takes a missing file for an empty warehouse.
	Inspect Access = iota
	// Query needs a warehouse that exists.
	Query
	// Edit runs statements that write.
	Edit
	// Own claims and writes tables.
	Own
)

// OpenSink opens a pipeline's sink for a command.
func OpenSink(ctx context.Context, c *config.Config, p *config.Pipeline, access Access) (sinks.Sink, error) {
	if err := c.NeedSink(p); err != nil {
		return nil, err
	}
	d, err := driverOf(p)
	if err != nil {
		return nil, err
	}
	if d.errLocked == nil {
		return d.open(ctx, p.Sink)
	}
	file := realPath(p.Sink.Path)
	_, err = os.Stat(file)
	switch served, missing := isServed(ctx, file), errors.Is(err, fs.ErrNotExist); {
	case served && access == Own:
		return nil, fmt.Errorf("a running daemon holds %s, which admits one process; stop it, repeat this command, and start it again", file)
	case served:
		return newRemoteSink(file, d.dialect), nil
	case missing && access == Query:
		return nil, fmt.Errorf("%s does not exist yet; `driftgate run` creates it", file)
	case missing && access == Inspect:
		return emptySink{dialect: d.dialect}, nil
	}
	sink, err := d.open(ctx, p.Sink)
	if errors.Is(err, d.errLocked) {
		return nil, fmt.Errorf("%w; close that program or, if it is a daemon, run this command as its user", err)
	}
	return sink, err
}

// realPath gives one name to a file that is reached through links, even before it exists.
func realPath(file string) string {
	if resolved, err := filepath.EvalSymlinks(file); err == nil {
		return resolved
	}
	if dir, err := filepath.EvalSymlinks(filepath.Dir(file)); err == nil {
		return filepath.Join(dir, filepath.Base(file))
	}
	return file
}

func isServed(ctx context.Context, file string) bool {
	conn, err := dialBeside(ctx, file)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// EmptySink stands for a pipeline's warehouse as if that had no table. It is only for reading, and needs no secret.
func EmptySink(p *config.Pipeline) (sinks.Sink, error) {
	d, err := driverOf(p)
	return emptySink{dialect: d.dialect}, err
}

type emptySink struct{ dialect sinks.Dialect }

var errEmpty = errors.New("this command cannot write the warehouse")

func (s emptySink) Dialect() sinks.Dialect                                        { return s.dialect }
func (emptySink) Checkpoints(context.Context, string) ([]sinks.Checkpoint, error) { return nil, nil }
func (emptySink) Notes(context.Context, sinks.TableID) ([]sinks.Note, error)      { return nil, nil }
func (emptySink) Describe(context.Context, sinks.Name) (*sinks.Table, error)      { return nil, nil }
func (emptySink) Alter(context.Context, sinks.Checkpoint, []sinks.Step) error     { return errEmpty }
func (emptySink) Begin(context.Context, sinks.Lease) (sinks.Tx, error)            { return nil, errEmpty }
func (emptySink) Close() error                                                    { return nil }

func (emptySink) Claim(context.Context, sinks.TableID, int64) (sinks.Checkpoint, error) {
	return sinks.Checkpoint{}, errEmpty
}
