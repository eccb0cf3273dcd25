package catalog_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

func TestAStragglerNeverReversesAChange(t *testing.T) {
	for name, to := range map[string]schemas.Shape{"added": added, "dropped": dropped, "widened": widened, "retyped": retyped} {
		t.Run(name, func(t *testing.T) {
			tb := newTable(t, inMode(policy.ModeReplace), shape(v), to)
			verdict := tb.judge(tb.straggler(150, shape(v)))
			assert.Empty(t, verdict.Findings)
			assert.Empty(t, verdict.Steps)
			assert.False(t, verdict.Late)
			assert.Equal(t, tb.state, verdict.Next)
		})
	}
}

func TestAnEarlierRecordMovesAShapesBeginningBack(t *testing.T) {
	tb := newTable(t, policy.Policy{}, shape(v), added)
	verdict := tb.accept(tb.straggler(150, added))
	assert.Empty(t, verdict.Findings)
	assert.Len(t, tb.state.Histories[topic], 2)
	assert.Equal(t, mark(150), tb.state.Last(topic).From)
}

func TestAChangeThatOnlyASlowerPartitionShows(t *testing.T) {
	x := column("x", text)
	for name, c := range map[string]struct {
		mode policy.Mode
		// The late shape lies between these two.
		before, late, after schemas.Shape
		findings            []string
		// These are for a verdict that does not block. writes is of the late shape.
		ddl, writes []string
		incomplete  bool
	}{
		"one of two additions is no news": {
			mode:   policy.ModePause,
			before: shape(),
			late:   shape(v),
			after:  shape(v, w),
			writes: list("v=v"),
		},
		"a column that came and went pauses as a drop": {
			mode:     policy.ModePause,
			before:   shape(v),
			late:     shape(v, x),
			after:    shape(v),
			findings: list("column_dropped x pause"),
		},
		"a column that came and went is kept": {
			mode:     policy.ModeAutomate,
			before:   shape(v),
			late:     shape(v, x),
			after:    shape(v),
			findings: list("column_dropped x keep"),
			ddl:      list("t: add x text"),
			writes:   list("v=v", "x=x"),
		},
		"a column that came and went is left out of a mirror": {
			mode:     policy.ModeReplace,
			before:   shape(v),
			late:     shape(v, x),
			after:    shape(v),
			findings: list("column_dropped x apply"),
			writes:   list("v=v"),
		},
		"a type that came and went is split": {
			mode:     policy.ModeAutomate,
			before:   shape(v),
			late:     retyped,
			after:    shape(v),
			findings: list("type_changed v split"),
			ddl:      list("t: add v__text text"),
			writes:   list("v__text=v"),
		},
		"a drop between two columns of one name pauses": {
			mode:     policy.ModePause,
			before:   shape(v),
			late:     dropped,
			after:    shape(v),
			findings: list("column_dropped v pause"),
		},
		"a drop between two columns of one name leaves the table incomplete": {
			mode:       policy.ModeAutomate,
			before:     shape(v),
			late:       dropped,
			after:      shape(v),
			findings:   list("column_dropped v keep"),
			ddl:        list("t: add _dg_old_v_1 int"),
			incomplete: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			tb := newTable(t, inMode(c.mode), c.before, c.after)
			newest := tb.writesAt(200)
			late := tb.straggler(150, c.late)
			verdict := tb.judge(late)
			assert.True(t, verdict.Late)
			assert.Equal(t, c.findings, findings(verdict))
			assert.Equal(t, c.ddl, ddl(verdict.Steps))
			if verdict.Action.Blocks() {
				return
			}
			tb.accept(late)
			assert.Equal(t, c.writes, tb.writesAt(150))
			assert.Equal(t, newest, tb.writesAt(200), "later records are written as before")
			assert.Equal(t, c.incomplete, len(tb.state.Gaps) > 0)
			_, fit := tb.state.Locate(late.Seen, late.Latest)
			assert.Equal(t, catalog.Known, fit, "it is judged once")
		})
	}
}

func TestALateDropPartsTheValuesOfLaterStragglers(t *testing.T) {
	tb := newTable(t, inMode(policy.ModeAutomate), shape(v), shape(v))
	tb.accept(tb.straggler(150, dropped))
	assert.Equal(t, list("_dg_old_v_1=v"), tb.writesAt(120))
}

func TestALateShapeGetsTheDefaultsOfLaterColumns(t *testing.T) {
	tb := newTable(t, policy.Policy{}, shape(v, withDefault(w, "5")))
	tb.accept(tb.straggler(50, shape(v)))
	slot, _ := tb.state.Last(topic).SlotOf(w)
	assert.Equal(t, map[catalog.SlotID]string{slot: "5"}, tb.state.Histories[topic][0].Fills)
}

func TestALateShapeFollowsADeclaredRename(t *testing.T) {
	tb := newTable(t, renaming(policy.ModePause, "v", "w"), renamed)
	assert.Empty(t, tb.accept(tb.straggler(50, shape(v))).Steps)
	assert.Equal(t, list("w=v"), tb.writesAt(50))
}

func TestALateColumnThatMayBeAnExcludedOnePauses(t *testing.T) {
	tb := newTable(t, excludingSSN(policy.ModeAutomate), shape(ssn))
	assert.Equal(t, policy.Pause, tb.judge(tb.straggler(50, shape(taxID))).Action)
}

func TestAFileFromBeforeARenameFillsTheRenamedColumn(t *testing.T) {
	tb := newTable(t, renaming(policy.ModePause, "v", "w"), shape(v), renamed)
	assert.Equal(t, outcome{writes: list("w=v")}, tb.outcomeOf(tb.next(catalog.FileStream, shape(v))))
	assert.Equal(t, list("w=w"), tb.writesAt(200))
}
