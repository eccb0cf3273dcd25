package operate

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/doctor"
	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

// diagnose runs doctor, and returns the findings that are not OK as "level check": the last of each.
func diagnose(r *rig.Rig, code int) map[string]doctor.Finding {
	r.T.Helper()
	var findings []doctor.Finding
	stdout, _ := r.Command(code, "doctor", "--json")
	require.NoError(r.T, json.Unmarshal([]byte(stdout), &findings))
	found := map[string]doctor.Finding{}
	for _, f := range findings {
		if f.Level != doctor.OK {
			assert.NotEmpty(r.T, f.Fix, f.Summary)
			found[string(f.Level)+" "+f.Check] = f
		}
	}
	return found
}

func TestDoctorWaitsForANewBrokersCoordinator(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.DuckDB)
	var refusals atomic.Int32
	r.Broker.ControlKey(int16(kmsg.FindCoordinator), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if r.Broker.KeepControl(); refusals.Add(1) == 8 {
			r.Broker.DropControl()
		}
		response := request.ResponseKind().(*kmsg.FindCoordinatorResponse)
		response.Coordinators = []kmsg.FindCoordinatorResponseCoordinator{{Key: rig.Pipeline, ErrorCode: kerr.CoordinatorNotAvailable.Code}}
		return response, nil, true
	})
	assert.NotContains(t, diagnose(r, 0), "error group")
	assert.EqualValues(t, 8, refusals.Load())
}

func TestDoctorWarnsAndChangesNothing(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		tier := debeziumsim.Column{Name: "tier", Type: debeziumsim.Text, Nullable: true, Default: "basic"}
		w := r.Writer(people.Add(tier).Add(debeziumsim.Column{Name: "rank", Type: debeziumsim.Int32, Default: 1}))
		r.Send(0, append([]*kgo.Record{w.Insert(row{1, "Lyon", nil, 1})}, w.Delete(1)...)...)
		require.NoError(t, r.Registry.SetCompat(w.Topic+"-value", sr.CompatBackward))
		require.NoError(t, r.Registry.SetCompat(w.Topic+"-key", sr.CompatNone))
		keepFor(r, w.Topic, time.Hour)

		found := diagnose(r, 0)
		assert.Len(t, found, 6)
		assert.Equal(t, []string{w.Topic}, found["note heartbeats"].Objects)
		assert.Equal(t, []string{"shop.public.people-value"}, found["warning compatibility"].Objects)
		assert.Contains(t, found["warning compatibility"].Summary, "BACKWARD, so a breaking change will stop Debezium")
		assert.Equal(t, []string{"public.people.tier"}, found["warning null_as_default"].Objects)
		assert.Contains(t, found["warning null_as_default"].Fix, "ignore.default.for.nullables=true")
		assert.Equal(t, []string{"public.people"}, found["warning source_types"].Objects)
		assert.Equal(t, []string{"shop.public.people (1h0m0s)"}, found["warning retention"].Objects)
		text, _ := r.Command(0, "doctor")
		assert.Contains(t, text, "0 errors, 4 warnings")

		topics, err := r.Admin.ListTopics(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []string{w.Topic}, topics.Names())
		assert.NoFileExists(t, filepath.Join(r.Dir, "warehouse.duckdb"))
		if r.Sink == rig.Postgres {
			assert.Empty(t, r.Select("SELECT nspname FROM pg_namespace WHERE nspname = '_dg_meta'"))
		}

		r.Flows()
		assert.Len(t, diagnose(r, 0), 6, "beside a running member")
	})
}

func TestDoctorNamesTheColumnsThatRealDebeziumCanLose(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]map[string]string{
		"pg-types": {
			"warning null_as_default": "public.defaults.", "note numeric_specials": "public.specials.fixed", "note interval_months": "public.times.span",
			"note time_zone_offset": "public.times.tz", "note leading_zero_bits": "public.numbers.varbits", "note zero_dates": "",
			"note end_of_day": "", "note partial_json": "",
		},
		"pg-types-text":   {"note end_of_day": "public.times.t6", "note numeric_specials": ""},
		"pg-odd-types":    {"warning array_dimensions": "public.grids.g public.grids.w"},
		"pg-large-values": {"note large_arrays": "public.docs.dbls"},
		"mysql-types":     {"note zero_dates": ".zero_dates.", "note numeric_specials": "", "note partial_json": "mysql_types.", "note unsent_columns": ""},
		"pg-json":         {"error records": ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, rig.Postgres)
			capture.Produce(t, r.Brokers(), r.UseCapture(name).Records)
			found := diagnose(r, 0)
			for check, column := range want {
				if column == "" {
					assert.NotContains(t, found, check)
				} else {
					assert.Contains(t, strings.Join(found[check].Objects, " "), column, check)
				}
			}
		})
	}
}

func TestDoctorGivesNoDebeziumAdviceForPlainAvro(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	const click = `{"type":"record","name":"Click","fields":[{"name":"n","type":["int","null"],"default":1}]}`
	id, _, err := r.Registry.RegisterSchema("a.b.clicks-value", sr.Schema{Schema: click})
	require.NoError(t, err)
	r.CreateTopic("a.b.clicks")
	r.Send(0, &kgo.Record{Topic: "a.b.clicks", Value: []byte{0, 0, 0, 0, byte(id), 0, 2}})
	text, _ := r.Command(0, "doctor")
	assert.Contains(t, text, "(1 of 1)")
	assert.NotContains(t, text, "connector's")
}

func TestDoctorFindsMisspeltNames(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	r.Configure("exclude_columns: {public.people: [city, ssm], public.peeple: [ssn]}")
	r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}))
	assert.Equal(t, []string{"exclude_columns.public.peeple", "excluded column ssm"}, diagnose(r, 0)["warning names"].Objects)
}

func TestDoctorWarnsOfAControlTopicThatKeepsTooLittle(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	_, err := r.Admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"retention.bytes": new("1000")}, controlTopic)
	require.NoError(t, err)
	assert.Contains(t, diagnose(r, 0)["warning control_topic"].Summary, "keeps 1000 bytes")
	keepFor(r, controlTopic, time.Hour)
	assert.Contains(t, diagnose(r, 0)["warning control_topic"].Summary, "keeps its messages for 1h")
}

func TestDoctorFindsWhatKeepsAPipelineFromRunning(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	r.Configure("topics: [shop.public.people, shop.public.peeple]")
	r.Send(0, &kgo.Record{Topic: r.Writer(people).Topic, Value: []byte("private value")})
	_, err := r.Admin.CreateTopic(t.Context(), 1, 1, nil, "driftgate.control")
	require.NoError(t, err)
	found := diagnose(r, 1)
	assert.NotContains(t, found, "error control_topic", "a week of retention is enough")
	assert.NotContains(t, found, "warning control_topic")
	assert.Equal(t, []string{"shop.public.peeple"}, found["warning topics"].Objects)
	require.Contains(t, found, "error records")
	assert.NotContains(t, fmt.Sprint(found), "private value")

	keepFor(r, "driftgate.control", -time.Millisecond)
	_, err = r.Admin.UpdatePartitions(t.Context(), 3, "driftgate.control")
	require.NoError(t, err)
	assert.Contains(t, diagnose(r, 1)["error control_topic"].Summary, "has 3 partitions")

	r.Broker.Close()
	r.Registry.Close()
	found = diagnose(r, 1)
	assert.Contains(t, found, "error brokers")
	assert.Contains(t, found, "error registry")
}

func TestDoctorNamesMissingKafkaPermissions(t *testing.T) {
	t.Parallel()
	describe := kfake.ACL{Resource: kmsg.ACLResourceTypeTopic, Name: "orders", Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: kmsg.ACLOperationDescribe, Allow: true}
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"), kfake.EnableSASL(), kfake.EnableACLs(), kfake.User("PLAIN", "me", "secret", describe))
	require.NoError(t, err)
	defer broker.Close()
	r := &rig.Rig{T: t, Dir: t.TempDir()}
	require.NoError(t, os.WriteFile(r.ConfigPath(), fmt.Appendf(nil, `
kafka: {brokers: [%q], sasl: {mechanism: plain, username: me, password: secret}}
pipelines: [{name: main, topics: [orders], sink: {type: duckdb, path: missing/w.duckdb}}]`, broker.ListenAddrs()[0]), 0o600))
	found := diagnose(r, 1)
	assert.Equal(t, []string{"orders"}, found["error topics"].Objects)
	for _, check := range []string{"control_topic", "dead_letter_topic", "group", "sink"} {
		assert.Contains(t, found, "error "+check)
	}
}

func TestDoctorsGrantsAreEnough(t *testing.T) {
	t.Parallel()
	admin := rig.New(t, rig.Postgres)
	role := fmt.Sprintf("loader_%d", time.Now().UnixNano())
	admin.Exec("CREATE ROLE " + role + " LOGIN PASSWORD 'secret'")
	admin.Exec("CREATE TABLE public.people (id int PRIMARY KEY, city text)")
	dsn, err := url.Parse(admin.DSN)
	require.NoError(t, err)
	dsn.User = url.UserPassword(role, "secret")

	r := rig.New(t, rig.Postgres)
	r.DSN = dsn.String()
	r.Configure("tables: {public.orders: {destination: 'Raw Data.{table}'}}")
	for _, table := range []string{"people", "orders", "notes"} {
		r.Send(0, r.Writer(rig.Table(table, rig.Column("city", debeziumsim.Text))).Insert(row{1, "Lyon"}))
	}
	_, grants, _ := strings.Cut(diagnose(r, 1)["error sink"].Fix, "run: ")
	assert.Equal(t, strings.ReplaceAll(`GRANT CREATE ON SCHEMA public TO ?; CREATE SCHEMA _dg_meta AUTHORIZATION ?; `+
		`CREATE SCHEMA "Raw Data" AUTHORIZATION ?; ALTER TABLE public.people OWNER TO ?`, "?", role), grants)
	for grant := range strings.SplitSeq(grants, "; ") {
		admin.Exec(grant)
	}
	diagnose(r, 0)
	r.Flows()
	assert.Equal(t, []string{"id|city", "1|Lyon"}, r.Rows(`"Raw Data".orders`))
}

func TestDoctorTakesAPlainTextKeyAsRunDoes(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	id, _, err := r.Registry.RegisterSchema("Click", sr.Schema{Schema: `{"type":"record","name":"Click","fields":[{"name":"n","type":"int"}]}`})
	require.NoError(t, err)
	r.CreateTopic("web.public.clicks")
	r.Send(0, &kgo.Record{Topic: "web.public.clicks", Key: []byte("home"), Value: []byte{0, 0, 0, 0, byte(id), 2}})
	r.Flows()
	assert.Equal(t, []string{"home|1"}, r.Select("SELECT key, n FROM public.clicks"))
	diagnose(r, 0)
}

func TestDoctorWarnsOfCompatibilityBeforeTheConnectorHasRun(t *testing.T) {
	t.Parallel()
	assert.Contains(t, diagnose(rig.New(t, rig.Postgres), 0)["warning compatibility"].Summary, "default level is BACKWARD")
}
