package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/retry"
)

func (d *doctor) checkBrokers(ctx context.Context) {
	metadata, err := ask(ctx, func(ctx context.Context) (kadm.Metadata, error) {
		if err := d.client.Ping(ctx); err != nil { // unlike a request, it fails with the cause
			return kadm.Metadata{}, d.config.Kafka.ExplainLogin(err)
		}
		return d.admin.Metadata(kadm.WithAuthorizedOps(ctx))
	})
	if err != nil {
		d.add(Error, "brokers", "cannot reach Kafka, so no topic was checked: "+oneLine(err),
			"check kafka.brokers, kafka.tls and kafka.sasl", d.config.Kafka.Brokers...)
		return
	}
	d.topics, d.brokers = kadm.TopicDetails{}, len(metadata.Brokers)
	maps.Copy(d.topics, metadata.Topics)
	var silent []string
	for _, broker := range metadata.Brokers {
		if _, err := ask(ctx, func(ctx context.Context) (kmsg.Response, error) {
			return d.client.Broker(int(broker.NodeID)).Request(ctx, kmsg.NewPtrApiVersionsRequest())
		}); err != nil {
			silent = append(silent, net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))))
		}
	}
	d.addFor(silent, Error, "brokers", "some brokers do not answer at the addresses that they advertise",
		"make these addresses reachable from here, or correct the brokers' advertised.listeners")
	d.okUnlessFound("brokers", "reached "+count(len(metadata.Brokers), "broker"))
}

// lacks reports whether the broker has said what is allowed, and that leaves an operation out.
func lacks(allowed []kadm.ACLOperation, wanted kadm.ACLOperation) bool {
	return len(allowed) > 0 && !slices.Contains(allowed, wanted) && !slices.Contains(allowed, kadm.OpAll)
}

// checkTopics returns the topics that the pipeline reads and may read.
func (d *doctor) checkTopics(p *config.Pipeline) (readable []string) {
	reads := d.config.Reads(p)
	var forbidden []string
	for _, name := range d.topics.Names() {
		switch topic := d.topics[name]; {
		case !reads(name), strings.HasPrefix(name, "__"): // the subscriber takes those for Kafka's own
		case lacks(topic.AuthorizedOperations, kadm.OpRead):
			forbidden = append(forbidden, name)
		default:
			readable = append(readable, name)
		}
	}
	d.addFor(forbidden, Error, "topics", "this user may not read some topics", "grant Read and DescribeConfigs on them")
	const hidden = "or grant Read on them: Kafka hides the topics that a user may not describe"
	d.addFor(slices.DeleteFunc(slices.Clone(p.Topics), d.topics.Has), Warning, "topics", "some named topics do not exist",
		"check their spelling, start the connector, "+hidden)
	if p.TopicPattern != "" && len(readable)+len(forbidden) == 0 {
		d.add(Warning, "topics", fmt.Sprintf("none of the %d topics matches %s", len(d.topics), p.TopicPattern),
			"make topic_pattern match whole names, start the connector, "+hidden)
	}
	d.okUnlessFound("topics", "can read "+count(len(readable), "topic"))
	return readable
}

func (d *doctor) checkGroup(ctx context.Context, p *config.Pipeline) {
	groups, err := ask(ctx, func(ctx context.Context) (kadm.DescribedGroups, error) {
		for { // A new broker makes the topic of the groups' offsets only when it is first asked.
			groups, err := d.admin.DescribeGroups(kadm.WithAuthorizedOps(ctx), p.Group)
			if !kerr.IsRetriable(cmp.Or(err, groups[p.Group].Err)) || !retry.Sleep(ctx, 250*time.Millisecond) {
				return groups, err
			}
		}
	})
	group := groups[p.Group]
	var others []string
	for _, member := range group.Members {
		others = append(others, member.ClientID)
	}
	switch err = cmp.Or(err, group.Err); {
	case err != nil && !errors.Is(err, kerr.GroupIDNotFound) && !errors.Is(err, kerr.GroupAuthorizationFailed):
		d.add(Error, "group", fmt.Sprintf("no broker answers for the group %s: %s", p.Group, oneLine(err)),
			"wait for a new cluster to start; if it has fewer brokers than offsets.topic.replication.factor, lower that")
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		d.add(Error, "group", fmt.Sprintf("cannot describe the group %s: %s", p.Group, oneLine(err)), "grant Read on the group")
	case lacks(group.AuthorizedOperations, kadm.OpRead):
		d.add(Error, "group", "this user may not join the group "+p.Group, "grant Read on the group")
	case len(others) > 0 && p.Sink.Type != config.NoSink && !strings.Contains(group.Protocol, "driftgate"):
		d.add(Error, "group", "another program's consumers are in the group "+p.Group,
			"give the pipeline a group of its own; `start_from: group:"+p.Group+"` takes over their offsets", others...)
	default:
		d.add(OK, "group", fmt.Sprintf("the group %s has %s", p.Group, count(len(others), "member")), "")
	}
}
