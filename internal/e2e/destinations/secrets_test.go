package destinations

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

func TestRefusedRetypeQuotesNoStoredValue(t *testing.T) {
	// One does not convert at all, and the other would not come back the same.
	for _, secret := range []string{"Llanfairpwll", "0079927398"} {
		t.Run(secret, func(t *testing.T) {
			rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
				r.Send(0, r.Writer(people).Insert(row{1, secret}), r.Writer(people.Retype("city", debeziumsim.Int64)).Insert(row{2, 2}))
				r.Stops(control.ReasonSchemaDrift)
				answer := r.Refused("--retype", "city")
				assert.Contains(t, answer, `column "city"`)
				events, _ := r.Command(0, "events", "--json")
				assert.NotContains(t, answer+events+r.Log(), secret)
			})
		})
	}
}
