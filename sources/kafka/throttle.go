package kafka

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// throttle hears that a broker's quota holds the subscriber back. That is no outage, since records still come.
type throttle struct {
	logger *slog.Logger
	// until is when the last hold ends, in Unix milliseconds.
	until atomic.Int64
}

var _ kgo.HookBrokerThrottle = (*throttle)(nil)

func (t *throttle) OnBrokerThrottle(broker kgo.BrokerMetadata, hold time.Duration, _ bool) {
	if hold <= 0 {
		return
	}
	now := time.Now()
	if last := t.until.Swap(now.Add(hold).UnixMilli()); now.Sub(time.UnixMilli(last)) > time.Minute {
		t.logger.Warn("Kafka is throttling this client; to read faster, raise its quota", "broker", broker.NodeID, "for", hold)
	}
}

// current reports whether a hold is on, or has just ended.
func (t *throttle) current(now time.Time) bool {
	return now.Sub(time.UnixMilli(t.until.Load())) < rateLife
}
