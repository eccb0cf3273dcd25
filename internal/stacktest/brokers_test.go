//go:build stack

package stacktest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/internal/testenv/stack"
)

// securedSite is a real broker that wants a login, with a simulated connector that needs none.
type securedSite struct {
	t        *testing.T
	kafka    *stack.Kafka
	client   *kgo.Client
	admin    *kadm.Client
	writer   *debeziumsim.Writer
	registry string
	dir      string
	rows     int
}

const securePassword = "hunter2-right"

func newSecuredSite(t *testing.T, options stack.KafkaOptions, topicSettings map[string]*string) *securedSite {
	options.Secured = true
	s := &securedSite{t: t, kafka: stack.NewKafka(t, options), registry: stack.NewRegistry(t).URL(), dir: t.TempDir()}
	var err error
	s.client, err = kgo.NewClient(kgo.SeedBrokers(s.kafka.Brokers()...), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(100<<10))
	require.NoError(t, err)
	t.Cleanup(s.client.Close)
	s.admin = kadm.NewClient(s.client)
	connector, err := debeziumsim.NewConnector("shop", s.registry)
	require.NoError(t, err)
	s.writer, err = connector.Writer(t.Context(), rig.Table("people", rig.Column("city", debeziumsim.Text)))
	require.NoError(t, err)
	_, err = s.admin.CreateTopic(t.Context(), 1, 1, topicSettings, s.writer.Topic)
	require.NoError(t, err)
	altered, err := s.admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "member", Mechanism: kadm.ScramSha512, Iterations: 4096, Password: securePassword}})
	require.NoError(t, errors.Join(err, altered.Error()))
	return s
}

// grant gives the user "member" the ACLs that the manual lists.
func (s *securedSite) grant() {
	for _, acls := range []*kadm.ACLBuilder{
		kadm.NewACLs().Topics(s.writer.Topic).Operations(kadm.OpRead, kadm.OpDescribeConfigs),
		kadm.NewACLs().Groups(pipelineName).Operations(kadm.OpRead),
		kadm.NewACLs().Topics("driftgate.control").Operations(kadm.OpRead, kadm.OpWrite, kadm.OpCreate, kadm.OpDescribeConfigs),
		kadm.NewACLs().Topics(pipelineName+".dlq").Operations(kadm.OpRead, kadm.OpWrite, kadm.OpCreate),
	} {
		_, err := s.admin.CreateACLs(s.t.Context(), acls.Allow("User:member").ResourcePatternType(kadm.ACLPatternLiteral))
		require.NoError(s.t, err)
	}
}

func (s *securedSite) send(rows, bytesEach int) {
	var records []*kgo.Record
	for range rows {
		s.rows++
		records = append(records, s.writer.Insert(debeziumsim.Row{s.rows, strings.Repeat("x", bytesEach)}))
	}
	require.NoError(s.t, s.client.ProduceSync(s.t.Context(), records...).FirstErr())
}

// open returns a shell whose driftgate logs in with these settings.
func (s *securedSite) open(sasl string) *shell {
	program, err := buildProgram()
	require.NoError(s.t, err)
	sh := newShell(s.t, "PATH="+filepath.Dir(program)+":"+os.Getenv("PATH"))
	require.NoError(s.t, os.WriteFile(filepath.Join(sh.dir, "driftgate.yaml"), fmt.Appendf(nil, `
kafka: {brokers: [%q], sasl: {%s}}
registry: {url: %q}
http: off
pipelines: [{name: shop, topics: [%s], sink: {type: duckdb, path: %s/warehouse.duckdb}}]`, s.kafka.SecuredBroker(), sasl, s.registry, s.writer.Topic, s.dir), 0o600))
	return sh
}

func (s *securedSite) requireAllRows(sh *shell) {
	sh.expect(`driftgate query shop "SELECT count(*) AS n FROM public.people"`, fmt.Sprint("n ", s.rows))
}

// unsignedToken is what Kafka's own validator takes when it is given no keys.
func unsignedToken(expires time.Time) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(fmt.Appendf(nil, `{"sub":"member","exp":%d}`, expires.Unix())) + "."
}

const scramLogin = "mechanism: scram-sha-512, username: member, password: "

func TestLoginsACLsAndQuotas(t *testing.T) {
	t.Parallel()
	s := newSecuredSite(t, stack.KafkaOptions{Settings: map[string]string{"quota.window.num": "3"}}, nil)
	checkLogins(s)

	quota := kadm.AlterClientQuotaEntry{
		Entity: kadm.ClientQuotaEntity{{Type: "user", Name: new("member")}}, Ops: []kadm.AlterClientQuotaOp{{Key: "consumer_byte_rate", Value: 150 << 10}},
	}
	_, err := s.admin.AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{quota})
	require.NoError(t, err)
	s.send(1500, 1000)
	sh := s.open(scramLogin + securePassword)
	sh.expect("driftgate run 2>driftgate.log &", "")
	sh.expect("driftgate monitor", "…● running…Kafka is throttling it…")
	s.requireAllRows(sh)
	log := readFile(t, sh.dir, "driftgate.log")
	assert.Contains(t, log, "Kafka is throttling this client")
	assert.NotContains(t, log, "outage")
}

func checkLogins(s *securedSite) {
	t := s.t
	for login, says := range map[string]string{
		scramLogin + "hunter2-wrong": "scram-sha-512 was refused; most likely the username or password",
		"mechanism: oauthbearer, token: " + unsignedToken(time.Now().Add(-time.Hour)): "oauthbearer was refused; most likely the token has expired",
		"mechanism: plain, username: member, password: hunter2":                       "takes no login with plain",
	} {
		output, code := s.open(login).run("driftgate monitor")
		assert.Equal(t, 1, code)
		assert.Contains(t, output, says)
		assert.NotRegexp(t, `hunter2|eyJ`, output)
	}
	output, _ := s.open(scramLogin + securePassword).run("driftgate doctor")
	assert.Contains(t, output, "grant Read on the group")

	s.grant()
	for _, login := range []string{scramLogin + securePassword, "mechanism: oauthbearer, extensions: {logicalCluster: lkc-1}, token: " + unsignedToken(time.Now().Add(time.Hour))} {
		s.send(1, 10)
		sh := s.open(login)
		sh.expect("timeout 80 driftgate run --until-idle 2>driftgate.log", "shop: caught up")
		s.requireAllRows(sh)
	}
}

func TestTieredStorageOnKafka37(t *testing.T) {
	t.Parallel()
	s := newSecuredSite(t, stack.KafkaOptions{Release: stack.Kafka37, Settings: map[string]string{
		"remote.log.storage.system.enable":                         "true",
		"remote.log.storage.manager.class.name":                    "org.apache.kafka.server.log.remote.storage.LocalTieredStorage",
		"remote.log.metadata.manager.listener.name":                "PLAINTEXT",
		"remote.log.manager.task.interval.ms":                      "200",
		"rsm.config.dir":                                           t.TempDir(),
		"rlmm.config.remote.log.metadata.topic.replication.factor": "1",
		"rlmm.config.remote.log.metadata.topic.num.partitions":     "1",
		"log.retention.check.interval.ms":                          "200",
		"file.delete.delay.ms":                                     "0",
	}}, map[string]*string{"remote.storage.enable": new("true"), "local.retention.ms": new("1"), "segment.bytes": new("1048576")})
	s.send(3000, 1000)
	await(t, "the first segment to be only in the remote tier", func() error {
		if _, err := os.Stat(s.kafka.FirstSegment(s.writer.Topic, 0)); err == nil {
			return errors.New("it is still local")
		}
		return nil
	})
	checkLogins(s)
}
