package control

import (
	"context"
	"slices"
	"time"
)

// The search for a snapshot goes back from the log's end in steps that double. The first usually finds one.
const (
	firstStep = snapshotEvery + 100
	maxStep   = 64 << 10
)

// span is what a log holds: the offsets from start up to end.
type span struct {
	id         string
	start, end int64
}

// anchor is where a reader that started now would begin: the latest snapshot, or else the log's start.
type anchor struct {
	basis
	// saved is set for a snapshot.
	saved bool
	// offset and at are those of the snapshot's last part, or else of the log's first message.
	offset int64
	at     time.Time
}

// restore returns the state of the latest snapshot that is whole and is followed by no gap.
// With none, it returns the empty state at the log's start.
func restore(ctx context.Context, log trimmableLog, within span) (State, anchor, error) {
	found := gathering{}
	step := int64(firstStep)
	for to := within.end; to > within.start; {
		from := max(to-step, within.start)
		parts, err := partsBetween(ctx, log, from, to)
		if err != nil {
			return State{}, anchor{}, err
		}
		for _, p := range slices.Backward(parts) {
			if p.Log != within.id || p.Next < within.start {
				continue
			}
			if state, last, ok := found.add(p); ok {
				return state, last.anchor(), nil
			}
		}
		to = from
		step = min(2*step, maxStep)
	}
	start := basis{Log: within.id, Origin: within.start, Next: within.start}
	return State{}, anchor{basis: start, offset: within.start}, nil
}

// loggedPart is a part with its place in the log.
type loggedPart struct {
	part
	offset int64
	at     time.Time
}

func (p loggedPart) anchor() anchor {
	return anchor{basis: p.basis, saved: true, offset: p.offset, at: p.at}
}

func partsBetween(ctx context.Context, log trimmableLog, from, to int64) (parts []loggedPart, err error) {
	err = log.Scan(ctx, from, to, func(offset int64, at time.Time, data []byte) {
		if p, ok := parsePart(offset, data); ok {
			parts = append(parts, loggedPart{p, offset, at})
		}
	})
	return parts, err
}

// gathering has the parts found so far of each snapshot, last part first.
type gathering map[string][]loggedPart

// add takes the parts newest first. It reports true when one completes a sound snapshot.
func (g gathering) add(p loggedPart) (state State, last loggedPart, ok bool) {
	if p.Number != p.Of-len(g[p.ID]) {
		return state, last, false // a repeat, or a snapshot whose writer did not finish
	}
	g[p.ID] = append(g[p.ID], p)
	if p.Number > 1 {
		return state, last, false
	}
	var pieces [][]byte
	for _, p := range slices.Backward(g[p.ID]) {
		pieces = append(pieces, p.Data)
	}
	last = g[p.ID][0]
	delete(g, p.ID)
	state, err := join(pieces)
	return state, last, err == nil // an earlier snapshot stands in for a damaged one
}
