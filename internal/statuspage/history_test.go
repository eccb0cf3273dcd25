package statuspage

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

func at(offset int64) *control.Origin { return &control.Origin{Topic: "t", Offset: offset} }

func dropOfCity(action policy.Action) []control.Change {
	return []control.Change{{Kind: schemas.ColumnDropped, Column: "city", From: "text", Action: action}}
}

func TestARevisionShowsOnlyAVerdictThatIsSureToBeItsOwn(t *testing.T) {
	kept := verdict{at(5), dropOfCity(policy.Keep)}
	dropped := verdict{at(9), dropOfCity(policy.Apply)}
	ofAnotherShard := verdict{&control.Origin{Topic: "u", Offset: 5}, dropOfCity(policy.Keep)}
	ofAnotherColumn := verdict{at(5), []control.Change{{Kind: schemas.ColumnDropped, Column: "zip", Action: policy.Keep}}}
	for name, c := range map[string]struct {
		offset   int64
		verdicts []verdict
		want     policy.Action
	}{
		"the record tells equal changes apart":  {5, []verdict{kept, dropped}, policy.Keep},
		"the latest verdict on a record counts": {5, []verdict{kept, {at(5), dropped.changes}}, policy.Apply},
		"the changes find a record that moved":  {3, []verdict{kept}, policy.Keep},
		"but not among verdicts that differ":    {3, []verdict{kept, dropped}, ""},
		"another shard's is not taken":          {5, []verdict{ofAnotherShard}, ""},
		"nor one about other changes":           {5, []verdict{ofAnotherColumn}, ""},
	} {
		assert.Equal(t, c.want, judged(dropOfCity(""), *at(c.offset), c.verdicts)[0].Action, name)
	}
}

func TestOnlyARenameThatWasCarriedOutShowsAsOne(t *testing.T) {
	for rule, want := range map[string][]string{
		"resume --rename":                          {"renamed"},
		"renames.city: town":                       {"renamed"},
		"the destination has the new name already": {"renamed"},
		"the destination has this change already":  {"dropped", "added"},
	} {
		var got []string
		for _, view := range changeViews([]control.Change{
			{Kind: schemas.ColumnDropped, Column: "city", RenamedTo: "town", Action: policy.Apply, Rule: rule},
			{Kind: schemas.ColumnAdded, Column: "town", Action: policy.Apply, Rule: rule},
		}) {
			got = append(got, view.Outcome)
		}
		assert.Equal(t, want, got, rule)
	}
}

func TestVerdictsLeaveOutWhatWasNotCarriedOut(t *testing.T) {
	v := newVerdicts()
	for _, m := range []control.Message{
		{Type: control.SchemaDrift, Record: at(5), Changes: dropOfCity(policy.Pause)},
		{Type: control.Stop, ID: "s", Record: at(5), Changes: dropOfCity(policy.Pause)},
		{Type: control.Answer, Stop: "s", Outcome: control.Planned, Changes: dropOfCity(policy.Apply)},
		{Type: control.Answer, Stop: "s", Outcome: control.Done, Changes: dropOfCity(policy.Keep)},
	} {
		v.observe(m)
	}
	assert.Equal(t, []verdict{{at(5), dropOfCity(policy.Keep)}}, v.of("", ""))
}
