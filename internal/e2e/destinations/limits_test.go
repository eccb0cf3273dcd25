package destinations

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

// limitedSite gives driftgate's connections a setting of the server.
func limitedSite(t *testing.T, setting string) *rig.Rig {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	r.DSN += "&" + setting
	r.Configure()
	return r
}

func TestBatchThatOutlastsTheStatementTimeoutShrinks(t *testing.T) {
	r := limitedSite(t, "statement_timeout=2000")
	w := r.Writer(people)
	r.Send(0, w.Insert(row{0, "Lyon"}))
	r.Flows()
	r.Exec(`CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN PERFORM pg_sleep(600) WHERE (SELECT count(*) FROM added) > 10; RETURN NULL; END $$`)
	r.Exec("CREATE TRIGGER dawdler AFTER INSERT ON public.people REFERENCING NEW TABLE AS added EXECUTE FUNCTION dawdle()")
	r.Stop()
	var records []*kgo.Record
	for id := 1; id <= 40; id++ {
		records = append(records, w.Insert(row{id, "Oslo"}))
	}
	r.Send(0, records...)

	r.Flows()
	assert.Equal(t, []string{"41"}, r.Select("SELECT count(*) FROM public.people"))
	assert.Contains(t, r.Log(), "statement timeout")
	assert.Empty(t, r.Events(control.Outage))
}

func TestJSONThatTheServerCannotParseIsABadRecord(t *testing.T) {
	r := limitedSite(t, "max_stack_depth=100")
	w := r.Writer(rig.Table("docs", rig.Column("doc", debeziumsim.JSON)))
	r.Send(0, w.Insert(row{1, strings.Repeat("[", 5000) + strings.Repeat("]", 5000)}), w.Insert(row{2, "[]"}))
	assert.Contains(t, r.Stops(control.ReasonBadRecord).Summary, "nested too deeply")

	r.Resume("--reject")
	r.Flows()
	assert.Equal(t, []string{"id|doc", "2|[]"}, r.Rows("public.docs"))
}
