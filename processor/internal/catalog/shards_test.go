package catalog_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

const (
	shardA = "shop.tenant_a.t"
	shardB = "shop.tenant_b.t"
)

func sharded(mode policy.Mode) policy.Policy {
	return overridden(policy.Override{Settings: policy.Settings{Mode: mode}, Shards: `shop\.tenant_.*\.t`})
}

// newShards returns a table that both shards have fed with shape(v).
func newShards(t *testing.T, mode policy.Mode) *table {
	tb := newTable(t, sharded(mode))
	tb.accept(tb.next(shardA, shape(v)))
	tb.accept(tb.next(shardB, shape(v)))
	return tb
}

func TestShardsFeedOneTableKeyedByTheirSource(t *testing.T) {
	tb := newTable(t, sharded(policy.ModeStrict))
	assert.Equal(t, list("t: create (id int, v int) key [id _dg_source]"), tb.outcomeOf(tb.next(shardA, shape(v))).ddl)
	assert.Equal(t, outcome{writes: list("v=v")}, tb.outcomeOf(tb.next(shardB, shape(v))))
}

func TestAMigrationReachesOneShardAndThenTheOther(t *testing.T) {
	for name, c := range map[string]struct {
		to schemas.Shape
		// first and second are the DDL at each shard's change.
		first, second []string
		// writes is what each shard writes in the end.
		writes []string
	}{
		"a column is added once": {
			to:     added,
			first:  list("t: add w int"),
			writes: list("v=v", "w=w"),
		},
		"a default fills each shard's own rows": {
			to:     shape(v, withDefault(w, "5")),
			first:  list("t: add w int", "t: fill w with 5 "+shardA),
			second: list("t: fill w with 5 " + shardB),
			writes: list("v=v", "w=w"),
		},
		"a column is widened for the first": {
			to:     widened,
			first:  list("t: retype v from int to bigint"),
			writes: list("v=v"),
		},
		"a column is dropped once every shard has dropped it": {
			to:     dropped,
			second: list("t: drop v"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			tb := newShards(t, policy.ModeReplace)
			assert.Equal(t, c.first, tb.outcomeOf(tb.next(shardA, c.to)).ddl)
			assert.Equal(t, outcome{writes: list("v=v")}, tb.outcomeOf(tb.next(shardB, shape(v))), "the other shard goes on meanwhile")
			assert.Equal(t, outcome{policy.Apply, c.second, c.writes}, tb.outcomeOf(tb.next(shardB, c.to)))
			assert.Equal(t, c.writes, writes(tb.state, tb.state.Last(shardA)))
		})
	}
}

func TestAColumnIsNotNarrowedUnderAnotherShard(t *testing.T) {
	tb := newShards(t, policy.ModeReplace)
	assert.Equal(t, outcome{policy.Apply, nil, list("v=v")}, tb.outcomeOf(tb.next(shardA, narrowed)))
}

func TestARejectedShardDoesNotStopTheOthers(t *testing.T) {
	tb := newShards(t, policy.ModeMerge)
	assert.Equal(t, outcome{action: policy.Reject}, tb.outcomeOf(tb.next(shardA, retyped)))
	assert.Equal(t, outcome{writes: list("v=v")}, tb.outcomeOf(tb.next(shardB, shape(v))))
}

func TestShardsFollowARenameThatOneHasMade(t *testing.T) {
	tb := newShards(t, policy.ModePause)
	tb.accept(resumed(tb.next(shardA, renamed), control.Resolution{Rename: map[string]string{"v": "w"}}))

	assert.Equal(t, outcome{writes: list("w=v")}, tb.outcomeOf(tb.next(shardB, shape(v))))
	assert.Equal(t, outcome{writes: list("w=v")}, tb.outcomeOf(tb.next("shop.tenant_c.t", shape(v))), "a new shard has the old name")
	assert.Equal(t, outcome{policy.Apply, nil, list("w=w")}, tb.outcomeOf(tb.next(shardB, renamed)))
}

func TestANamesakeInOneShardLeavesTheOthersColumnInPlace(t *testing.T) {
	tb := newShards(t, policy.ModeAutomate)
	tb.accept(tb.next(shardA, dropped))
	assert.Equal(t, list("v=v"), tb.outcomeOf(tb.next(shardA, shape(v))).writes)
	assert.Equal(t, list("v=v"), writes(tb.state, tb.state.Last(shardB)))
	assert.Len(t, tb.state.Gaps, 1, "the first shard's old values are still in the column")
}
