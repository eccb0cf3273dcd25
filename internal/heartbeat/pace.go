package heartbeat

import (
	"slices"
	"time"

	"github.com/driftgate/driftgate/internal/config"
)

const (
	// window is how many heartbeats show a connector's pace.
	window = 32
	// leastLimit outlasts the 5 minutes for which Kafka Connect waits for a worker to restart.
	leastLimit = 10 * time.Minute
	// missed is how many heartbeats must be overdue.
	missed = 3
	// burst is how long a connector that starts may send heartbeats at once, whatever its interval.
	burst = 10 * time.Second
)

// beats are the last heartbeats of a topic.
type beats struct {
	// times are in order.
	times []time.Time
	// ever counts all that were sent, with those that retention has removed.
	ever int64
}

func (b beats) last() time.Time {
	if len(b.times) == 0 {
		return time.Time{}
	}
	return b.times[len(b.times)-1]
}

// gaps are the times between the heartbeats, shortest first. With too few heartbeats there is one, of 0.
func (b beats) gaps() (gaps []time.Duration) {
	if len(b.times) < 2 {
		return []time.Duration{0}
	}
	for i := 1; i < len(b.times); i++ {
		gaps = append(gaps, b.times[i].Sub(b.times[i-1]))
	}
	slices.Sort(gaps)
	return gaps
}

func (b beats) usualGap() time.Duration {
	gaps := b.gaps()
	return gaps[len(gaps)/2]
}

// limit returns how long the connector may send nothing, or 0 if the heartbeats do not tell.
func (b beats) limit(setting config.Silence) time.Duration {
	switch {
	case b.ever == 0:
		return 0
	case setting.Limit > 0:
		return setting.Limit
	case b.ever < window && len(b.times) > 0 && b.last().Sub(b.times[0]) < burst:
		return 0
	}
	return max(leastLimit, missed*slices.Max(b.gaps()))
}
