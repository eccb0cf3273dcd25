package kafka

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/sources"
)

// memberOptions configure the client that is in the group. It only learns which tables are ours.
func (s *Subscriber) memberOptions() []kgo.Opt {
	opts := []kgo.Opt{
		kgo.ConsumerGroup(s.cfg.Group),
		kgo.Balancers(newTableBalancer(s.cfg.unitOf, s.cfg.ClientID)),
		kgo.SessionTimeout(s.cfg.SessionTimeout),
		kgo.HeartbeatInterval(min(s.cfg.SessionTimeout/3, 500*time.Millisecond)),
		kgo.RequestRetries(20),
		kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(s.onAssigned),
		kgo.OnPartitionsRevoked(s.onRevoked),
		kgo.OnPartitionsLost(s.onLost),
		kgo.WithHooks(groupErrorHook{s}),
		// With no offsets to start from, it fetches nothing.
		kgo.AdjustFetchOffsetsFn(func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return nil, nil
		}),
	}
	if s.cfg.InstanceID != "" {
		opts = append(opts, kgo.InstanceID(s.cfg.InstanceID))
	}
	return opts
}

type groupErrorHook struct{ s *Subscriber }

func (h groupErrorHook) OnGroupManageError(err error) {
	h.s.outages.set(causeGroup, fmt.Errorf("stay in group %q: %w", h.s.cfg.Group, err))
}

func (s *Subscriber) onAssigned(_ context.Context, client *kgo.Client, added map[string][]int32) {
	s.outages.set(causeGroup, nil)
	_, generation := client.GroupMetadata()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.generation = generation
	for _, t := range s.lost {
		t.cutOff = false
	}
	for topic, numbers := range added {
		name, ok := s.cfg.Ledger.TableOf(topic)
		if !ok || s.ctx.Err() != nil {
			continue
		}
		if s.tables[name] == nil {
			s.tables[name] = s.startTable(name)
		}
		for _, number := range numbers {
			s.tables[name].assigned[sources.Partition{Topic: topic, Number: number}] = true
		}
	}
}

func (s *Subscriber) onRevoked(ctx context.Context, _ *kgo.Client, revoked map[string][]int32) {
	tables := s.unassign(revoked, false)
	release(tables)
	s.commitFinal(ctx, tables)
}

func (s *Subscriber) onLost(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
	release(s.unassign(lost, true))
}

// unassign returns the tables that are left with no partition.
func (s *Subscriber) unassign(partitions map[string][]int32, cutOff bool) (lost []*table) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, t := range s.tables {
		for p := range t.assigned {
			if slices.Contains(partitions[p.Topic], p.Number) {
				delete(t.assigned, p)
			}
		}
		if len(t.assigned) == 0 {
			delete(s.tables, name)
			t.lostAt = time.Now()
			t.cutOff = cutOff
			s.lost[name] = t
			lost = append(lost, t)
		}
	}
	return lost
}

// release ends the tables' work, and waits a short while for their messages in flight.
func release(tables []*table) {
	for _, t := range tables {
		t.cancel()
	}
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	for _, t := range tables {
		select {
		case <-t.done:
		case <-ctx.Done():
			t.abandon()
		}
	}
}

// confirmMembership asks the coordinator whether the assignment that this member
// last acted on still stands. A member that was cut off learns so here, before it
// takes a table back from its new owner.
func (s *Subscriber) confirmMembership(ctx context.Context) error {
	req := kmsg.NewPtrHeartbeatRequest()
	req.Group, req.InstanceID = s.cfg.Group, s.instanceID()
	req.MemberID, _ = s.member.GroupMetadata()
	s.mu.Lock()
	req.Generation = s.generation
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	resp, err := req.RequestWith(ctx, s.admin)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

// claimLoop starts a rebalance if topics stay unassigned. A static member that
// comes back gets its old assignment, without topics that were made meanwhile.
func (s *Subscriber) claimLoop(ctx context.Context) {
	for strikes := 0; s.cfg.InstanceID != "" && retry.Sleep(ctx, refreshInterval); {
		timed, cancel := context.WithTimeout(ctx, requestTimeout)
		listed := s.catalog.snapshot()
		group, err := describeMembers(timed, s.admin, s.cfg.Group)
		cancel()
		if err != nil || group.State != stateStable || s.allAssigned(group, listed) {
			strikes = 0
		} else if strikes++; strikes == 2 {
			strikes = 0
			s.member.ForceRebalance()
		}
	}
}

func (s *Subscriber) instanceID() *string {
	if s.cfg.InstanceID == "" {
		return nil
	}
	return &s.cfg.InstanceID
}
