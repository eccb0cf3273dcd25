package executor

import (
	"context"

	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/report"
	"github.com/driftgate/driftgate/processor/internal/store"
	"github.com/driftgate/driftgate/sources"
)

// replayBytes is about how much of the dead-letter topic is held at a time.
const replayBytes = 8 << 20

// replay goes once through a table's dead letters.
func replay(ctx context.Context, t *Table) (*decide.Replayed, error) {
	live, err := t.store.ReadNotes(ctx)
	if err != nil {
		return nil, err
	}
	if len(live) != t.store.Notes().Total() {
		return nil, store.ErrRewound
	}
	// The fates of a replay must not pass for those of the stream, where a pause is a pause.
	t.assembler.ForgetFates()
	defer t.assembler.ForgetFates()

	letters := assemble.NewLetters(live)
	var writeErr error
	readErr := t.pipeline.DeadLetters.Read(ctx, func(letter sources.DeadLetter) error {
		if letter.Pipeline == t.setup.Pipeline && letters.Add(letter) >= replayBytes {
			writeErr = writeLetters(ctx, t, letters)
		}
		return writeErr
	})
	switch {
	case writeErr != nil:
		return nil, writeErr
	case readErr != nil:
		return nil, report.Blame(report.Broker, readErr)
	}
	letters.NoMore()
	err = writeLetters(ctx, t, letters)
	if _, due := t.ReviewDue(); due && err == nil { // The letters may have had the values that rows lacked.
		err = t.Review(ctx)
	}
	return &decide.Replayed{Tried: len(live), StillRejected: letters.StillRejected}, err
}

func writeLetters(ctx context.Context, t *Table, letters *assemble.Letters) error {
	defer letters.Drop()
	job := &Job{table: t, input: letters, judge: decide.Letter}
	for ctx.Err() == nil {
		if outcome, err := job.Step(ctx); err != nil || outcome.Over() {
			return err
		}
	}
	return ctx.Err()
}
