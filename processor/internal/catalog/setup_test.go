package catalog_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

func TestConflict(t *testing.T) {
	with := func(s policy.Settings) policy.Policy { return policy.Policy{Settings: s} }
	for name, c := range map[string]struct {
		now policy.Policy
		// setting is the one that the conflict must name.
		setting      string
		onlyIfLocked bool
	}{
		"write mode":  {with(policy.Settings{WriteMode: policy.Append}), "write_mode", false},
		"destination": {with(policy.Settings{Destination: "raw.{table}"}), "destination", false},
		"shards":      {sharded(policy.ModePause), "shards", false},
		"mode":        {inMode(policy.ModeFail), "schema_drift_mode", true},
		"a rule":      {with(policy.Settings{Rules: policy.Rules{schemas.ColumnDropped: policy.Keep}}), "column_dropped", true},
		"bad records": {with(policy.Settings{OnBadRecord: policy.Reject}), "on_bad_record", true},
		"nesting":     {with(policy.Settings{Nested: policy.Nested{Objects: policy.Flatten}}), "nested", true},
		"exclusions":  {excludingSSN(policy.ModePause), "exclude_columns", true},
		"renames":     {renaming(policy.ModePause, "v", "w"), "renames", true},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Empty(t, newTable(t, policy.Policy{}).state.Conflict(c.now.For("public.t")), "a new table takes any policy")

			conflict := newTable(t, policy.Policy{}, shape(v)).state.Conflict(c.now.For("public.t"))
			if c.onlyIfLocked {
				assert.Empty(t, conflict)
			} else {
				assert.Contains(t, conflict, c.setting)
			}

			locked := newTable(t, with(policy.Settings{LockPolicy: new(true)}), shape(v))
			c.now.LockPolicy = new(true)
			assert.Contains(t, locked.state.Conflict(c.now.For("public.t")), c.setting)
		})
	}
}

func TestALockHoldsUntilARebuild(t *testing.T) {
	tb := newTable(t, policy.Policy{Settings: policy.Settings{LockPolicy: new(true)}}, shape(v))
	assert.Empty(t, tb.state.Conflict(tb.policy))

	tb.policy = policy.Policy{}.For("public.t")
	assert.Contains(t, tb.state.Conflict(tb.policy), "lock_policy")

	tb.startRebuild(tb.noDrift(), false)
	assert.Empty(t, tb.state.Conflict(tb.policy))
}
