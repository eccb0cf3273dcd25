package destinations

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

var namedPeople = rig.Table("people", city, rig.Column("名前", debeziumsim.Text))

func latinSite(t *testing.T) *rig.Rig {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	r.DSN = pgtest.EncodedDSN(t, "LATIN1")
	r.Configure()
	return r
}

func requireEncodingStop(r *rig.Rig) {
	stops := r.Settle()
	require.Len(r.T, stops, 1)
	assert.Contains(r.T, stops[0].Summary, `LATIN1, cannot hold the name "名前"`)
}

func TestNewColumnOutsideTheEncodingStopsAndCanBeIgnored(t *testing.T) {
	r := latinSite(t)
	r.Send(0, r.Writer(people).Insert(row{1, "Orléans"}))
	r.Flows()
	w := r.Writer(namedPeople)
	r.Send(0, w.Insert(row{2, "Oslo", "a"}))
	requireEncodingStop(r)

	r.Resume("--ignore", "名前")
	r.Flows()
	r.Restart()
	r.Send(0, w.Insert(row{3, "Bern", "b"}))
	r.Flows()
	assert.Equal(t, []string{"id|city", "1|Orléans", "2|Oslo", "3|Bern"}, r.Rows("public.people"))
}

func TestNewTableWithSuchAColumnStopsAndCanExcludeIt(t *testing.T) {
	r := latinSite(t)
	r.Send(0, r.Writer(namedPeople).Insert(row{1, "Oslo", "a"}))
	requireEncodingStop(r)
	assert.Contains(t, r.Refused(), "exclude_columns")

	r.Restart("exclude_columns: {public.people: [名前]}")
	r.Resume()
	r.Flows()
	assert.Equal(t, []string{"id|city", "1|Oslo"}, r.Rows("public.people"))
}

func TestRenameOutsideTheEncodingIsRefusedWithAWayAround(t *testing.T) {
	r := latinSite(t)
	r.Send(0, r.Writer(people).Insert(row{1, "Oslo"}))
	r.Flows()
	r.Send(0, r.Writer(people.Rename("city", "名前")).Insert(row{2, "Bern"}))
	r.Stops(control.ReasonSchemaDrift)
	assert.Contains(t, r.Refused("--rename", "city=名前"), "--keep city --ignore '名前'")
	r.Resume("--keep", "city", "--ignore", "名前")
	r.Flows()
}

func TestDestinationOutsideTheEncodingStopsAndCanBeChanged(t *testing.T) {
	r := latinSite(t)
	r.Configure("destination: '名前.{table}'")
	r.Send(0, r.Writer(people).Insert(row{1, "Oslo"}))
	requireEncodingStop(r)

	r.Restart()
	r.Resume()
	r.Flows()
	assert.Equal(t, []string{"id|city", "1|Oslo"}, r.Rows("public.people"))
}

func TestValueOutsideTheEncodingIsABadRecord(t *testing.T) {
	r := latinSite(t)
	w := r.Writer(people)
	r.Send(0, w.Insert(row{1, "東京"}), w.Insert(row{2, "Oslo"}))
	assert.Contains(t, r.Stops(control.ReasonBadRecord).Summary, "encoding lacks")
	assert.NotContains(t, r.Log(), "東京")
}

func TestDoctorNamesTheEncoding(t *testing.T) {
	r := latinSite(t)
	r.Send(0, r.Writer(people).Insert(row{1, "Oslo"}))
	stdout, _ := r.Command(0, "doctor")
	assert.Contains(t, stdout, "LATIN1")
}
