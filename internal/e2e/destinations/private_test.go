package destinations

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/driftgate/driftgate/processor/control"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

const (
	firstKey  = "0123456789abcdef0123456789abcdef"
	secondKey = "fedcba9876543210fedcba9876543210"
	maskCity  = "mask_columns: {public.people: [city]}"
)

func digest(key, text string) string {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(text))
	return hex.EncodeToString(h.Sum(nil))
}

// requireUnseen looks for a value in all that driftgate has logged or published.
func requireUnseen(r *rig.Rig, value string) {
	r.T.Helper()
	events, _ := r.Command(0, "events", "--json")
	require.NotContains(r.T, events+r.Log(), value)
}

func TestMaskedColumnLandsAsDigestsThatJoin(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("mask_columns: {public.people: [city], ORDERS: [Total]}", "mask_key: "+firstKey)
		w := r.Writer(people)
		r.Send(0, w.Insert(row{1, "Llanfair"}), w.Insert(row{2, nil}), w.Insert(row{3, "42"}), w.Insert(row{4, ""}))
		r.Send(0, r.Writer(orders).Insert(row{1, 42}), r.Writer(wideOrders).Insert(row{2, 42}))
		r.Flows()
		r.Green()
		assert.Equal(t, []string{"id|city", "1|" + digest(firstKey, "Llanfair"), "2|NULL", "3|" + digest(firstKey, "42"), "4|" + digest(firstKey, "")}, r.Rows("public.people"))
		assert.Equal(t, []string{"3|1", "3|2"}, r.Select("SELECT p.id, o.id FROM public.people p JOIN public.orders o ON total = city ORDER BY 2"))
		requireUnseen(r, "Llanfair")
		requireUnseen(r, firstKey)
	})
}

func TestMaskedKeyFindsItsRows(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("mask_columns: {public.people: [id]}", "mask_key: "+firstKey)
		w := r.Writer(people)
		r.Send(0, w.Insert(row{1, "a"}), w.Insert(row{2, "b"}))
		r.Flows()
		r.Send(0, append(w.Delete(1), w.Update(row{2, "c"}))...)
		r.Flows()
		assert.Equal(t, []string{"id|city", digest(firstKey, "2") + "|c"}, r.Rows("public.people"))
	})
}

func TestMaskFollowsARename(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"pause", "automate"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.DuckDB)
			r.Configure(maskCity, "mask_key: "+firstKey, "schema_drift_mode: "+mode)
			r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}), r.Writer(people.Rename("city", "town")).Insert(row{2, "Llanfair"}))
			r.Stops(control.ReasonSchemaDrift)
			assert.Equal(t, []string{"1"}, r.Select("SELECT id FROM public.people"))
			r.Resume("--rename", "city=town")
			r.Restart(maskCity, "mask_key: "+firstKey, "schema_drift_mode: "+mode)
			r.Flows()
			want := []string{"id|town", "1|" + digest(firstKey, "Lyon"), "2|" + digest(firstKey, "Llanfair")}
			assert.Equal(t, want, r.Rows("public.people"))
			rebuild(r, "public.people")
			assert.Equal(t, want, r.Rows("public.people"))
		})
	}
}

func TestChangedMaskStopsUntilARebuild(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		before, after []string
		says, want    string
	}{
		"another key": {[]string{maskCity, "mask_key: " + firstKey}, []string{maskCity, "mask_key: " + secondKey}, "another mask_key", digest(secondKey, "Lyon")},
		"added":       {nil, []string{maskCity, "mask_key: " + firstKey}, "is now masked", digest(firstKey, "Lyon")},
		"removed":     {[]string{maskCity, "mask_key: " + firstKey}, []string{"mask_key: " + firstKey}, "no longer masked", "Lyon"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Postgres)
			r.Configure(c.before...)
			w := r.Writer(people)
			r.Send(0, w.Insert(row{1, "Lyon"}))
			r.Flows()
			r.Restart(c.after...)
			r.Send(0, w.Insert(row{2, "Lyon"}))
			assert.Contains(t, r.Stops(control.ReasonConfig).Summary, c.says)
			r.Refused("--accept")
			assert.Equal(t, []string{"1"}, r.Select("SELECT id FROM public.people"))
			rebuild(r, "public.people")
			assert.Equal(t, []string{"id|city", "1|" + c.want, "2|" + c.want}, r.Rows("public.people"))
		})
	}
}

func TestOnlyCommandsThatHandleRowsNeedTheMaskKey(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.DuckDB)
	r.Configure(maskCity, "mask_key: "+firstKey)
	r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}))
	r.Flows()
	r.Stop()
	r.Configure(maskCity, `mask_key: "${NOBODY_SET_THIS}"`)
	for _, command := range []string{"monitor", "check", "pipeline show main", "table prune main", "dlq list main"} {
		r.Command(0, strings.Fields(command)...)
	}
	for settings, says := range map[string]string{`mask_key: "${NOBODY_SET_THIS}"`: "NOBODY_SET_THIS", "mask_key: too-short": "at least 32", "#": "need a secret"} {
		r.Configure(maskCity, settings)
		_, stderr := r.Command(2, "run", "--until-idle")
		assert.Contains(t, stderr, says)
		assert.NotContains(t, stderr, "too-short")
	}
}

func TestSettingThatCannotTakeEffectStopsBeforeAnyRow(t *testing.T) {
	t.Parallel()
	users := rig.Table("users", rig.Column("email", debeziumsim.Text), rig.Column("prefs", debeziumsim.JSON))
	for setting, says := range map[string]string{
		"exclude_columns: {public.users: [prefs.contact]}": "cannot be taken apart",
		"exclude_columns: {public.users: [prefs_contact]}": "cannot be taken apart",
		"mask_columns: {public.users: [prefs.contact]}":    "cannot be taken apart",
		"exclude_columns: {public.users: [emial]}":         "did you mean 'email'?",
		"mask_columns: {public.users: [e_mail]}":           "did you mean 'email'?",
		"mask_columns: {'public.*': [emial]}":              "did you mean 'email'?",
		"exclude_columns: {public.usres: [email]}":         "did you mean public.users?",
		"mask_columns: {public.users: [phone]}":            "names no column",
	} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.DuckDB)
			r.Configure(setting, "mask_key: "+firstKey, "nested: {objects: flatten}", "schema_drift_mode: automate")
			r.Send(0, r.Writer(users).Insert(row{1, "Llanfair", `{"contact": "Llanfair"}`}))
			assert.Contains(t, r.Stops(control.ReasonSchemaDrift).Summary, says)
			r.Refused("--accept")
			assert.Empty(t, r.Select("SELECT 1 FROM information_schema.tables WHERE table_name = 'users'"))
			requireUnseen(r, "Llanfair")

			r.Restart("exclude_columns: {public.users: [prefs, email]}")
			r.Resume()
			r.Flows()
			assert.Equal(t, []string{"id", "1"}, r.Rows("public.users"))
		})
	}
}

func TestMaskMayNameAColumnToCome(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.DuckDB)
	r.Configure("mask_columns: {public.people: [phone]}", "mask_key: "+firstKey)
	r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}))
	r.Stops(control.ReasonSchemaDrift)
	r.Resume("--keep", "phone")
	r.Send(0, r.Writer(people.Add(rig.Column("phone", debeziumsim.Text))).Insert(row{2, "Oslo", "555"}))
	r.Flows()
	assert.Equal(t, []string{"id|city|phone", "1|Lyon|NULL", "2|Oslo|" + digest(firstKey, "555")}, r.Rows("public.people"))
}

func TestMisspeltExclusionStopsAtTheColumnThatComesLater(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.DuckDB)
	r.Configure("exclude_columns: {public.people: [pasport]}")
	r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}), r.Writer(people.Add(rig.Column("passport", debeziumsim.Text))).Insert(row{2, "Oslo", "X1"}))
	assert.Contains(t, r.Stops(control.ReasonSchemaDrift).Summary, "did you mean 'passport'?")
	assert.Equal(t, []string{"id|city", "1|Lyon"}, r.Rows("public.people"))
}

func TestRebuildLeavesOutAnExcludedColumnUnderItsEarlierNameToo(t *testing.T) {
	t.Parallel()
	const renames = "tables: {public.people: {renames: {city: town}}}"
	r := rig.New(t, rig.Postgres)
	r.Configure(renames)
	old, renamed := r.Writer(people), r.Writer(people.Rename("city", "town"))
	r.Send(0, old.Insert(row{1, "Lyon"}), renamed.Insert(row{2, "Oslo"}))
	r.Flows()
	r.Restart("exclude_columns: {public.people: [town]}")
	r.Flows()
	rebuild(r, "public.people")
	assert.Equal(t, []string{"id", "1", "2"}, r.Rows("public.people"))
	r.Green()

	r.Restart()
	r.Send(0, renamed.Insert(row{3, "Bern"}))
	r.Flows()
	assert.Equal(t, []string{"id|town", "1|NULL", "2|NULL", "3|Bern"}, r.Rows("public.people"))
	awaitStatus(r, status.Incomplete, "left out of earlier rows")
}

func TestMaskOnAKeptColumnStopsToo(t *testing.T) {
	t.Parallel()
	const keep = "rules: {column_dropped: keep}"
	r := rig.New(t, rig.DuckDB)
	r.Configure(keep)
	r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}), r.Writer(people.Drop("city")).Insert(row{2}))
	r.Flows()
	r.Restart(keep, maskCity, "mask_key: "+firstKey)
	r.Stops(control.ReasonConfig)
	rebuild(r, "public.people")
	assert.Equal(t, []string{"id|city", "1|" + digest(firstKey, "Lyon"), "2|NULL"}, r.Rows("public.people"))
}

func TestValueThatAnIndexOrAViewRefusesIsNotQuoted(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		w := r.Writer(people)
		r.Send(0, w.Insert(row{1, nil}))
		r.Flows()
		if r.Sink == rig.DuckDB {
			r.Exec("CREATE INDEX by_day ON public.people ((city::date))")
			r.Send(0, w.Insert(row{2, "Llanfair two"}))
			r.Stops(control.ReasonBadRecord)
		} else {
			r.Exec("CREATE MATERIALIZED VIEW searches AS SELECT to_tsquery('english', city) FROM public.people")
			r.Send(0, w.Insert(row{2, "Llanfair two"}))
			r.Command(0, "table", "rebuild", rig.Pipeline, "public.people")
			awaitStatus(r, status.Retrying, "refuses a stored value")
		}
		requireUnseen(r, "Llanfair")
	})
}
