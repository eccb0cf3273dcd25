package security

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

const (
	topic, group                                   = kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup
	read, write, create, describe, describeConfigs = kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate,
		kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs
)

func allow(resource kmsg.ACLResourceType, prefix string, operations ...kmsg.ACLOperation) (acls []kfake.ACL) {
	for _, operation := range operations {
		acls = append(acls, kfake.ACL{Resource: resource, Name: prefix, Pattern: kmsg.ACLResourcePatternTypePrefixed, Operation: operation, Allow: true})
	}
	return acls
}

func user(name string, acls ...[]kfake.ACL) kfake.Opt {
	return kfake.User("PLAIN", name, password, slices.Concat(acls...)...)
}

// The users have the columns of the table in docs/security.md.
func TestLeastACLs(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.requireLogin(kfake.EnableACLs(),
		user("member", allow(topic, "shop.", read, describeConfigs), allow(group, rig.Pipeline, read),
			allow(topic, controlTopic, read, write, create), allow(topic, deadLetterTopic, read, write, create)),
		user("operator", allow(topic, "shop.", describe), allow(group, rig.Pipeline, describe),
			allow(topic, controlTopic, read, write), allow(topic, deadLetterTopic, read)),
		user("viewer", allow(topic, "shop.", describe), allow(group, rig.Pipeline, describe), allow(topic, controlTopic, read)))
	as := func(name string) {
		s.kafka = "sasl: {mechanism: plain, username: " + name + ", password: " + s.fromEnv("PASSWORD", password) + "}"
	}
	s.policy = "on_bad_record: reject"

	as("member")
	s.Send(1, &kgo.Record{Topic: s.Writer(people).Topic, Value: []byte("not Avro")})
	s.streams()
	s.Send(0, s.Writer(people.Drop("city")).Insert(debeziumsim.Row{2}))
	s.run(exitPaused, "run", "--until-idle")
	assert.Contains(t, s.run(0, "doctor"), "0 errors")

	as("viewer")
	assert.Contains(t, s.run(0, "monitor"), "paused")
	assert.Contains(t, s.run(0, "pipeline", "show", rig.Pipeline), "city")
	assert.Contains(t, s.run(exitError, "pipeline", "resume", rig.Pipeline, "--accept"), "AUTHORIZATION_FAILED")
	assert.Contains(t, s.run(exitError, "doctor"), "grant Read")

	as("operator")
	assert.Contains(t, s.run(0, "dlq", "list", rig.Pipeline, "--json"), `"count": 1`)
	s.run(0, "pipeline", "resume", rig.Pipeline, "--accept")
	as("member")
	s.run(0, "run", "--until-idle")
}

func TestSilenceNeedsOnlyTheMemberToReadTheHeartbeats(t *testing.T) {
	t.Parallel()
	const beats = "__debezium-heartbeat.shop"
	s := newSite(t)
	member := slices.Concat(allow(topic, "shop.", read, describeConfigs), allow(group, rig.Pipeline, read),
		allow(topic, controlTopic, read, write, create), allow(topic, deadLetterTopic, read, write, create))
	s.requireLogin(kfake.EnableACLs(), user("hidden", member), user("barred", member, allow(topic, beats, describe)), user("reader", member, allow(topic, beats, read)))
	as := func(name string) {
		s.kafka = "sasl: {mechanism: plain, username: " + name + ", password: " + s.fromEnv("PASSWORD", password) + "}"
	}
	s.policy = "source_silence: 10s"
	long := time.Now().Add(-time.Hour)
	s.Connector.Now = func() time.Time { return long }
	s.Send(0, s.Writer(people).Insert(debeziumsim.Row{1, "Oslo"}))
	s.CreateTopic(beats)
	s.Send(0, &kgo.Record{Topic: beats, Value: []byte("beat"), Timestamp: long})

	findings := map[string]string{"hidden": "found no heartbeat topic", "barred": "may not read a heartbeat topic"}
	for name, finding := range findings {
		as(name)
		s.run(0, "run", "--until-idle")
		assert.NotContains(t, s.run(0, "events"), "heartbeat")
		assert.NotContains(t, s.run(0, "monitor"), "heartbeat")
		assert.Contains(t, s.run(0, "doctor"), finding)
	}

	as("reader")
	_, stop := s.start()
	defer stop()
	for name := range findings {
		as(name)
		s.Await("the member's word", func() bool { return strings.Contains(s.run(0, "monitor"), "● silent") })
	}
}
