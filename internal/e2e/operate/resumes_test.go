package operate

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

func TestTheSecondOfTwoResumesWithOtherChoicesIsRefused(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	stopAtRename(r, people)
	r.Stops(control.ReasonSchemaDrift)
	r.Stop()

	r.Resume("--rename", "city=town")
	assert.Contains(t, r.Refused("--drop", "city"), "--rename city=town")
	r.Resume("--rename", "city=town")
	r.Resume()

	r.Flows()
	assert.Equal(t, []string{"id|town", "1|Lyon", "2|Oslo"}, r.Rows("people"))
	var outcomes []control.Outcome
	for _, answer := range r.Events(control.Answer) {
		outcomes = append(outcomes, answer.Outcome)
	}
	assert.ElementsMatch(t, []control.Outcome{control.Done, control.Refused, control.Done, control.Done}, outcomes)
}
