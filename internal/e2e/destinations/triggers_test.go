package destinations

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

// withTrigger returns a running site with one row, whose table then runs a body before each new row.
func withTrigger(t *testing.T, body string) (*rig.Rig, *debeziumsim.Writer) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	w := r.Writer(people)
	r.Send(0, w.Insert(row{1, "Lyon"}))
	r.Flows()
	r.Exec("CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN " + body + "; RETURN NEW; END $$")
	r.Exec("CREATE TRIGGER meddler BEFORE INSERT ON public.people FOR EACH ROW EXECUTE FUNCTION meddle()")
	return r, w
}

func TestRowsThatATriggerSkipsAreNotGreen(t *testing.T) {
	r, w := withTrigger(t, "IF NEW.id % 2 = 0 THEN RETURN NULL; END IF")
	var records []*kgo.Record
	for id := 2; id <= 9; id++ {
		records = append(records, w.Insert(row{id, "Oslo"}))
	}
	r.Send(0, records...)
	stop := r.Stops(control.ReasonBadRecord)
	assert.Contains(t, stop.Summary, "offset 1")
	assert.Contains(t, stop.Summary, "trigger meddler of public.people skipped a row")

	r.Exec("DROP TRIGGER meddler ON public.people")
	r.Resume()
	r.Flows()
	assert.Equal(t, []string{"9"}, r.Select("SELECT count(*) FROM public.people"))
}

func TestBrokenTriggerShowsTheServersMessage(t *testing.T) {
	r, w := withTrigger(t, "INSERT INTO audit VALUES (NEW.city)")
	r.Send(0, w.Insert(row{2, "Oslo"}))
	awaitStatus(r, status.Retrying, `relation "audit" does not exist`)
	assert.NotContains(t, r.Log(), "Oslo")

	r.Exec("CREATE TABLE audit (city text)")
	r.Flows()
	awaitStatus(r, status.Running, "")
	assert.Equal(t, []string{"id|city", "1|Lyon", "2|Oslo"}, r.Rows("public.people"))
}

func TestTriggerThatReadsARenamedColumnShowsTheServersMessage(t *testing.T) {
	r, _ := withTrigger(t, "PERFORM NEW.city")
	r.Send(0, r.Writer(rig.Table("people", rig.Column("town", debeziumsim.Text))).Insert(row{2, "Oslo"}))
	r.Stops(control.ReasonSchemaDrift)
	r.Resume("--rename", "city=town")
	awaitStatus(r, status.Retrying, `has no field "city"`)

	r.Exec("DROP TRIGGER meddler ON public.people")
	r.Flows()
	assert.Equal(t, []string{"id|town", "1|Lyon", "2|Oslo"}, r.Rows("public.people"))
}
