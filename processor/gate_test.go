package processor_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"go.uber.org/goleak"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var people = debeziumsim.Table{Name: "people", Key: []string{"id"}, Columns: []debeziumsim.Column{
	{Name: "id", Type: debeziumsim.Int32}, {Name: "city", Type: debeziumsim.Text, Nullable: true},
}}

// guard is a gate with no sink, in front of a handler that notes what it gets.
type guard struct {
	t         *testing.T
	connector *debeziumsim.Connector
	config    processor.Config
	handler   message.HandlerFunc
	seen      []string
	failure   error
}

func newGuard(t *testing.T, mode policy.Mode) *guard {
	server := srfake.New()
	t.Cleanup(server.Close)
	client, err := registry.New(registry.Config{URL: server.URL()})
	require.NoError(t, err)
	g := &guard{t: t, config: processor.Config{
		Pipeline: "p", Registry: client, Control: control.Follow(t.Context(), &control.MemoryLog{}, nil),
		Policy: policy.Policy{Settings: policy.Settings{Mode: mode}}, Logger: slog.New(slog.DiscardHandler),
		Record: func(msg *message.Message) (sources.Partition, sources.Record) {
			return sources.Partition{Topic: people.Topic("shop")}, sources.Record{Key: []byte(msg.UUID), Value: msg.Payload}
		},
	}}
	g.connector, err = debeziumsim.NewConnector("shop", server.URL())
	require.NoError(t, err)
	g.restart()
	return g
}

func (g *guard) restart() {
	gate, err := processor.NewGate(g.config)
	require.NoError(g.t, err)
	g.t.Cleanup(gate.Close)
	g.handler = gate.Middleware(func(msg *message.Message) ([]*message.Message, error) {
		if g.failure != nil {
			return nil, g.failure
		}
		if verdict, ok := processor.Verdict(msg); ok {
			g.seen = append(g.seen, verdict.Summary)
		}
		for change := range processor.Changes(msg) {
			words := []string{change.Op.String()}
			for i, column := range change.Columns {
				if change.Values[i].State() == schemas.Present {
					words = append(words, column.Name+"="+schemas.Format(column.Type, change.Values[i]))
				}
			}
			g.seen = append(g.seen, strings.Join(words, " "))
		}
		return []*message.Message{message.NewMessage("out", nil)}, nil
	})
}

func (g *guard) writer(table debeziumsim.Table) *debeziumsim.Writer {
	w, err := g.connector.Writer(g.t.Context(), table)
	require.NoError(g.t, err)
	return w
}

func (g *guard) pass(records ...*kgo.Record) {
	for _, record := range records {
		_, err := g.handler(messageOf(g.t.Context(), record))
		require.NoError(g.t, err)
	}
}

func messageOf(ctx context.Context, record *kgo.Record) *message.Message {
	return message.NewMessageWithContext(ctx, string(record.Key), record.Value)
}

// cancelOnStop returns a context that ends once the pipeline is stopped.
func (g *guard) cancelOnStop() context.Context {
	ctx, cancel := context.WithTimeout(g.t.Context(), time.Minute)
	go func() {
		defer cancel()
		_ = g.config.Control.Wait(ctx, func(s *control.State) bool { return len(s.Pipeline("p").Stops) > 0 })
	}()
	return ctx
}

func TestHandlerGetsEachChangeAndTheVerdict(t *testing.T) {
	g := newGuard(t, policy.ModeAutomate)
	one, two := g.writer(people), g.writer(people.Add(debeziumsim.Column{Name: "age", Type: debeziumsim.Int32, Nullable: true}))
	g.pass(one.Insert(debeziumsim.Row{1, "Lyon"}), two.Update(debeziumsim.Row{1, "Oslo", 30}))
	g.pass(two.Delete(1)...)
	assert.Equal(t, []string{
		"table public.people added", "insert id=1 city=Lyon",
		"column 'age' added on public.people", "update id=1 city=Oslo age=30", "delete id=1",
	}, g.seen)
}

func TestHandlersErrorAndMessagesGoToTheRouter(t *testing.T) {
	g := newGuard(t, policy.ModePause)
	msg := messageOf(t.Context(), g.writer(people).Insert(debeziumsim.Row{1, "Lyon"}))
	g.failure = errors.New("the mail server is down")
	_, err := g.handler(msg)
	require.ErrorIs(t, err, g.failure)

	g.failure = nil
	produced, err := g.handler(msg)
	require.NoError(t, err)
	assert.Len(t, produced, 1)
	assert.Equal(t, "insert id=1 city=Lyon", g.seen[len(g.seen)-1])
}

type poison struct{ count int }

func (p *poison) Publish(_ string, messages ...*message.Message) error {
	p.count += len(messages)
	return nil
}
func (*poison) Close() error { return nil }

func TestPoisonQueueCannotSwallowADrift(t *testing.T) {
	g, poisoned := newGuard(t, policy.ModePause), &poison{}
	g.pass(g.writer(people).Insert(debeziumsim.Row{1, "Lyon"}))
	queue, err := middleware.PoisonQueue(poisoned, "poison")
	require.NoError(t, err)

	msg := messageOf(g.cancelOnStop(), g.writer(people.Drop("city")).Insert(debeziumsim.Row{2}))
	_, err = queue(g.handler)(msg)
	require.NoError(t, err)
	assert.Zero(t, poisoned.count)
	assert.False(t, msg.Ack(), "the message is nacked already, so it comes again")
	assert.Len(t, g.seen, 2)
}

func TestAcceptedShapeOutlivesAGateWithNoSink(t *testing.T) {
	g := newGuard(t, policy.ModePause)
	g.pass(g.writer(people).Insert(debeziumsim.Row{1, "Lyon"}))
	g.restart()
	_, err := g.handler(messageOf(g.cancelOnStop(), g.writer(people.Drop("city")).Insert(debeziumsim.Row{2})))
	require.NoError(t, err)
	g.config.Control.View(func(s *control.State) {
		require.Len(t, s.Pipeline("p").Stops, 1)
		assert.Equal(t, "column 'city' dropped on public.people", s.Pipeline("p").Stops[0].Summary)
	})
}

func TestNewGateNamesWhatIsWrong(t *testing.T) {
	valid := newGuard(t, policy.ModePause).config
	for want, spoil := range map[string]func(*processor.Config){
		"Config.Pipeline":     func(c *processor.Config) { c.Pipeline = "" },
		"Config.Registry":     func(c *processor.Config) { c.Registry = nil },
		"Config.Control":      func(c *processor.Config) { c.Control = nil },
		`"lax" is not a mode`: func(c *processor.Config) { c.Policy.Mode = "lax" },
	} {
		config := valid
		spoil(&config)
		_, err := processor.NewGate(config)
		assert.ErrorContains(t, err, want)
	}
}

func TestHandlersPanicReachesTheRoutersMiddleware(t *testing.T) {
	g := newGuard(t, policy.ModePause)
	gate, err := processor.NewGate(g.config)
	require.NoError(t, err)
	defer gate.Close()
	calls := 0
	handler := middleware.Recoverer(gate.Middleware(func(*message.Message) ([]*message.Message, error) {
		calls++
		if calls == 1 {
			panic("a bug in the handler")
		}
		return nil, nil
	}))
	record := g.writer(people).Insert(debeziumsim.Row{1, "Lyon"})
	_, err = handler(messageOf(t.Context(), record))
	require.ErrorContains(t, err, "a bug in the handler")
	_, err = handler(messageOf(t.Context(), record))
	require.NoError(t, err)
	assert.Equal(t, 2, calls)
}

func TestCloseNacksAMessageThatAStopHolds(t *testing.T) {
	g := newGuard(t, policy.ModePause)
	g.pass(g.writer(people).Insert(debeziumsim.Row{1, "Lyon"}))
	gate, err := processor.NewGate(g.config)
	require.NoError(t, err)
	context.AfterFunc(g.cancelOnStop(), gate.Close)
	msg := messageOf(t.Context(), g.writer(people.Drop("city")).Insert(debeziumsim.Row{2}))
	_, err = gate.Middleware(func(*message.Message) ([]*message.Message, error) { return nil, nil })(msg)
	require.NoError(t, err)
	assert.False(t, msg.Ack(), "the message is nacked already")
}
