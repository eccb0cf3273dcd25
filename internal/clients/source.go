package clients

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/heartbeat"
	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/database"
	"github.com/driftgate/driftgate/sources/mysql"
)

// Database is a source that `doctor` can examine.
type Database interface {
	database.Database
	database.Examiner
}

// databases opens each kind of source that this program was built with.
var databases = map[string]func(dsn string) (Database, error){
	"mysql": func(dsn string) (Database, error) { return mysql.Open(dsn) },
}

// OpenDatabase returns a pipeline's source, for the caller to close. It does not connect yet.
func OpenDatabase(c *config.Config, p *config.Pipeline) (Database, error) {
	if err := c.NeedSource(p); err != nil {
		return nil, err
	}
	open := databases[p.Database.Type]
	if open == nil {
		return nil, fmt.Errorf("this program was built without %s; build it again without the tag no%[1]s", p.Database.Type)
	}
	return open(string(p.Database.DSN))
}

// Source returns what a gate needs to compare a pipeline's tables with a database.
func (k *Cluster) Source(p *config.Pipeline, db database.Database) *processor.Source {
	patience := time.Minute + 2*p.FlushInterval
	return &processor.Source{
		Database: db, Every: p.Verify.Every, Repair: p.Verify.Repair, RowsPerSecond: p.Verify.RowsPerSecond, Patience: patience, Logs: k.logs,
		Heartbeat: func(ctx context.Context, topic string) (time.Time, bool) {
			connectors, _ := k.Heartbeats(ctx, p) // Without them, the other signs count.
			at := slices.IndexFunc(connectors, func(c heartbeat.Connector) bool { return slices.Contains(c.Feeds, topic) })
			if at < 0 {
				return time.Time{}, false
			}
			c := connectors[at]
			return c.Last, c.State == heartbeat.Silent || c.UsualGap > 0 && 2*c.UsualGap < patience
		},
	}
}

// HasMembers reports true unless a pipeline is known to have none.
func (k *Cluster) HasMembers(ctx context.Context, p *config.Pipeline) bool {
	groups, err := kadm.NewClient(k.client).DescribeGroups(ctx, p.Group)
	return err != nil || len(groups[p.Group].Members) > 0
}

func (k *Cluster) logs(ctx context.Context, topics []string) (logs []sources.Log, err error) {
	admin := kadm.NewClient(k.client)
	listed, err := admin.ListTopics(ctx)
	if topics = slices.DeleteFunc(topics, func(topic string) bool { return !listed.Has(topic) }); err != nil || len(topics) == 0 {
		return nil, err
	}
	starts, startsErr := admin.ListStartOffsets(ctx, topics...)
	ends, endsErr := admin.ListCommittedOffsets(ctx, topics...)
	if err := cmp.Or(startsErr, endsErr, starts.Error(), ends.Error()); err != nil {
		return nil, fmt.Errorf("list the topics' offsets: %w", err)
	}
	ends.Each(func(end kadm.ListedOffset) {
		start, _ := starts.Lookup(end.Topic, end.Partition)
		logs = append(logs, sources.Log{Partition: sources.Partition{Topic: end.Topic, Number: end.Partition}, Start: start.Offset, End: end.Offset})
	})
	return logs, nil
}
