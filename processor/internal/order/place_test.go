package order_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/schemas"
)

// arrival is the Kafka timestamp of every record here.
var arrival = time.UnixMicro(9000)

// mark is a place in a PostgreSQL log.
func mark(epoch uint32, lsn uint64, committed int64) order.Mark {
	position := schemas.Position{Epoch: epoch, Kind: schemas.PostgresPosition, Words: [3]uint64{lsn}}
	return order.Mark{Position: position, Time: committed}
}

func update(lsn uint64, committed int64) schemas.Event {
	return schemas.Event{Op: schemas.OpUpdate, Position: mark(0, lsn, 0).Position, CommitTime: committed}
}

func binlogUpdate(file uint64, committed int64) schemas.Event {
	e := update(file, committed)
	e.Position.Kind = schemas.BinlogPosition
	return e
}

func incremental(e schemas.Event) schemas.Event {
	e.Op = schemas.OpSnapshot
	e.Incremental = true
	return e
}

func truncate(lsn uint64, committed int64) schemas.Event {
	e := update(lsn, committed)
	e.Op = schemas.OpTruncate
	return e
}

func newStream() *order.Stream { return &order.Stream{Cursors: map[int32]*order.Cursor{}} }

// read takes a partition's next record as the gate does, and reports whether it began an epoch.
func read(s *order.Stream, partition int32, e schemas.Event) (m order.Mark, reset bool) {
	cursor := s.Cursor(partition)
	m = s.Place(cursor, &e, arrival)
	reset = s.Enter(m)
	cursor.Pass(&m, cursor.Next)
	if s.Latest.Before(&m) {
		s.Latest = m
	}
	if e.Op == schemas.OpTruncate {
		s.Truncated = m
	}
	return m, reset
}

func TestPlace(t *testing.T) {
	clock := func(committed int64) order.Mark {
		words := [3]uint64{uint64(committed), uint64(arrival.UnixMicro())}
		return order.Mark{Position: schemas.Position{Kind: schemas.ClockPosition, Words: words}, Time: committed}
	}
	for name, c := range map[string]struct {
		earlier []schemas.Event
		event   schemas.Event
		want    order.Mark
	}{
		"the source's position decides": {
			event: update(100, 10),
			want:  mark(0, 100, 10),
		},
		"with no position, commit time and then the Kafka timestamp decide": {
			event: schemas.Event{Op: schemas.OpUpdate, CommitTime: 10},
			want:  clock(10),
		},
		"with no commit time either, the Kafka timestamp decides": {
			event: schemas.Event{Op: schemas.OpUpdate},
			want:  clock(arrival.UnixMicro()),
		},
		"a tombstone takes the previous record's place": {
			earlier: []schemas.Event{update(200, 20), update(100, 10)},
			event:   schemas.Event{Op: schemas.OpTombstone},
			want:    mark(0, 100, 10),
		},
		"a record with no row takes the previous record's place": {
			earlier: []schemas.Event{update(100, 10)},
			event:   schemas.Event{Op: schemas.OpNone, CommitTime: 99},
			want:    mark(0, 100, 10),
		},
		"an incremental snapshot's row keeps a position that is ahead": {
			earlier: []schemas.Event{update(100, 10)},
			event:   incremental(update(200, 20)),
			want:    mark(0, 200, 20),
		},
		"an incremental snapshot's row is never behind what was read": {
			earlier: []schemas.Event{update(100, 10)},
			event:   incremental(update(50, 20)),
			want:    mark(0, 100, 20),
		},
		"an incremental snapshot's row with no position is not behind either": {
			earlier: []schemas.Event{update(100, 10)},
			event:   incremental(schemas.Event{CommitTime: 20}),
			want:    mark(0, 100, 20),
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStream()
			for _, e := range c.earlier {
				read(s, 0, e)
			}
			assert.Equal(t, c.want, s.Place(s.Cursor(0), &c.event, arrival))
		})
	}
}

func TestAnIncrementalRowIsNotBehindAnotherPartition(t *testing.T) {
	s := newStream()
	read(s, 0, update(100, 10))
	read(s, 1, update(300, 30))
	m, _ := read(s, 0, incremental(update(50, 40)))
	assert.Equal(t, mark(0, 300, 40), m)
}

func TestPlaceChangesNothing(t *testing.T) {
	placed := newStream()
	untouched := newStream()
	read(placed, 0, update(100, 10))
	read(untouched, 0, update(100, 10))

	m := placed.Place(placed.Cursor(0), new(update(5, 20)), arrival)
	assert.Equal(t, mark(1, 5, 20), m)
	assert.Equal(t, untouched, placed)
}

func TestEpochs(t *testing.T) {
	type record struct {
		partition int32
		event     schemas.Event
		epoch     uint32
		reset     bool
	}
	for name, records := range map[string][]record{
		"rising positions stay in one epoch": {
			{event: update(100, 10)},
			{event: update(200, 20)},
		},
		"events repeated after a crash are no reset": {
			{event: update(100, 10)},
			{event: update(200, 20)},
			{event: update(100, 10)},
			{event: update(200, 20)},
		},
		"a lower position in the same instant is no reset": {
			{event: update(200, 20)},
			{event: update(100, 20)},
		},
		"a slower partition is no reset": {
			{event: update(200, 20)},
			{partition: 1, event: update(100, 10)},
		},
		"an incremental snapshot is no reset": {
			{event: update(200, 20)},
			{event: incremental(update(100, 30))},
		},
		"a position that goes back while commit time goes on is a reset": {
			{event: update(200, 20)},
			{event: update(5, 30), epoch: 1, reset: true},
			{event: update(6, 40), epoch: 1},
			{event: update(1, 50), epoch: 2, reset: true},
		},
		"a reset that two partitions see is told once": {
			{event: update(200, 20)},
			{partition: 1, event: update(210, 21)},
			{event: update(5, 30), epoch: 1, reset: true},
			{partition: 1, event: update(6, 31), epoch: 1},
		},
		"a partition that was idle through a reset joins the new epoch": {
			{event: update(200, 20)},
			{event: update(5, 30), epoch: 1, reset: true},
			{partition: 1, event: update(900, 40), epoch: 1},
		},
		"a slower partition's records from before a reset stay in the old epoch": {
			{event: update(200, 20)},
			{event: update(5, 30), epoch: 1, reset: true},
			{partition: 1, event: update(150, 15)},
		},
		"a record that is behind a truncate and was committed after it is a reset": {
			{event: truncate(200, 20)},
			{partition: 1, event: update(5, 30), epoch: 1, reset: true},
		},
		"another kind of position is a reset": {
			{event: update(200, 20)},
			{partition: 1, event: update(210, 21)},
			{event: binlogUpdate(900, 30), epoch: 1, reset: true},
			{partition: 1, event: binlogUpdate(899, 29), epoch: 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStream()
			for i, r := range records {
				m, reset := read(s, r.partition, r.event)
				assert.Equal(t, r.epoch, m.Position.Epoch, "the epoch of record %d", i)
				assert.Equal(t, r.reset, reset, "whether record %d is a reset", i)
			}
		})
	}
}

func TestAnEpochBeginsAtItsEarliestKnownRecord(t *testing.T) {
	s := newStream()
	read(s, 0, update(200, 20))
	read(s, 1, update(210, 21))
	read(s, 0, update(9, 50))
	read(s, 1, update(5, 30))

	m, _ := read(s, 2, update(7, 40))
	assert.Equal(t, mark(1, 7, 40), m)
}

func TestRestartMovesWhatWasCommittedFromThenOn(t *testing.T) {
	s := newStream()
	read(s, 0, update(200, 20))

	assert.True(t, s.Restart(mark(0, 5, 30)))
	assert.False(t, s.Restart(mark(0, 6, 31)), "the epoch has begun already")
	assert.Equal(t, mark(1, 5, 30), s.Place(s.Cursor(1), new(update(5, 30)), arrival))
	assert.Equal(t, mark(0, 190, 19), s.Place(s.Cursor(1), new(update(190, 19)), arrival))
}

func TestPass(t *testing.T) {
	for name, c := range map[string]struct{ passed, high order.Mark }{
		"a later record raises both":          {mark(0, 200, 20), mark(0, 200, 20)},
		"a repeated record lowers neither":    {mark(0, 50, 5), mark(0, 100, 10)},
		"the position rises without the time": {mark(0, 200, 5), mark(0, 200, 10)},
		"the time rises without the position": {mark(0, 50, 20), mark(0, 100, 20)},
		"a new epoch starts both again":       {mark(1, 1, 2), mark(1, 1, 2)},
	} {
		t.Run(name, func(t *testing.T) {
			cursor := order.Cursor{Next: 3, High: mark(0, 100, 10)}
			cursor.Pass(&c.passed, 7)
			assert.Equal(t, order.Cursor{Next: 8, Last: c.passed, High: c.high}, cursor)
		})
	}
}

func TestContradicts(t *testing.T) {
	other := mark(1, 100, 10)
	for name, c := range map[string]struct {
		m    order.Mark
		want bool
	}{
		"lower and later":     {mark(1, 50, 20), true},
		"lower and earlier":   {mark(1, 50, 5), false},
		"lower at one time":   {mark(1, 50, 10), false},
		"equal and later":     {mark(1, 100, 20), false},
		"higher and later":    {mark(1, 200, 20), false},
		"in an earlier epoch": {mark(0, 50, 20), false},
	} {
		assert.Equal(t, c.want, c.m.Contradicts(&other), name)
	}
}
