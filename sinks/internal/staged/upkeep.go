package staged

import (
	"context"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

var (
	_ sinks.Forgetter = (*Sink)(nil)
	_ sinks.Sizer     = (*Sink)(nil)
)

// Forget implements sinks.Forgetter.
func (s *Sink) Forget(ctx context.Context, id sinks.TableID) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer c.Release()
	if table, err := c.Describe(ctx, s.sql.MetaName(sqlgen.NotesTable)); table == nil || err != nil {
		return err
	}
	var statements []Statement
	for _, statement := range s.sql.Forget(id) {
		statements = append(statements, Statement{statement, Change})
	}
	_, err = c.Transact(ctx, statements)
	return err
}

// Size implements sinks.Sizer.
func (s *Sink) Size(ctx context.Context, table sinks.Name, column string) (sinks.Size, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return sinks.Size{}, err
	}
	defer c.Release()
	return sqlgen.SizeIn(c.Select(ctx, sqlgen.Statement{SQL: s.sql.Count(table, column)}))
}
