package catalog_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// pauseAtEveryChange also pauses at the two kinds that the default mode applies.
var pauseAtEveryChange = policy.Policy{Settings: policy.Settings{Rules: policy.Rules{
	schemas.ColumnAdded: policy.Pause,
	schemas.TypeWidened: policy.Pause,
}}}

// Each of these is a change from shape(v).
var (
	added    = shape(v, w)
	dropped  = shape()
	widened  = shape(column("v", bigint))
	narrowed = shape(column("v", smallint))
	retyped  = shape(column("v", text))
	renamed  = shape(w)
	rekeyed  = keyedBy(shape(v), "id", "v")
)

func TestResume(t *testing.T) {
	accept := control.Resolution{Accept: true}
	for name, c := range map[string]struct {
		to     schemas.Shape
		choice control.Resolution
		want   outcome
	}{
		"no choice":            {dropped, control.Resolution{}, outcome{action: policy.Pause}},
		"--keep, dropped":      {dropped, control.Resolution{Keep: list("v")}, outcome{action: policy.Keep}},
		"--keep, narrowed":     {narrowed, control.Resolution{Keep: list("v")}, outcome{policy.Keep, nil, list("v=v")}},
		"--empty":              {dropped, control.Resolution{Empty: list("v")}, outcome{policy.Empty, nil, list("v=NULL")}},
		"--drop":               {dropped, control.Resolution{Drop: list("v")}, outcome{policy.Apply, list("t: drop v"), nil}},
		"--ignore, added":      {added, control.Resolution{Ignore: list("w")}, outcome{policy.Ignore, nil, list("v=v")}},
		"--ignore, retyped":    {retyped, control.Resolution{Ignore: list("v")}, outcome{policy.Ignore, nil, list("v=NULL")}},
		"--retype":             {retyped, control.Resolution{Retype: list("v")}, outcome{policy.Apply, list("t: retype v from int to text"), list("v=v")}},
		"--rename":             {renamed, control.Resolution{Rename: map[string]string{"v": "w"}}, outcome{policy.Apply, list("t: rename v to w"), list("w=w")}},
		"--rekey":              {rekeyed, control.Resolution{Rekey: true}, outcome{policy.Apply, list("t: key [id v]"), list("v=v")}},
		"--accept, dropped":    {dropped, accept, outcome{action: policy.Keep}},
		"--accept, narrowed":   {narrowed, accept, outcome{policy.Keep, nil, list("v=v")}},
		"--accept, retyped":    {retyped, accept, outcome{policy.Split, list("t: add v__text text"), list("v__text=v")}},
		"--accept, added":      {added, accept, outcome{policy.Apply, list("t: add w int"), list("v=v", "w=w")}},
		"--accept, widened":    {widened, accept, outcome{policy.Apply, list("t: retype v from int to bigint"), list("v=v")}},
		"--accept, rekeyed":    {rekeyed, accept, outcome{action: policy.Pause}},
		"--drop and --accept":  {renamed, control.Resolution{Drop: list("v"), Accept: true}, outcome{policy.Apply, list("t: drop v", "t: add w int"), list("w=w")}},
		"a change is left out": {renamed, control.Resolution{Drop: list("v")}, outcome{action: policy.Pause}},
	} {
		t.Run(name, func(t *testing.T) {
			tb := newTable(t, pauseAtEveryChange, shape(v))
			change := tb.next(topic, c.to)
			assert.Equal(t, policy.Pause, tb.judge(change).Action)
			assert.Equal(t, c.want, tb.outcomeOf(resumed(change, c.choice)))
		})
	}
}

func TestResumeWithNoChoiceNeedsAMendedDestination(t *testing.T) {
	for name, c := range map[string]struct {
		to     schemas.Shape
		mend   sinks.Step
		passes bool
	}{
		"the column was dropped":        {dropped, byHand(sinks.DropColumn, "v", integer), true},
		"the column was renamed":        {renamed, renamedByHand("v", "w"), true},
		"its type was changed":          {retyped, byHand(sinks.RetypeColumn, "v", text), true},
		"its replacement was added":     {renamed, byHand(sinks.AddColumn, "w", integer), true},
		"it was given some other type":  {retyped, byHand(sinks.RetypeColumn, "v", bigint), false},
		"an unrelated column was added": {dropped, byHand(sinks.AddColumn, "note", text), false},
	} {
		t.Run(name, func(t *testing.T) {
			tb := newTable(t, policy.Policy{}, shape(v))
			tb.alter(c.mend)
			verdict := tb.judge(resumed(tb.next(topic, c.to), control.Resolution{}))
			assert.Equal(t, c.passes, verdict.Next != nil)
			assert.Empty(t, verdict.Steps)
		})
	}
}

func TestResumeWithNoChoiceFollowsAChangedPolicy(t *testing.T) {
	tb := newTable(t, policy.Policy{}, shape(v))
	tb.policy = inMode(policy.ModeMerge).For("public.t")
	assert.Equal(t, outcome{policy.Empty, nil, list("v=NULL")}, tb.outcomeOf(resumed(tb.next(topic, dropped), control.Resolution{})))
}

func TestResumeRefuses(t *testing.T) {
	keyless := keyedBy(shape(v))
	rekey := control.Resolution{Rekey: true}
	for name, c := range map[string]struct {
		from, to schemas.Shape
		choice   control.Resolution
		want     string
	}{
		"a mistyped column":             {shape(v), dropped, control.Resolution{Drop: list("vv"), Accept: true}, "'vv'"},
		"a choice for another change":   {shape(v), dropped, control.Resolution{Retype: list("v")}, "--retype"},
		"a rename to an unknown column": {shape(v), renamed, control.Resolution{Rename: map[string]string{"v": "x"}}, "--rename"},
		"a key that has gone":           {shape(v), keyless, rekey, "--from-snapshot"},
		"a key for rows that had none":  {keyless, shape(v), rekey, "--from-snapshot"},
		"a new key under child tables":  {shape(v, element("sku")), keyedBy(shape(v, element("sku")), "v"), rekey, "--from-snapshot"},
	} {
		t.Run(name, func(t *testing.T) {
			tb := newTable(t, policy.Policy{}, c.from)
			assert.Contains(t, tb.judge(resumed(tb.next(topic, c.to), c.choice)).Refusal, c.want)
		})
	}
}

func TestAnOldKeyColumnIsDroppedOnceItIsOutOfTheKey(t *testing.T) {
	tb := newTable(t, policy.Policy{}, shape(v))
	to := schemas.Shape{Columns: []schemas.Column{v}, Key: list("v")}
	verdict := tb.accept(resumed(tb.next(topic, to), control.Resolution{Rekey: true, Drop: list("id")}))
	assert.Equal(t, list("t: key [v]", "t: drop id"), ddl(verdict.Steps))
}
