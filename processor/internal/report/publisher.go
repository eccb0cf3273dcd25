package report

import (
	"context"
	"log/slog"
	"slices"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
)

// Publisher writes messages to the control topic and to the process's log.
type Publisher struct {
	Control *control.Follower
	Logger  *slog.Logger
}

// Publish writes those of the messages that the control topic lacks, and returns
// once the follower's state holds them. Its errors are the broker's outages.
func (p Publisher) Publish(ctx context.Context, messages ...control.Message) error {
	if len(messages) == 0 {
		return nil
	}
	err := p.Control.Wait(ctx, func(s *control.State) bool {
		messages = slices.DeleteFunc(slices.Clone(messages), s.Has)
		return true
	})
	if err == nil && len(messages) > 0 {
		err = p.Control.Publish(ctx, messages...)
	}
	if err != nil {
		return Blame(Broker, err)
	}
	for _, m := range messages {
		p.log(ctx, m)
	}
	return nil
}

func (p Publisher) log(ctx context.Context, m control.Message) {
	level := slog.LevelInfo
	attrs := []slog.Attr{slog.String("event", string(m.Type))}
	for _, attr := range [][2]string{{"table", m.Table}, {"reason", string(m.Reason)}, {"action", string(m.Action)}, {"outcome", string(m.Outcome)}} {
		if attr[1] != "" {
			attrs = append(attrs, slog.String(attr[0], attr[1]))
		}
	}
	if m.Type == control.Stop || m.Action == policy.Reject {
		level = slog.LevelWarn
	}
	if len(m.Choices) > 0 {
		attrs = append(attrs, slog.String("next", m.Choices[0].Command))
	}
	if m.Summary != "" && m.Type != control.Outage {
		p.Logger.LogAttrs(ctx, level, m.Summary, attrs...)
	}
}
