package kafka

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

func login(user string) kgo.Opt { return kgo.SASL(plain.Auth{User: user, Pass: "pw"}.AsMechanism()) }

func allowAll(resource kmsg.ACLResourceType) kfake.ACL {
	return kfake.ACL{Resource: resource, Name: "*", Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: kmsg.ACLOperationAll, Allow: true}
}

func TestTopicThatAnACLHidesIsAnOutageAndNoDeletion(t *testing.T) {
	t.Parallel()
	b := newSecureBroker(t, []kgo.Opt{login("admin")}, kfake.EnableSASL(), kfake.EnableACLs(), kfake.Superuser("PLAIN", "admin", "pw"),
		kfake.User("PLAIN", "member", "pw", allowAll(kmsg.ACLResourceTypeTopic), allowAll(kmsg.ACLResourceTypeGroup)))
	l, outages := newLedger(), &outageLog{}
	b.create(1, "orders")
	b.write("orders", 0, "a")
	m := b.join(l, func(c *SubscriberConfig) {
		c.Client = []kgo.Opt{kgo.SeedBrokers(b.ListenAddrs()...), login("member")}
		c.OnOutage = outages.report
	}).handle(l.finish)
	l.await(t, "orders", "a")

	deny := kadm.NewACLs().Deny("User:member").DenyHosts().Topics("orders").ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpAll)
	_, err := b.admin.CreateACLs(t.Context(), deny)
	require.NoError(t, err)
	for range 3 {
		require.NoError(t, m.discover(t.Context()))
	}
	require.Contains(t, m.catalog.snapshot().topics, "orders")
	eventually(t, outages.is(kerr.TopicAuthorizationFailed))

	b.write("orders", 0, "b")
	_, err = b.admin.DeleteACLs(t.Context(), deny)
	require.NoError(t, err)
	l.await(t, "orders", "a", "b")
	assert.Empty(t, l.removed)
}
