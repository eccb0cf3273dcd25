package postgres

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

const (
	// minCopyRows is where a COPY starts to repay its round trip and savepoint.
	minCopyRows = 100
	// copyPauseBatches follow a COPY that met a stored key, as the next ones probably would.
	copyPauseBatches = 8
	// copyPiece is how much is encoded before it is sent. It fits one of the driver's messages.
	copyPiece = 60 << 10
)

func (w writer) canCopy(picked []int32) bool {
	return len(picked) >= minCopyRows && !w.layout.rowSecurity && !slices.ContainsFunc(w.rows.Columns, func(c sinks.Column) bool {
		return c.Type.Kind == schemas.Other || c.Type.Of != "" || slices.Contains(w.layout.generated, c.Name)
	})
}

// mayCopyNewKeys reports whether to try copying Insert rows straight into the table.
func (w writer) mayCopyNewKeys(picked []int32) bool {
	if !w.canCopy(picked) || !w.layout.hasKey(w.key) {
		return false
	}
	if w.layout.copyPause.Load() > 0 {
		w.layout.copyPause.Add(-1)
		return false
	}
	return true
}

func (w writer) copySQL() string {
	return fmt.Sprintf("COPY %s (%s) FROM STDIN (FORMAT binary)", build.Table(w.rows.Table.Name), build.List(w.columns))
}

// copy sends rows as they are encoded. The driver gets only a pipe, as it may go on reading after an error.
// It returns how many rows the server reports.
func (w writer) copy(ctx context.Context, sql string, picked []int32) (int64, error) {
	source, pipe := io.Pipe()
	var encoding sync.WaitGroup
	defer encoding.Wait()
	defer source.Close()
	encoding.Go(func() { pipe.CloseWithError(w.encodeCopy(pipe, picked)) })
	tag, err := w.tx.wire().CopyFrom(ctx, source, sql)
	return tag.RowsAffected(), w.tx.sink.watch(err)
}

func (w writer) encodeCopy(to io.Writer, picked []int32) error {
	encoders := make([]encoder, len(w.rows.Columns))
	for i, c := range w.rows.Columns {
		encoders[i] = wireOf(c.Type).encode
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	b := append((*buffer)[:0], "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00"...)
	for _, i := range picked {
		b = be.AppendUint16(b, uint16(len(encoders)))
		for c, v := range w.rows.Row(int(i)) {
			b = appendCell(b, encoders[c], v)
		}
		if len(b) >= copyPiece {
			if _, err := to.Write(b); err != nil {
				return err
			}
			b = b[:0]
		}
	}
	*buffer = append(b, 0xff, 0xff)
	_, err := to.Write(*buffer)
	return err
}
