package destinations

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

const large = 5_000_000_000

var (
	orders     = rig.Table("orders", rig.Column("total", debeziumsim.Int32))
	wideOrders = orders.Retype("total", debeziumsim.Int64)
)

func rebuild(r *rig.Rig, table string) {
	r.T.Helper()
	r.Command(0, "table", "rebuild", rig.Pipeline, table)
	awaitSwap(r)
}

func awaitSwap(r *rig.Rig) {
	r.T.Helper()
	r.Await("the swap", func() bool { return strings.Contains(r.Log(), string(control.ReasonRebuilt)) })
	r.Flows()
}

func TestWhatWasBuiltOnATableOutlivesItsChanges(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Send(0, r.Writer(orders).Insert(row{1, 1}))
		r.Flows()
		r.Exec("CREATE VIEW public.totals AS SELECT id, total FROM public.orders")
		r.Exec("CREATE VIEW public.revenue AS SELECT sum(total) FROM public.totals")
		r.Exec("CREATE INDEX by_total ON public.orders (total)")
		r.Exec("COMMENT ON COLUMN public.orders.total IS 'in cents'")
		requireRevenue := func(want string) {
			t.Helper()
			r.Flows()
			require.Equal(t, []string{want}, r.Select("SELECT * FROM public.revenue"))
			require.Equal(t, []string{"orders"}, r.Select("SELECT tablename FROM pg_indexes WHERE indexname = 'by_total'"))
			require.Equal(t, []string{"in cents"}, r.Select(
				"SELECT description FROM pg_description JOIN pg_class ON pg_class.oid = objoid WHERE relname = 'orders' AND description IS NOT NULL"))
		}

		r.Send(0, r.Writer(wideOrders).Insert(row{2, large}))
		requireRevenue("5000000001")

		renamed := r.Writer(wideOrders.Rename("total", "amount"))
		r.Send(0, renamed.Insert(row{3, 1}))
		r.Stops(control.ReasonSchemaDrift)
		r.Resume("--rename", "total=amount")
		requireRevenue("5000000002")

		rebuild(r, "public.orders")
		r.Send(0, renamed.Insert(row{4, 1}))
		requireRevenue("5000000003")

		r.Stop()
		r.Command(0, "load", rig.Pipeline, "--table=public.orders", "--mode=replace", fileOfOneOrder(r))
		requireRevenue("7")
	})
}

// fileOfOneOrder writes an Avro container file with the id 1 and the amount 7.
func fileOfOneOrder(r *rig.Rig) string {
	const (
		schema = `{"type":"record","name":"Row","fields":[{"name":"id","type":"int"},{"name":"amount","type":["null","long"]}]}`
		marker = "0123456789abcdef"
	)
	data := binary.AppendVarint([]byte("Obj\x01\x02\x16avro.schema"), int64(len(schema)))
	data = append(data, schema+"\x00"+marker+"\x02\x06\x02\x02\x0e"+marker...)
	path := filepath.Join(r.Dir, "orders.avro")
	require.NoError(r.T, os.WriteFile(path, data, 0o600))
	return path
}

// team is a site at which neither driftgate nor the analyst is a superuser. The analyst has the view reports.totals.
type team struct {
	*rig.Rig
	admin, analyst          *pgx.Conn
	loaderRole, analystRole string
}

func newTeam(t *testing.T) team {
	t.Parallel()
	suffix := strings.ToLower(rand.Text())
	s := team{Rig: rig.New(t, rig.Postgres), loaderRole: "loader_" + suffix, analystRole: "analyst_" + suffix}
	s.admin = connect(t, s.DSN)
	s.run(s.admin, "CREATE ROLE "+s.loaderRole+" LOGIN; CREATE ROLE "+s.analystRole+" LOGIN;"+
		"CREATE SCHEMA _dg_meta AUTHORIZATION "+s.loaderRole+"; GRANT CREATE ON SCHEMA public TO "+s.loaderRole+";"+
		"CREATE SCHEMA reports AUTHORIZATION "+s.analystRole)
	s.analyst = connect(t, asRole(t, s.DSN, s.analystRole))
	s.DSN = asRole(t, s.DSN, s.loaderRole)
	s.Configure()
	s.Send(0, s.Writer(orders).Insert(row{1, 1}))
	s.Flows()
	s.Exec("GRANT SELECT ON public.orders TO " + s.analystRole)
	s.run(s.analyst, "CREATE VIEW reports.totals AS SELECT total, 'two  spaces' AS unit FROM public.orders; COMMENT ON VIEW reports.totals IS 'mine'")
	return s
}

func asRole(t *testing.T, dsn, role string) string {
	address, err := url.Parse(dsn)
	require.NoError(t, err)
	address.User = url.User(role)
	return address.String()
}

func connect(t *testing.T, dsn string) *pgx.Conn {
	conn, err := pgx.Connect(t.Context(), dsn)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, conn.Close(context.Background())) })
	return conn
}

func (s team) run(conn *pgx.Conn, sql string) {
	s.T.Helper()
	_, err := conn.Exec(s.T.Context(), sql)
	require.NoError(s.T, err)
}

// requireAnalystSees reads the table and the view, which must still be as the analyst made it.
func (s team) requireAnalystSees(sum int) {
	s.T.Helper()
	var inTable, inView int
	var rest string
	require.NoError(s.T, s.analyst.QueryRow(s.T.Context(), `SELECT (SELECT sum(total)::bigint FROM public.orders), sum(total)::bigint,
		(SELECT concat_ws('|', relowner::regrole, obj_description(oid, 'pg_class')) FROM pg_class WHERE relname = 'totals') || '|' || min(unit)
		FROM reports.totals`).Scan(&inTable, &inView, &rest))
	assert.Equal(s.T, []int{sum, sum}, []int{inTable, inView})
	assert.Equal(s.T, s.analystRole+"|mine|two  spaces", rest)
}

var ownersSQL = regexp.MustCompile("`(.+?)` now, and `(.+?)` after")

func sqlForTheOwner(t *testing.T, text string) (before, after string) {
	t.Helper()
	found := ownersSQL.FindStringSubmatch(text)
	require.NotNil(t, found, text)
	return found[1], found[2]
}

func TestAnalystKeepsViewAndAccessWhereDriftgateMayActForThem(t *testing.T) {
	s := newTeam(t)
	s.run(s.admin, "GRANT "+s.analystRole+" TO "+s.loaderRole)
	wide := s.Writer(wideOrders)
	s.Command(0, "check")
	s.Send(0, wide.Insert(row{2, large}))
	s.Flows()
	s.requireAnalystSees(large + 1)

	rebuild(s.Rig, "public.orders")
	s.Send(0, wide.Insert(row{3, 1}))
	s.Flows()
	s.requireAnalystSees(large + 2)
}

func TestViewThatDriftgateMayNotReplaceIsForeseenAndItsOwnerGetsTheSQL(t *testing.T) {
	s := newTeam(t)
	wide := s.Writer(wideOrders)
	stdout, _ := s.Command(3, "check")
	assert.Contains(t, stdout, "may not replace view reports.totals")

	s.Send(0, wide.Insert(row{2, large}))
	stop := s.Stops(control.ReasonSchemaDrift)
	for _, choice := range stop.Choices {
		assert.NotContains(t, choice.Command, "--retype")
	}
	assert.Contains(t, s.Refused(), "reports.totals")
	before, after := sqlForTheOwner(t, stop.Summary)
	s.run(s.analyst, before)
	s.Resume()
	s.Flows()
	s.run(s.analyst, after)
	s.requireAnalystSees(large + 1)
}

func TestSwapWaitsForAViewThatDriftgateMayNotReplace(t *testing.T) {
	s := newTeam(t)
	s.Command(0, "table", "rebuild", rig.Pipeline, "public.orders")
	awaitStatus(s.Rig, status.Retrying, "may not replace view reports.totals")
	before, after := sqlForTheOwner(t, s.Status().Reason)
	s.run(s.analyst, before)
	awaitSwap(s.Rig)
	s.run(s.analyst, after)
	s.Send(0, s.Writer(orders).Insert(row{2, 1}))
	s.Flows()
	s.requireAnalystSees(2)
}

func TestSwapWaitsForWhatWouldGoOnReadingTheOldCopy(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	r.Send(0, r.Writer(orders).Insert(row{1, 1}))
	r.Flows()
	r.Exec("CREATE FUNCTION sold() RETURNS bigint RETURN (SELECT count(*) FROM public.orders)")
	r.Command(0, "table", "rebuild", rig.Pipeline, "public.orders")
	awaitStatus(r, status.Retrying, "sold() would go on reading the old copy")
	r.Exec("DROP FUNCTION sold")
	awaitSwap(r)
}

func TestViewThatSpellsAColumnInFullOutlivesARename(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("tables: {public.people: {renames: {city: town}}}")
		r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}))
		r.Flows()
		r.Exec("CREATE VIEW public.cities AS SELECT public.people.city, 'public.people.city' AS label FROM public.people")
		r.Send(0, r.Writer(people.Rename("city", "town")).Update(row{1, "Oslo"}))
		r.Flows()
		assert.Equal(t, []string{"Oslo|public.people.city"}, r.Select("SELECT * FROM public.cities"))
	})
}
