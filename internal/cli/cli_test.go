//go:build cgo

package cli_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hamba/avro/v2/ocf"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sources/kafka"
)

const allOrders = "SELECT id, note FROM public.orders ORDER BY id"

func TestUsageErrorsExit2(t *testing.T) {
	s := newSite(t)
	for args, want := range map[string]string{
		"moniter":                                "monitor",
		"monitor --wach":                         "unknown flag",
		"pipeline resum shop":                    `did you mean "resume"`,
		"pipeline resume":                        "expected: driftgate pipeline resume NAME",
		"pipeline show shpo":                     `did you mean "shop"`,
		"pipeline resume shop --rename a":        "OLD=NEW",
		"pipeline resume shop --keep a --drop a": "two choices",
		"pipeline allow shop column_droped=keep": `did you mean "column_dropped"`,
		"events --type drift":                    `did you mean "schema_drift"`,
		"check --schema x.avsc":                  "--table",
		"load shop x.avro":                       "--table",
		"init":                                   "exists",
	} {
		assert.Contains(t, s.run(2, strings.Fields(args)...), want)
	}
	s.configure("schema_drift_mode: strikt")
	assert.Contains(t, s.run(2, "run"), `driftgate.yaml:8: pipelines[0].schema_drift_mode: "strikt" is not a mode; did you mean "strict"?`)
}

func TestReportsNeedOnlyKafka(t *testing.T) {
	s := newSite(t)
	s.write("driftgate.yaml", s.header+`pipelines: [{name: shop, topic_pattern: 'shop\..*', sink: {type: postgres, dsn: "${DG_UNSET}"}}]`)
	s.insert(orders, 1, "a")
	p := runJSON[[]status.Pipeline](s, 0, "monitor")[0]
	assert.Equal(t, status.Stopped, p.Status)
	assert.EqualValues(t, 1, p.Lag)
	assert.JSONEq(t, "[]", s.run(0, "events", "--json"))
	assert.JSONEq(t, "[]", s.run(0, "dlq", "list", "shop", "--json"))
	assert.Contains(t, s.run(2, "run"), "DG_UNSET is not set")
}

func TestQueuedResumeIsCarriedOutByTheNextRun(t *testing.T) {
	s := newSite(t)
	s.insert(orders, 1, "a")
	assert.Contains(t, s.run(0, "run", "--until-idle"), "shop: caught up")
	s.insert(orders.Rename("note", "memo"), 2, "b")
	assert.Contains(t, s.run(3, "run", "--until-idle"), "--rename note=memo")
	assert.Regexp(t, `● paused  SCHEMA_DRIFT: .*'note'.* public\.orders`, s.run(3, "monitor", "--exit-code"))
	assert.Equal(t, "1 a", s.query(allOrders))

	assert.Contains(t, s.run(0, "pipeline", "resume", "shop", "--rename", "note=memo"), "queued")
	assert.Equal(t, 1, runJSON[[]status.Pipeline](s, 0, "monitor")[0].QueuedCommands)
	s.run(0, "run", "--until-idle")
	assert.Equal(t, "1 a, 2 b", s.query("SELECT id, memo FROM public.orders ORDER BY id"))

	var types []control.Type
	for _, m := range runJSON[[]control.Message](s, 0, "events") {
		types = append(types, m.Type)
	}
	assert.Subset(t, types, []control.Type{control.SchemaDrift, control.Stop, control.Resume, control.Answer})
	assert.NotContains(t, types, control.Joined)
	assert.NotEmpty(t, runJSON[[]control.Message](s, 0, "events", "--type", "joined"))
}

func TestResumeReportsTheRealOutcome(t *testing.T) {
	s := newSite(t, "pause_scope: table")
	s.insert(orders, 1, "a")
	s.insert(users, 1, "u")
	s.run(0, "run", "--until-idle")
	s.insert(orders.Drop("note"), 2)
	s.insert(users.Drop("note"), 2)
	s.run(3, "run", "--until-idle")
	s.start()
	require.Len(t, s.await(status.Paused).Stops, 2)

	assert.Contains(t, s.run(3, "pipeline", "resume", "shop"), "refused")
	assert.Contains(t, s.run(2, "pipeline", "resume", "shop", "--drop", "note"), "--table")
	assert.Contains(t, s.run(0, "pipeline", "resume", "shop", "--table", "public.orders", "--drop", "note", "--dry-run"), "DROP COLUMN")
	assert.Equal(t, "1 a", s.query(allOrders))
	assert.Contains(t, s.run(0, "pipeline", "resume", "shop", "--all", "--keep", "note"), "done")
	s.await(status.Running)
	assert.Equal(t, "1 a, 2 NULL", s.query(allOrders))
	assert.Contains(t, s.run(0, "pipeline", "resume", "shop"), "nothing to resume")
}

func TestFailExits4(t *testing.T) {
	s := newSite(t, "schema_drift_mode: fail")
	s.insert(orders, 1, "a")
	s.insert(orders.Drop("note"), 2)
	assert.Contains(t, s.run(4, "run", "--until-idle"), "shop: failed")
	s.start()
	s.await(status.Failed)
	s.run(4, "pipeline", "resume", "shop", "--keep", "note")
	s.run(0, "pipeline", "resume", "shop", "--keep", "note", "--force")
	s.await(status.Running)
}

func TestManualPauseStaysText(t *testing.T) {
	s := newSite(t, "pause_groups: [billing]")
	s.insert(orders, 1, "a")
	s.run(0, "pipeline", "pause", "shop", "--reason", "two\nlines \x1b[2J")
	for _, out := range []string{s.run(3, "run", "--until-idle"), s.run(0, "monitor"), s.run(0, "events"), s.run(0, "pipeline", "show", "shop")} {
		assert.Contains(t, out, `two\nlines \x1b[2J`)
		assert.NotContains(t, out, "\x1b")
	}
	assert.Contains(t, s.run(0, "monitor"), "group billing has not acknowledged")
	s.run(0, "pipeline", "resume", "shop")
	s.run(0, "run", "--until-idle")
	assert.Equal(t, "1 a", s.query(allOrders))
}

func TestAllowAndRevoke(t *testing.T) {
	s := newSite(t)
	s.insert(orders, 1, "a")
	s.insert(users, 1, "u")
	s.run(0, "pipeline", "allow", "shop", "--table", "public.*", "column_dropped=keep", "--for", "1h")
	s.insert(orders.Drop("note"), 2)
	s.run(0, "run", "--until-idle")
	shown := runJSON[struct{ Allowances []control.Message }](s, 0, "pipeline", "show", "shop")
	require.Len(t, shown.Allowances, 1)
	s.run(3, "pipeline", "revoke", "shop", "no-such-id")
	s.run(0, "pipeline", "revoke", "shop", shown.Allowances[0].ID)
	s.insert(users.Drop("note"), 2)
	s.run(3, "run", "--until-idle")
}

func TestQueryAndCheckBesideADaemon(t *testing.T) {
	s := newSite(t)
	s.dir = filepath.Join(s.dir, strings.Repeat("long", 30))
	require.NoError(t, os.Mkdir(s.dir, 0o755))
	s.configure()
	assert.Contains(t, s.run(1, "query", "shop", "SELECT 1"), "does not exist yet")
	s.insert(orders, 1, "a")
	stop := s.start()
	s.await(status.Running)
	folder, err := os.Stat(filepath.Join(s.dir, "w.duckdb.driftgate"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), folder.Mode().Perm())

	s.run(1, "query", "shop", "UPDATE public.orders SET note = 'b'")
	assert.Equal(t, "1 a", s.query(allOrders))
	s.run(0, "query", "shop", "--write", "UPDATE public.orders SET note = 'b'")
	assert.Equal(t, "1 b", s.query(allOrders))

	dropped := s.write("dropped.avsc", orders.Drop("note").ValueSchema("shop"))
	assert.Regexp(t, `column_dropped +note .* pause +default schema_drift_mode`, s.run(3, "check", "--table", "public.orders", "--schema", dropped))
	assert.Contains(t, s.run(1, "load", "shop", "--table", "public.orders", dropped), "a running daemon holds")
	stop()
	assert.NoDirExists(t, filepath.Join(s.dir, "w.duckdb.driftgate"))
	assert.Equal(t, "1 b", s.query(allOrders))
}

func TestCheckTheRegistry(t *testing.T) {
	s := newSite(t)
	assert.Contains(t, s.run(1, "check"), "no TOPIC-value subject")
	s.insert(orders, 1, "a")
	assert.Contains(t, s.run(0, "check"), "CREATE TABLE")
	assert.NoFileExists(t, filepath.Join(s.dir, "w.duckdb"))
	s.run(0, "run", "--until-idle")
	s.insert(orders.Add(debeziumsim.Column{Name: "n", Type: debeziumsim.Int32, Nullable: true}), 2, "b", 3)
	assert.Contains(t, s.run(0, "check"), "ADD COLUMN")
	s.configure("schema_drift_mode: strict")
	assert.Equal(t, policy.Reject, runJSON[[]control.Message](s, 3, "check")[0].Action)
}

func TestDeadLettersAreListedAndReplayed(t *testing.T) {
	s := newSite(t, "schema_drift_mode: strict")
	wider := orders.Add(debeziumsim.Column{Name: "n", Type: debeziumsim.Int32, Nullable: true})
	s.insert(orders, 1, "a")
	s.insert(wider, 2, "b", 5)
	s.insert(wider, 3, "c", 6)
	s.run(0, "run", "--until-idle")
	type group struct {
		Table      string
		Count      int
		Unresolved int `json:"table_unresolved"`
	}
	assert.Equal(t, []group{{"public.orders", 2, 2}}, runJSON[[]group](s, 0, "dlq", "list", "shop"))
	s.configure()
	s.start()
	s.await(status.Degraded)
	s.run(0, "dlq", "replay", "shop")
	s.await(status.Running)
	assert.Equal(t, "1 a, 2 b, 3 c", s.query(allOrders))
}

func TestRebuild(t *testing.T) {
	s := newSite(t)
	s.insert(orders, 1, "a")
	s.run(0, "run", "--until-idle")
	s.run(0, "query", "shop", "--write", "DELETE FROM public.orders")
	s.run(3, "table", "rebuild", "shop", "public.nothing")
	s.run(0, "table", "rebuild", "shop", "public.orders")
	s.run(0, "run", "--until-idle")
	assert.Equal(t, "1 a", s.query(allOrders))
	assert.Contains(t, s.run(0, "table", "rebuild", "shop", "public.orders", "--from-snapshot"),
		`'execute-snapshot', '{"data-collections": ["public.orders"], "type": "incremental"}');`)
}

func TestLoad(t *testing.T) {
	s := newSite(t)
	container := func(id int) string {
		var data bytes.Buffer
		encoder, err := ocf.NewEncoder(`{"type":"record","name":"r","fields":[{"name":"id","type":"int"}]}`, &data)
		require.NoError(t, err)
		require.NoError(t, encoder.Encode(map[string]any{"id": id}))
		require.NoError(t, encoder.Close())
		return data.String()
	}
	const ids = "SELECT id FROM public.items ORDER BY id"
	s.run(0, "load", "shop", "--table-per-file", "--key", "id", s.write("public.items.avro", container(1)))
	cut := container(2)
	out := s.run(3, "load", "shop", "--table", "public.items", s.write("cut.avro", cut[:len(cut)-5]), s.write("good.avro", container(3)))
	assert.Contains(t, out, "cut.avro")
	assert.Equal(t, "1, 3", s.query(ids))
	s.run(0, "load", "shop", "--table", "public.items", "--mode", "replace", s.write("new.avro", container(4)))
	assert.Equal(t, "4", s.query(ids))
}

func TestFollowSeesAControlTopicThatComesLater(t *testing.T) {
	s := newSite(t)
	k, err := config.Load(filepath.Join(s.dir, "driftgate.yaml"))
	require.NoError(t, err)
	reader, err := clients.Connect(k, nil, kafka.ReadOnly())
	require.NoError(t, err)
	defer reader.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	require.NoError(t, reader.Control.Sync(ctx))
	s.run(0, "pipeline", "pause", "shop")
	p, err := reader.Status(ctx, &k.Pipelines[0])
	require.NoError(t, err)
	assert.Equal(t, status.Paused, p.Status)
}

func TestDemo(t *testing.T) {
	out := newSite(t).run(0, "demo")
	assert.Contains(t, out, "● paused  SCHEMA_DRIFT")
	assert.Equal(t, 2, strings.Count(out, "columns are equal"))
}

func TestTwoMembersOnPostgres(t *testing.T) {
	s := newSite(t)
	s.write("dsn", pgtest.DSN(t))
	configure := func(mode string) {
		s.write("driftgate.yaml", s.header+`pipelines: [{name: shop, topic_pattern: '.*', sink: {type: postgres, dsn: "${file:dsn}"}, schema_drift_mode: `+mode+`}]`)
	}
	awaitMembers := func(n int) (p status.Pipeline) {
		require.Eventually(t, func() bool {
			p = runJSON[[]status.Pipeline](s, 0, "monitor")[0]
			return len(p.Members) == n && p.Members[0].PolicyHash != "" && p.Members[n-1].PolicyHash != ""
		}, patience, 20*time.Millisecond)
		return p
	}
	configure("pause")
	s.insert(orders, 1, "a")
	s.start()
	assert.False(t, awaitMembers(1).PoliciesDiffer)
	configure("merge")
	s.start()
	assert.True(t, awaitMembers(2).PoliciesDiffer)
	s.insert(orders, 2, "b")
	s.await(status.Running)
	assert.Equal(t, "1 a, 2 b", s.query(allOrders))
	assert.Contains(t, s.run(0, "monitor"), "policies differ")
}

func TestWrongControlTopicIsNamed(t *testing.T) {
	s := newSite(t)
	s.header += "control_topic: shop.public.users\n"
	s.configure()
	assert.Contains(t, s.run(1, "monitor"), "has 2 partitions and must have one")
}

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
