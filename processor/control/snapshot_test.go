package control

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func line(format string, args ...any) []byte {
	return fmt.Appendf(nil, `{"v":1,"pipeline":"p",`+format+`}`, args...)
}

// inForce leaves one of each thing that the state holds. It must begin a log.
var inForce = [][]byte{
	line(`"type":"joined","by":"m","policy_hash":"h","tables":["s.a"]`),
	line(`"type":"table_status","table":"s.a","health":{"dead_letters":2,"decisions":[{"id":"d","summary":"ignored"}]}`),
	line(`"type":"stop","id":"stop-old","table":"s.a","reason":"SCHEMA_DRIFT","changes":[{"column":"x"}]`),
	line(`"type":"resume","keep":["x"]`),
	line(`"type":"answer","id":"answer-old","table":"s.a","stop":"stop-old","command":3,"outcome":"done"`),
	line(`"type":"stop","id":"stop-open","table":"s.a","reason":"SCHEMA_DRIFT","groups":["billing"],"changes":[{"column":"y"}]`),
	line(`"type":"ack","id":"ack-stop-open-billing","stop":"stop-open","group":"billing"`),
	line(`"type":"resume","id":"waiting","drop":["y"]`),
	line(`"type":"allow","id":"standing","rules":{"column_dropped":"keep"},"until":"2999-01-01T00:00:00Z"`),
	line(`"type":"outage","by":"m","component":"sink","summary":"down"`),
	line(`"type":"checkpoint","table":"s.a","state":{"a":1}`),
	line(`"type":"alerted","id":"alerted-r-p-since","until":"2020-01-01T00:00:00Z"`),
	line(`"type":"alerted","id":"alerted-r-p-stop-open"`),
	line(`"type":"notice","id":"retention-p-stop-open","table":"s.a","stop":"stop-open"`),
}

// settledRound is what a busy pipeline logs again and again, from an offset on. It leaves nothing open.
func settledRound(offset int) [][]byte {
	return [][]byte{
		line(`"type":"schema_drift","id":"drift-%d","table":"s.a"`, offset),
		line(`"type":"stop","id":"stop-%d","table":"s.a","reason":"SCHEMA_DRIFT"`, offset),
		line(`"type":"resume","id":"resume-%d","stops":["stop-%[1]d"],"accept":true`, offset),
		line(`"type":"answer","id":"answer-%d","table":"s.a","stop":"stop-%[1]d","command":%d,"outcome":"done"`, offset, offset+2),
		line(`"type":"answer","id":"late-%d","table":"s.a","stop":"stop-%[1]d","command":%d,"outcome":"refused"`, offset, offset+2),
		line(`"type":"allow","rules":{"column_dropped":"keep"},"until":"1999-01-01T00:00:00Z"`),
		line(`"type":"answer","table":"*","command":%d,"outcome":"done"`, offset+5),
		line(`"type":"joined","by":"member-%d"`, offset),
		line(`"type":"outage","by":"member-%d","component":"sink","summary":"down"`, offset),
		line(`"type":"alerted","id":"alerted-r-p-stop-%d"`, offset),
		line(`"type":"notice","id":"notice-%d","table":"s.a"`, offset),
		line(`"type":"ack","id":"ack-%d","stop":"stop-%[1]d","group":"billing"`, offset),
	}
}

func history(rounds int) [][]byte {
	log := slices.Clone(inForce)
	for range rounds {
		log = append(log, settledRound(len(log))...)
	}
	return log
}

// foldHourly applies a log's messages from an offset on, as if an hour lay between any two.
func foldHourly(s *State, log [][]byte, from int) *State {
	for offset := from; offset < len(log); offset++ {
		s.Apply(int64(offset), time.Date(2020, 1, 1, offset, 0, 0, 0, time.UTC), log[offset])
	}
	return s
}

func encoded(tb testing.TB, s *State) string {
	data, err := s.encode()
	require.NoError(tb, err)
	return string(data)
}

func TestStateDoesNotGrowWithTheLog(t *testing.T) {
	short, long := foldHourly(new(State), history(600), 0), foldHourly(new(State), history(6000), 0)
	assert.Less(t, len(encoded(t, long)), len(encoded(t, short))*5/4)
	assert.Less(t, len(long.offsets), 400)
	assert.Less(t, len(long.answers), 100)
}

func TestWhatIsInForceIsNeverForgotten(t *testing.T) {
	s := foldHourly(new(State), history(300), 0)
	for _, id := range []string{"stop-open", "ack-stop-open-billing", "waiting", "standing", "alerted-r-p-since", "alerted-r-p-stop-open", "retention-p-stop-open"} {
		assert.True(t, s.Has(Message{ID: id}), id)
	}
	assert.False(t, s.Has(Message{ID: "stop-old"}))
	assert.Equal(t, "standing", s.Pipeline("p").Allowances[0].ID)
}

func TestReceiptsOutlastTheirAlerts(t *testing.T) {
	var s State
	for offset := range int64(1000) {
		s.Apply(offset, time.Unix(offset, 0), line(`"type":"alerted","id":"alerted-%d"`, offset))
	}
	assert.True(t, s.Has(Message{ID: "alerted-0"}))
}

func TestAStoredMessageIsKnownOnceItsIDIsForgotten(t *testing.T) {
	s := foldHourly(new(State), history(100), 0)
	assert.True(t, s.Has(Message{ID: "answer-old", Pipeline: "p", Table: "s.a", Offset: 4}))
	assert.False(t, s.Has(Message{ID: "unsent", Pipeline: "p", Table: "s.a", Offset: s.Next()}))
	assert.False(t, s.Has(Message{ID: "unsent", Pipeline: "p", Table: "s.quiet", Offset: 4}), "another table's reports prove nothing")
}

func TestASnapshotAndWhatFollowsGiveTheStateOfTheWholeLog(t *testing.T) {
	log := history(60)
	want := foldHourly(new(State), log, 0)
	for cut := 1; cut < len(log); cut += 37 {
		restored, err := decodeState([]byte(encoded(t, foldHourly(new(State), log[:cut], 0))))
		require.NoError(t, err)
		got := foldHourly(&restored, log, cut)
		require.Equal(t, encoded(t, want), encoded(t, got), "cut at %d", cut)
		require.Equal(t, want.offsets, got.offsets)
		require.Equal(t, want.answers, got.answers)
	}
}

func TestEveryFieldOfTheStateReachesTheSnapshot(t *testing.T) {
	assert.Equal(t, 3, reflect.TypeFor[State]().NumField(), "a new field belongs in kept")
	var check func(reflect.Type)
	check = func(of reflect.Type) {
		switch kind := of.Kind(); {
		case of.Implements(reflect.TypeFor[json.Marshaler]()):
		case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map:
			check(of.Elem())
		case kind == reflect.Struct:
			for field := range of.Fields() {
				assert.True(t, (field.IsExported() || field.Anonymous) && field.Tag.Get("json") != "-", "JSON leaves out %s.%s", of, field.Name)
				check(field.Type)
			}
		default:
			assert.NotContains(t, []reflect.Kind{reflect.Interface, reflect.Func, reflect.Chan}, kind, of)
		}
	}
	check(reflect.TypeFor[kept]())
}

// The file is a stored format: add files, and never write this one again.
func TestASnapshotOfVersion1StillOpens(t *testing.T) {
	stored, err := os.ReadFile("testdata/snapshot-v1.json")
	require.NoError(t, err)
	p, ok := parsePart(int64(len(inForce)), stored)
	require.True(t, ok)
	assert.Equal(t, basis{Log: "topic", Next: int64(len(inForce))}, p.basis)
	s, err := join([][]byte{p.Data})
	require.NoError(t, err)
	assert.JSONEq(t, encoded(t, foldHourly(new(State), inForce, 0)), encoded(t, &s))
}

// snapshotOf makes the messages of a snapshot of all that a log has had.
func snapshotOf(t *testing.T, log *fakeTopic) [][]byte {
	var s State
	for offset, entry := range log.all() {
		if !isPart(entry.data) {
			s.Apply(int64(offset), entry.at, entry.data)
		}
	}
	parts, err := split(basis{Log: "topic", Next: int64(len(log.all()))}, []byte(encoded(t, &s)))
	require.NoError(t, err)
	return parts
}

func write(t *testing.T, log *fakeTopic, messages ...[]byte) (end int64) {
	require.NoError(t, log.Append(t.Context(), messages...))
	return int64(len(log.all()))
}

// read returns what a reader that starts now makes of a log.
func read(t *testing.T, log Log) (identity string, p Pipeline) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f := Follow(ctx, log, nil)
	require.NoError(t, f.Sync(ctx))
	f.View(func(s *State) { p = *s.Pipeline("p") })
	return f.Identity(), p
}

func requireNothingLost(t *testing.T, log Log) Pipeline {
	t.Helper()
	identity, p := read(t, log)
	require.Equal(t, "log:topic@0", identity)
	require.Equal(t, "stop-open", p.Stops[0].ID)
	require.Equal(t, "waiting", p.Tasks[0].Command.ID)
	require.Equal(t, "standing", p.Allowances[0].ID)
	require.Len(t, p.Tables["s.a"].Health.Decisions, 1)
	return p
}

func startMember(t *testing.T, log Log) *Follower {
	f := Follow(t.Context(), log, nil)
	go f.KeepSnapshots(t.Context(), func(err error) { t.Error(err) })
	require.NoError(t, f.Sync(t.Context()))
	return f
}

// pass lets time go by in a synctest bubble, where that takes none.
func pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

func TestAStartReadsOnlyTheSnapshotAndWhatFollows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &fakeTopic{retention: -1}
		write(t, log, history(1000)...)
		startMember(t, log)
		pass(time.Minute)
		log.guard.Lock()
		log.fetched = 0
		log.guard.Unlock()
		requireNothingLost(t, log)
		log.guard.Lock()
		defer log.guard.Unlock()
		assert.Less(t, log.fetched, 1000)
	})
}

func TestRetentionTakesNothingFromAQuietPipeline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &fakeTopic{retention: 10 * time.Minute}
		write(t, log, inForce...)
		members := []*Follower{startMember(t, log), startMember(t, log)}
		for range 60 {
			pass(time.Minute)
			log.expire()
			requireNothingLost(t, log)
			for _, member := range members {
				require.Equal(t, "log:topic@0", member.Identity())
			}
		}
		assert.Greater(t, log.start, int64(len(inForce)))
		assert.LessOrEqual(t, len(log.all()), len(inForce)+2*24, "at most four from each member in each retention")
	})
}

func TestALogThatHidesItsRetentionGetsASnapshotEachHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &fakeTopic{}
		write(t, log, inForce...)
		startMember(t, log)
		pass(150 * time.Minute)
		assert.Len(t, log.all(), len(inForce)+2)
	})
}

func TestTwoLargeSnapshotsWrittenAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &fakeTopic{}
		write(t, log, inForce...)
		var noise strings.Builder
		for noise.Len() < 2<<20 {
			noise.WriteString(rand.Text())
		}
		covered := write(t, log, line(`"type":"checkpoint","table":"s.big","state":%q`, noise.String()))
		first := snapshotOf(t, log)
		write(t, log, line(`"type":"pause"`))
		second := snapshotOf(t, log)
		require.Greater(t, len(first), 4)
		for i := range first {
			require.Less(t, len(first[i]), 512<<10)
			write(t, log, first[i], line(`"type":"joined","by":"m%d"`, i), second[min(i, len(second)-2)])
		}
		log.trimTo(covered)

		p := requireNothingLost(t, log) // from the first, since the second's writer has not finished
		assert.Len(t, p.Stops, 2)
		assert.Len(t, p.Members, 1+len(first))

		write(t, log, second[len(second)-1])
		log.trimTo(covered + 1)
		assert.Equal(t, p.Checkpoints["s.big"].State, requireNothingLost(t, log).Checkpoints["s.big"].State)
	})
}

func TestAnEarlierSnapshotStandsInForOneThatCannotBeUsed(t *testing.T) {
	for name, change := range map[string][2]string{
		"damaged":          {`"data":"H4sIAAAAAAAA/`, `"data":"H4sIAAAAAAAA/AAAA`},
		"of a new version": {`"snapshot":{"v":1`, `"snapshot":{"v":2`},
		"of another topic": {`"log":"topic"`, `"log":"mirror"`},
		"from the future":  {`"next":`, `"next":99`},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				log := &fakeTopic{}
				covered := write(t, log, inForce...)
				write(t, log, snapshotOf(t, log)...)
				later := string(snapshotOf(t, log)[0])
				require.Contains(t, later, change[0])
				write(t, log, []byte(strings.Replace(later, change[0], change[1], 1)))
				log.trimTo(covered)
				requireNothingLost(t, log)

				log.trimTo(covered + 1)
				identity, _ := read(t, log)
				assert.NotEqual(t, "log:topic@0", identity)
			})
		})
	}
}

func TestACutPastTheSnapshotIsALossForEveryReaderAndOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &fakeTopic{retention: -1}
		write(t, log, inForce...)
		snapshot := snapshotOf(t, log)
		cut := write(t, log, line(`"type":"pause"`))
		write(t, log, snapshot...)
		member := startMember(t, log)

		log.trimTo(cut) // the snapshot is left, but not the pause that it lacks
		require.NoError(t, member.Sync(t.Context()))
		lost := fmt.Sprint("log:topic@", cut)
		assert.Equal(t, lost, member.Identity())

		pass(time.Minute)
		log.trimTo(cut + 1)
		identity, _ := read(t, log)
		assert.Equal(t, lost, identity)
	})
}

func TestReadersAgreeOnASnapshotThatArrivesAfterACut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &fakeTopic{}
		log.trimTo(write(t, log, inForce...))
		late := Follow(t.Context(), log, nil)
		require.NoError(t, late.Sync(t.Context()))
		write(t, log, snapshotOf(t, log)...)
		pass(time.Minute)
		assert.Equal(t, "log:topic@0", late.Identity())
	})
}

func TestWhatIsObservedOfTheTimeBeforeASnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &fakeTopic{}
		write(t, log, history(100)...)
		write(t, log, snapshotOf(t, log)...)
		write(t, log, line(`"type":"stop","id":"stop-new"`))
		var all, recent []string
		stopsInto := func(ids *[]string) func(Message) {
			return func(m Message) {
				if m.Type == Stop || m.Pipeline != "p" {
					*ids = append(*ids, m.ID)
				}
			}
		}
		Follow(t.Context(), log, stopsInto(&all))
		FollowRecent(t.Context(), log, stopsInto(&recent))
		synctest.Wait()
		assert.Len(t, all, 103)
		assert.Less(t, len(recent), 40)
		assert.Equal(t, "stop-open", recent[0])
		assert.Equal(t, all[len(all)-keepOfKind:], recent[len(recent)-keepOfKind:])
	})
}

func FuzzSnapshot(f *testing.F) {
	for _, seed := range inForce {
		f.Add(seed)
	}
	f.Add(line(`"type":"allow","rules":{"column_dropped":"keep"},"until":"2999-01-01T00:00:00+24:00"`))
	f.Fuzz(func(t *testing.T, message []byte) {
		s := foldHourly(new(State), append(slices.Clone(inForce), message), 0)
		_, err := decodeState([]byte(encoded(t, s)))
		require.NoError(t, err, "no message may keep the state from being saved")
	})
}
