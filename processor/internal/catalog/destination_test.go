package catalog_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sinks"
)

func TestAnExistingTableIsTakenOver(t *testing.T) {
	for name, c := range map[string]struct {
		columns []sinks.Column
		// drift and underStrict are what is found besides the table itself.
		drift, underStrict []string
	}{
		"as the source has it": {
			columns: []sinks.Column{{Name: "v", Type: integer}},
		},
		"with a wider column": {
			columns:     []sinks.Column{{Name: "v", Type: bigint}},
			underStrict: list("type_narrowed v reject"),
		},
		"with a column that the source never had": {
			columns:     []sinks.Column{{Name: "v", Type: integer}, {Name: "note", Type: text}},
			underStrict: list("column_dropped note reject"),
		},
		"with a narrower column": {
			columns:     []sinks.Column{{Name: "v", Type: smallint}},
			drift:       list("type_widened v apply"),
			underStrict: list("type_widened v reject"),
		},
		"without a column": {
			drift:       list("column_added v apply"),
			underStrict: list("column_added v reject"),
		},
	} {
		for mode, want := range map[policy.Mode][]string{policy.ModePause: c.drift, policy.ModeStrict: c.underStrict} {
			t.Run(name+"/"+string(mode), func(t *testing.T) {
				tb := newTable(t, inMode(mode))
				tb.warehouse[destination] = append([]sinks.Column{{Name: "id", Type: integer}}, c.columns...)
				verdict := tb.judge(tb.next(topic, shape(v)))
				assert.Equal(t, append(list("table_added apply"), want...), findings(verdict))
				tb.alter(verdict.Steps...)
			})
		}
	}
}

func TestAColumnThatIsRemovedByHandCountsAsAdded(t *testing.T) {
	for name, step := range map[string]sinks.Step{
		"deleted": byHand(sinks.DropColumn, "v", integer),
		"renamed": renamedByHand("v", "mine"),
	} {
		t.Run(name+"/merge", func(t *testing.T) {
			tb := newTable(t, inMode(policy.ModeMerge), shape(v))
			tb.alter(step)
			verdict := tb.accept(tb.next(topic, shape(v)))
			assert.Equal(t, list("column_added v apply"), findings(verdict))
			assert.Equal(t, list("t: add v int"), ddl(verdict.Steps))
			assert.Len(t, tb.state.Gaps, 1, "the table is incomplete")
		})
		t.Run(name+"/strict", func(t *testing.T) {
			tb := newTable(t, inMode(policy.ModeStrict), shape(v))
			tb.alter(step)
			assert.Contains(t, findings(tb.judge(tb.next(topic, shape(v)))), "column_added v reject")
		})
	}
}
