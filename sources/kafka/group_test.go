package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

func TestRebalanceWhileMessagesAreHeld(t *testing.T) {
	t.Parallel()
	checkRebalance(t, newBroker(t))
}

func checkRebalance(t *testing.T, b *broker) {
	l := newLedger()
	tables := numbered("t", 6)
	for _, table := range tables {
		b.create(2, table+".1", table+".2")
		b.write(table+".1", 0, "a")
		b.write(table+".2", 1, "b")
	}
	resume := make(chan struct{})
	var held atomic.Int32
	paused := func(msg *message.Message) {
		held.Add(1)
		select {
		case <-resume:
			l.finish(msg)
		case <-msg.Context().Done():
			msg.Nack()
		}
	}
	members := []*member{b.join(l).handle(paused)}
	eventually(t, func() bool { return held.Load() == 6 })
	each := func(n int) func() bool {
		return func() bool {
			return !slices.ContainsFunc(members, func(m *member) bool { return len(m.Tables()) != n })
		}
	}
	members = append(members, b.join(l).handle(paused))
	eventually(t, each(3))
	members = append(members, b.join(l).handle(paused))
	eventually(t, each(2))
	for _, kept := range members[0].Tables() {
		assert.Len(t, l.acquisitions(kept.Table), 1, "a table that stays is not interrupted")
		assert.Len(t, kept.Partitions, 4)
	}
	require.NoError(t, members[0].Close())
	members = members[1:]
	eventually(t, each(3))

	close(resume)
	for _, table := range tables {
		l.await(t, table, "a", "b")
	}
	eventually(t, members[0].idle)
	assert.Zero(t, l.overlaps, "a table had two writers")
}

func TestHandlerThatIgnoresItsContextHoldsUpNeitherRebalanceNorClose(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLedger()
	b.create(1, "one", "two")
	b.write("one", 0, "a")
	b.write("two", 0, "a")
	stuck := b.join(l)
	stuck.receive()
	stuck.receive()
	other := b.join(l).handle(l.finish)
	eventually(t, func() bool { return len(other.Tables()) == 1 })
	require.NoError(t, stuck.Close())
	l.await(t, "one", "a")
	l.await(t, "two", "a")
}

func TestVoidAcquiresAgainOnlyOnceMembershipIsConfirmed(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLedger()
	b.create(1, "orders")
	b.write("orders", 0, "a", "b")
	m := b.join(l)
	msg, batch := m.receive()

	fault := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: kerr.CoordinatorLoadInProgress, Count: -1})
	l.mu.Lock()
	l.offsets[batch.Runs[0].Partition] = 1 // Another writer did "a".
	close(l.voids["orders"])
	l.mu.Unlock()
	hold(msg)
	require.NoError(t, fault.Wait(t.Context(), 6))
	assert.Len(t, l.acquisitions("orders"), 1)

	fault.Remove()
	m.handle(l.finish)
	l.await(t, "orders", "b")
	assert.Zero(t, l.overlaps)
}

func TestStaticMemberComesBackToItsTablesAndNewOnes(t *testing.T) {
	t.Parallel()
	checkStaticMember(t, newBroker(t))
}

func checkStaticMember(t *testing.T, b *broker) {
	l := newLedger()
	b.create(1, "old")
	static := func(clientID string) func(*SubscriberConfig) {
		return func(c *SubscriberConfig) { c.InstanceID, c.ClientID = "pod-0", clientID }
	}
	m := b.join(l, static("first")).handle(l.finish)
	eventually(t, m.idle)
	require.NoError(t, m.Close())
	status, err := DescribeGroup(t.Context(), b.opts, "g", nil)
	require.NoError(t, err)
	require.Len(t, status.Members, 1)
	assert.Equal(t, "pod-0", status.Members[0].InstanceID)

	b.create(1, "new")
	b.write("old", 0, "a")
	b.write("new", 0, "b")
	b.join(l, static("second")).handle(l.finish)
	l.await(t, "old", "a")
	l.await(t, "new", "b")
	eventually(t, func() bool {
		status, err = DescribeGroup(t.Context(), b.opts, "g", nil)
		return err == nil && status.State == stateStable
	})
	require.Len(t, status.Members, 1)
	assert.Equal(t, "second", status.Members[0].ClientID)
}

func TestDescribeGroup(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLedger()
	b.create(1, "orders", "unmatched")
	b.write("unmatched", 0, "a", "b", "c")
	require.NoError(t, b.DeleteRecords("unmatched", 0, 1))
	all := func(string) bool { return true }
	status, err := DescribeGroup(t.Context(), b.opts, "g", all)
	require.NoError(t, err)
	assert.Equal(t, "Dead", status.State)
	never := status.Partitions[1]
	assert.Equal(t, []int64{-1, 1, 3, 2}, []int64{never.Committed, never.Start, never.End, never.Lag})

	b.join(l, func(c *SubscriberConfig) { c.ClientID = "writer" }).handle(l.finish)
	describe := func() GroupPartition {
		status, err = DescribeGroup(t.Context(), b.opts, "g", all)
		require.NoError(t, err)
		return status.Partitions[0]
	}
	eventually(t, func() bool { b.write("orders", 0, "x"); return describe().Rate > 0 })
	eventually(t, func() bool { p := describe(); return p.Rate == 0 && p.Lag == 0 })
	require.Len(t, status.Members, 1)
	assert.Equal(t, "writer", status.Members[0].ClientID)
	assert.Equal(t, []string{"orders"}, status.Members[0].Topics)
}

func TestRateOf(t *testing.T) {
	now := time.UnixMilli(1_000_000)
	assert.InDelta(t, 2.5, noteIn(`{"v":1,"rate":2.5,"at":999000}`, now).Rate, 0)
	for _, metadata := range []string{`{"v":1,"rate":2.5,"at":1000}`, `{"v":2,"rate":2.5,"at":999000}`, "member-1", ""} {
		assert.Zero(t, noteIn(metadata, now), metadata)
	}
}

// cable is a dialer that can be unplugged.
type cable struct {
	mu        sync.Mutex
	unplugged bool
	conns     []net.Conn
}

var errUnplugged = errors.New("the cable is unplugged")

func (c *cable) dial(ctx context.Context, network, address string) (net.Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unplugged {
		return nil, &net.OpError{Op: "dial", Net: network, Err: errUnplugged}
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		c.conns = append(c.conns, conn)
	}
	return conn, err
}

func (c *cable) set(unplugged bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unplugged = unplugged
	for _, conn := range c.conns {
		conn.Close()
	}
	c.conns = nil
}

// outageLog keeps the latest report to OnOutage.
type outageLog struct{ latest atomic.Pointer[error] }

func (o *outageLog) report(err error) { o.latest.Store(&err) }

func (o *outageLog) is(want error) func() bool {
	return func() bool { err := o.latest.Load(); return err != nil && errors.Is(*err, want) }
}

func (o *outageLog) open() bool { err := o.latest.Load(); return err != nil && *err != nil }

func TestOutageIsReportedAndRiddenOut(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLedger()
	b.create(2, "orders")
	wire, outage := &cable{unplugged: true}, &outageLog{}
	m := b.join(l, func(c *SubscriberConfig) {
		c.Client, c.OnOutage = append(c.Client, kgo.Dialer(wire.dial)), outage.report
	}).handle(l.finish)

	var written []string
	for i := range int32(2) { // First at the start, then in the middle.
		eventually(t, outage.open)
		written = append(written, fmt.Sprint(i))
		b.write("orders", i, written[i])
		wire.set(false)
		l.await(t, "orders", written...)
		eventually(t, outage.is(nil))
		wire.set(true)
	}
	_, _, err := m.Idle(t.Context())
	assert.ErrorIs(t, err, errUnplugged)
	require.NoError(t, m.Close())
}

func TestUnreadablePartitionIsReportedAndHoldsUpNoOtherTable(t *testing.T) {
	t.Parallel()
	b, l, outage := newBroker(t), newLedger(), &outageLog{}
	b.create(1, "secret", "open")
	b.write("secret", 0, "a")
	b.write("open", 0, "b")
	fault := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: "secret", Err: kerr.TopicAuthorizationFailed, Count: -1})
	b.join(l, func(c *SubscriberConfig) { c.OnOutage = outage.report }).handle(l.finish)
	l.await(t, "open", "b")
	eventually(t, outage.is(kerr.TopicAuthorizationFailed))
	fault.Remove()
	l.await(t, "secret", "a")
	eventually(t, outage.is(nil))
}

func TestLeadersMove(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t, kfake.NumBrokers(3)), newLedger()
	b.create(3, "orders")
	b.join(l).handle(l.finish)
	values := numbered("v", 6)
	for i, value := range values {
		b.ShufflePartitionLeaders()
		b.write("orders", int32(i%3), value)
		l.await(t, "orders", values[:i+1]...)
	}
	assert.Len(t, l.acquisitions("orders"), 1)
}

func TestTLSAndSASL(t *testing.T) {
	t.Parallel()
	// Only for its certificate, which is valid for loopback.
	server := httptest.NewTLSServer(http.NotFoundHandler())
	server.Close()
	roots := server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	for name, login := range map[string]func(pass string) sasl.Mechanism{
		"PLAIN":         func(pass string) sasl.Mechanism { return plain.Auth{User: "u", Pass: pass}.AsMechanism() },
		"SCRAM-SHA-512": func(pass string) sasl.Mechanism { return scram.Auth{User: "u", Pass: pass}.AsSha512Mechanism() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			secure := kgo.DialTLSConfig(&tls.Config{RootCAs: roots})
			b := newSecureBroker(t, []kgo.Opt{secure, kgo.SASL(login("right"))},
				kfake.TLS(&tls.Config{Certificates: server.TLS.Certificates}), kfake.EnableSASL(), kfake.Superuser(name, "u", "right"))
			b.create(1, "orders")
			b.write("orders", 0, "a")
			l, outage := newLedger(), &outageLog{}
			b.join(l).handle(l.finish)
			l.await(t, "orders", "a")

			b.join(l, func(c *SubscriberConfig) {
				c.Client, c.OnOutage = []kgo.Opt{secure, kgo.SASL(login("wrong")), kgo.SeedBrokers(b.ListenAddrs()...)}, outage.report
			})
			eventually(t, outage.open)
		})
	}
}
