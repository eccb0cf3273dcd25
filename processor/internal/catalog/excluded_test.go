package catalog_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

var (
	ssn   = column("ssn", text)
	taxID = column("tax_id", text)
)

func excludingSSN(mode policy.Mode) policy.Policy {
	p := inMode(mode)
	p.ExcludeColumns = map[string][]string{"public.t": {"SSN"}}
	return p
}

func TestChangesOfAnExcludedColumnAreNoDrift(t *testing.T) {
	tb := newTable(t, excludingSSN(policy.ModeStrict), shape(v, ssn))
	for _, to := range []schemas.Shape{shape(v, column("ssn", integer)), shape(v), shape(v, ssn)} {
		assert.Equal(t, outcome{writes: list("v=v")}, tb.outcomeOf(tb.next(topic, to)))
	}
	assert.Equal(t, list("id int", "v int"), sourceColumns(tb.warehouse[destination]))
}

func TestAColumnThatAppearsAsAnExcludedOneVanishesPauses(t *testing.T) {
	for _, mode := range modes {
		tb := newTable(t, excludingSSN(mode), shape(ssn))
		assert.Equal(t, policy.Pause, tb.judge(tb.next(topic, shape(taxID))).Action, mode)
	}
}

func TestResumeAtAPossiblyExcludedColumn(t *testing.T) {
	for name, c := range map[string]struct {
		choice  control.Resolution
		want    outcome
		ignored []string
	}{
		"--accept is refused":   {control.Resolution{Accept: true}, outcome{action: policy.Pause}, nil},
		"--ignore keeps it out": {control.Resolution{Ignore: list("tax_id")}, outcome{action: policy.Ignore}, list("tax_id")},
		"--keep lets it in":     {control.Resolution{Keep: list("tax_id")}, outcome{policy.Apply, list("t: add tax_id text"), list("tax_id=tax_id")}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			tb := newTable(t, excludingSSN(policy.ModePause), shape(ssn))
			assert.Equal(t, c.want, tb.outcomeOf(resumed(tb.next(topic, shape(taxID)), c.choice)))
			assert.Equal(t, c.ignored, tb.state.Ignored())
		})
	}
}

func TestValuesStoredBeforeAnExclusionStay(t *testing.T) {
	tb := newTable(t, inMode(policy.ModeReplace), shape(v, ssn))
	tb.policy = excludingSSN(policy.ModeReplace).For("public.t")
	assert.Empty(t, tb.accept(tb.next(topic, shape(v, ssn))).Steps)
	assert.NotContains(t, writes(tb.state, tb.state.Last(topic)), "ssn=ssn")
}

func TestAColumnThatIsNoLongerIgnoredIsAddedAndLacksHistory(t *testing.T) {
	tb := newTable(t, pauseAtEveryChange, shape(v))
	tb.accept(resumed(tb.next(topic, added), control.Resolution{Ignore: list("w")}))
	tb.policy = policy.Policy{}.For("public.t")
	assert.Equal(t, outcome{writes: list("v=v")}, tb.outcomeOf(tb.next(topic, added)), "the decision stands")

	tb.state.Unignore("w")
	assert.Equal(t, outcome{policy.Apply, list("t: add w int"), list("v=v", "w=w")}, tb.outcomeOf(tb.next(topic, added)))
	assert.Empty(t, tb.state.Ignored())
	assert.Len(t, tb.state.Gaps, 1)
}
