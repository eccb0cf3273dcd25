package clients

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/heartbeat"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/sources/kafka"
)

// heartbeatPatience keeps a heartbeat topic that has no leader from holding up a status.
const heartbeatPatience = 2 * time.Second

// Cluster is one process's connection to Kafka: the control topic's follower, and what else commands ask of the brokers.
type Cluster struct {
	Control *control.Follower
	// Close returns once the follower has stopped. It may be called again.
	Close func()

	config  *config.Config
	options []kgo.Opt
	client  *kgo.Client
	reader  *kafka.Reader
}

// Connect starts to follow the control topic, and does not wait for a broker. See control.Follow for observe.
func Connect(c *config.Config, observe func(control.Message), logOptions ...kafka.ControlLogOption) (*Cluster, error) {
	return connect(c, func(ctx context.Context, log control.Log) *control.Follower { return control.Follow(ctx, log, observe) }, logOptions...)
}

// ConnectRecent is Connect with control.FollowRecent, for a member, whose start must not wait for the whole history.
func ConnectRecent(c *config.Config, observe func(control.Message)) (*Cluster, error) {
	return connect(c, func(ctx context.Context, log control.Log) *control.Follower {
		return control.FollowRecent(ctx, log, observe)
	})
}

func connect(c *config.Config, follow func(context.Context, control.Log) *control.Follower, logOptions ...kafka.ControlLogOption) (*Cluster, error) {
	options, err := c.KafkaOptions()
	if err != nil {
		return nil, err
	}
	options = slices.Clip(options)
	client, err := kgo.NewClient(append(options, kgo.MetadataMinAge(50*time.Millisecond))...)
	if err != nil {
		return nil, fmt.Errorf("kafka: %w", err)
	}
	reader, err := kafka.NewReader(options)
	if err != nil {
		client.Close()
		return nil, err
	}
	log, err := kafka.NewControlLog(options, c.ControlTopic, logOptions...)
	if err != nil {
		_ = reader.Close() // it never fails
		client.Close()
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	k := &Cluster{Control: follow(ctx, log), config: c, options: options, client: client, reader: reader}
	k.Close = sync.OnceFunc(func() {
		cancel()
		<-k.Control.Done()
		_ = log.Close() // nothing is left to write
		_ = reader.Close()
		client.Close()
	})
	return k, nil
}

// Options returns the settings for another client of the same brokers. Appending to them makes a copy.
func (k *Cluster) Options() []kgo.Opt { return k.options }

// Reader returns one that lasts until Close.
func (k *Cluster) Reader() *kafka.Reader { return k.reader }

// Ping fails, with the cause, if no broker answers.
func (k *Cluster) Ping(ctx context.Context) error {
	return k.config.Kafka.ExplainLogin(k.client.Ping(ctx))
}

// Group describes a pipeline's consumer group, and its lag in the topics that it reads.
func (k *Cluster) Group(ctx context.Context, p *config.Pipeline) (kafka.GroupStatus, error) {
	return kafka.DescribeGroup(ctx, k.options, p.Group, k.config.Reads(p))
}

// Topics lists the topics that a pipeline reads now.
func (k *Cluster) Topics(ctx context.Context, p *config.Pipeline) ([]string, error) {
	topics, err := kadm.NewClient(k.client).ListTopics(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the topics: %w", err)
	}
	reads := k.config.Reads(p)
	return slices.DeleteFunc(topics.Names(), func(topic string) bool { return !reads(topic) }), nil
}

// Assigned lists the topics that a group's members have now.
func (k *Cluster) Assigned(ctx context.Context, group string) ([]string, error) {
	groups, err := kadm.NewClient(k.client).DescribeGroups(ctx, group)
	if err = cmp.Or(err, groups[group].Err); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("describe the group %s: %w", group, err)
	}
	return groups.AssignedPartitions().Topics(), nil
}

// ForgetOffsets removes those that a group has in some topics.
func (k *Cluster) ForgetOffsets(ctx context.Context, group string, of func(topic string) bool) error {
	admin := kadm.NewClient(k.client)
	offsets, err := admin.FetchOffsets(ctx, group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil
	}
	partitions := offsets.Partitions()
	if maps.DeleteFunc(partitions, func(topic string, _ map[int32]struct{}) bool { return !of(topic) }); err != nil || len(partitions) == 0 {
		return err
	}
	deleted, err := admin.DeleteOffsets(ctx, group, partitions)
	deleted.EachError(func(_ string, _ int32, refusal error) { err = refusal })
	return err
}

// Heartbeats says whether a pipeline's connectors are alive.
func (k *Cluster) Heartbeats(ctx context.Context, p *config.Pipeline) ([]heartbeat.Connector, error) {
	return heartbeat.Probe{Config: k.config, Admin: kadm.NewClient(k.client), Reader: k.reader}.Look(ctx, p)
}

// DeadLetters returns a pipeline's dead-letter topic, for the caller to close.
func (k *Cluster) DeadLetters(p *config.Pipeline) (*kafka.DeadLetters, error) {
	return kafka.NewDeadLetters(k.options, p.DeadLetterTopic)
}

// View calls read with the control state, as Follower.View does, once that is ready.
func (k *Cluster) View(ctx context.Context, read func(*control.State)) error {
	return k.Control.Wait(ctx, func(state *control.State) bool {
		read(state)
		return true
	})
}

// Status reports on a pipeline from what Kafka alone knows.
func (k *Cluster) Status(ctx context.Context, p *config.Pipeline) (s status.Pipeline, err error) {
	group, err := k.Group(ctx, p)
	if err != nil {
		return s, err
	}
	looking, cancel := context.WithTimeout(ctx, heartbeatPatience)
	defer cancel()
	connectors, _ := k.Heartbeats(looking, p) // without them, the members' word counts
	// Reading the log second means that a lag of 0 never comes with a stale picture of the stops.
	if err := k.Control.Sync(ctx); err != nil {
		return s, err
	}
	err = k.View(ctx, func(state *control.State) {
		s = status.Of(p, state, group, status.Self{Connectors: connectors})
	})
	return s, err
}
