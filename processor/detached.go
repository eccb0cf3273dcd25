package processor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/executor"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// detached returns a table for work outside the pipeline's flow. The name is a topic's or a table's.
func (g *Gate) detached(name string) (*executor.Table, error) {
	route, read := g.member.Route(name)
	if !read {
		return nil, fmt.Errorf("%s is under exclude_tables of pipeline %s", name, g.cfg.Pipeline)
	}
	return g.pipeline.Table(route), nil
}

// Check gives the verdict that the next record of a topic would get if it had
// these schemas, and changes nothing. The topic may be given by its table's
// name, and a nil key stands for the key that the table has. Whether stored
// values survive a conversion shows only when that is run.
func (g *Gate) Check(ctx context.Context, topic string, key, value *schemas.Schema) (control.Message, error) {
	t, err := g.detached(topic)
	if err != nil {
		return control.Message{}, err
	}
	return executor.Check(ctx, t, topic, key, value)
}

// File is an Avro container file to load. It is opened more than once.
type File struct {
	Name string
	Open func() (Blocks, error)
}

// Blocks reads a container file, as package sources/file does.
type Blocks interface {
	// Schema returns the file's Avro schema.
	Schema() string
	// Next returns the next block, decompressed, and how many records it has, or io.EOF.
	Next() (block []byte, count int, err error)
	Close() error
}

// Load writes files into a table under its policy, and reports on each. A
// report whose Action blocks is of a file that left the table as it was.
//
// Without replace, each file is judged and written on its own. With it, the
// files are joined as the merge mode would, judged as one, and take the place
// of the table's rows all together or not at all. A table that has no key yet
// gets the one given, and is appended to with none. Where table is the topic of
// a shard, the rows are that shard's, and replace spares those of the others.
func (g *Gate) Load(ctx context.Context, table string, replace bool, key []string, files []File) (reports []control.Message, err error) {
	if g.cfg.Sink == nil {
		return nil, errors.New("processor: Load needs a Config.Sink")
	}
	t, err := g.detached(table)
	if err != nil || len(files) == 0 {
		return nil, err
	}
	if err := t.Claim(ctx, nil); err != nil {
		return nil, err
	}
	together := 1
	if replace {
		together = len(files)
	}
	for group := range slices.Chunk(files, together) {
		load := executor.Load{Name: table, Replace: replace, Key: key}
		for _, f := range group {
			load.Files = append(load.Files, executor.File{Name: f.Name, Open: func() (executor.Blocks, error) { return f.Open() }})
		}
		outcome, err := load.Run(ctx, t)
		reports = append(reports, outcome...)
		if errors.Is(err, sinks.ErrFenced) {
			err = fmt.Errorf("a running member took %s back before %s was written; pause the pipeline, then load from that file on", table, group[0].Name)
		}
		if err != nil {
			return reports, err
		}
	}
	return reports, nil
}
