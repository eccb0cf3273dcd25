//go:build compat

package compat

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAReleasedMemberPassesOverSnapshots(t *testing.T) {
	t.Parallel()
	const controlTopic = "driftgate.control"
	r, before, after := newRollout(t), released(t), today(t)
	old, upgraded := r.join(before), r.join(after)
	r.awaitShare(old, upgraded)
	r.traffic()
	notices := make([]*kgo.Record, 600)
	for i := range notices {
		notices[i] = &kgo.Record{Topic: controlTopic, Value: fmt.Appendf(nil, `{"v":1,"type":"notice","id":"n%d","pipeline":"other"}`, i)}
	}
	r.Send(0, notices...)
	r.Await("a snapshot", func() bool {
		return slices.ContainsFunc(r.readTopic(controlTopic), func(record *kgo.Record) bool { return gjson.GetBytes(record.Value, "snapshot").Exists() })
	})

	r.driftAndResume(old, after, "first")
	r.driftAndResume(upgraded, before, "second")
	assert.NotContains(t, r.do(before, "events"), "malformed")

	// One that starts from the snapshot takes over what the released member stored.
	old.Stop()
	upgraded.Stop()
	fresh := r.join(after)
	r.awaitShare(fresh)
	r.driftAndResume(fresh, before, "third")
}
