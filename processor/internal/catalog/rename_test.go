package catalog_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

func renaming(mode policy.Mode, from, to string) policy.Policy {
	return overridden(policy.Override{Settings: policy.Settings{Mode: mode}, Renames: map[string]string{from: to}})
}

func TestARenameIsJudgedAsADropAndAnAdd(t *testing.T) {
	for mode, want := range map[policy.Mode][]string{
		policy.ModePause:      {"column_dropped v pause", "column_added w apply"},
		policy.ModeMerge:      {"column_dropped v empty", "column_added w apply"},
		policy.ModePermissive: {"column_dropped v empty", "column_added w ignore"},
	} {
		tb := newTable(t, inMode(mode), shape(v))
		verdict := tb.judge(tb.next(topic, renamed))
		assert.Equal(t, want, findings(verdict), mode)
		assert.Equal(t, "w", verdict.Findings[0].RenamedTo, mode)
	}
}

func TestADeclaredRenameIsAppliedInEveryMode(t *testing.T) {
	for _, mode := range modes {
		t.Run(string(mode), func(t *testing.T) {
			tb := newTable(t, renaming(mode, "v", "w"), shape(v))
			assert.Equal(t, outcome{policy.Apply, list("t: rename v to w"), list("w=w")}, tb.outcomeOf(tb.next(topic, renamed)))
			assert.Equal(t, list("w=v"), tb.writesAt(150), "a straggler follows the column")
		})
	}
}

func TestADeclaredRenameDoesNotCoverAChangeOfType(t *testing.T) {
	tb := newTable(t, renaming(policy.ModePause, "v", "w"), shape(v))
	assert.Contains(t, findings(tb.judge(tb.next(topic, shape(column("w", text))))), "type_changed w pause")
}

func TestARenamedKeyColumnIsNoKeyChange(t *testing.T) {
	tb := newTable(t, renaming(policy.ModePause, "id", "code"), shape())
	to := schemas.Shape{Columns: []schemas.Column{column("code", integer)}, Key: list("code")}
	assert.Equal(t, outcome{policy.Apply, list("t: rename id to code"), list("code=code")}, tb.outcomeOf(tb.next(topic, to)))
}

func TestARenameOntoADroppedColumnMovesItAside(t *testing.T) {
	price := column("price", integer)
	tb := newTable(t, policy.Policy{}, shape(price, column("cents", integer)))
	change := tb.next(topic, shape(price))
	assert.Equal(t, list("column_dropped cents pause"), findings(tb.judge(change)))

	verdict := tb.accept(resumed(change, control.Resolution{Rename: map[string]string{"cents": "price"}}))
	assert.Equal(t, list("t: rename price to _dg_old_price_1", "t: rename cents to price"), ddl(verdict.Steps))
	assert.Equal(t, list("_dg_old_price_1=price", "price=cents"), tb.writesAt(150))
	assert.Equal(t, list("price=price"), tb.writesAt(200))
}

func TestAColumnThatIsDroppedAndAddedAgainIsANewOne(t *testing.T) {
	for name, c := range map[string]struct {
		mode    policy.Mode
		history []schemas.Shape
		ddl     []string
		// straggler is what a record of the first shape writes afterwards.
		straggler []string
	}{
		"kept": {
			mode:      policy.ModeAutomate,
			history:   []schemas.Shape{shape(v), dropped},
			ddl:       list("t: rename v to _dg_old_v_1", "t: add v int"),
			straggler: list("_dg_old_v_1=v"),
		},
		"emptied": {
			mode:      policy.ModeMerge,
			history:   []schemas.Shape{shape(v), dropped},
			ddl:       list("t: rename v to _dg_old_v_1", "t: add v int"),
			straggler: list("_dg_old_v_1=v"),
		},
		"dropped in the destination too": {
			mode:    policy.ModeReplace,
			history: []schemas.Shape{shape(v), dropped},
			ddl:     list("t: add v int"),
		},
		"for the second time": {
			mode:      policy.ModeAutomate,
			history:   []schemas.Shape{shape(v), dropped, shape(v), dropped},
			ddl:       list("t: rename v to _dg_old_v_2", "t: add v int"),
			straggler: list("_dg_old_v_1=v"),
		},
		"after it was split": {
			mode:      policy.ModeAutomate,
			history:   []schemas.Shape{shape(v), retyped, dropped},
			ddl:       list("t: rename v to _dg_old_v_1", "t: rename v__text to _dg_old_v__text_1", "t: add v int"),
			straggler: list("_dg_old_v_1=v"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			tb := newTable(t, inMode(c.mode), c.history...)
			got := tb.outcomeOf(tb.next(topic, shape(v)))
			assert.Equal(t, c.ddl, got.ddl)
			assert.Contains(t, got.writes, "v=v")
			assert.NotContains(t, got.writes, "v=NULL")
			assert.Equal(t, c.straggler, tb.writesAt(150))
		})
	}
}
