//go:build stack

package chaos

import (
	"math/rand/v2"
	"regexp"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
)

// chance is how long a fault waits for its moment before it counts as a miss.
const chance = 6 * time.Second

// fault is one kind. Its inject does it and undoes it, and reports whether it really hit.
type fault struct {
	name   string
	weight int
	inject func(*site, *rand.Rand) bool
}

var faults = []fault{
	{"kill -9", 4, signalWorker(syscall.SIGKILL)},
	{"kill -9 inside DDL", 3, killAt(alters, "ALTER TABLE")},
	{"kill -9 after DDL's commit", 2, killAt(commitsDDL, "COMMIT")},
	{"kill -9 between the two commits", 4, killAt(commitsRows, "COMMIT")},
	{"SIGTERM", 4, signalWorker(syscall.SIGTERM)},
	{"SIGSTOP before a transaction", 2, freeze(beginsRows, false)},
	{"SIGSTOP inside a transaction", 2, freeze(beginsRows, true)},
	{"broker restart", 1, restartBroker},
	{"warehouse restart", 2, restartWarehouse},
	{"broker connections cut", 5, func(s *site, _ *rand.Rand) bool { return s.victim(0, func(*member) bool { return s.broker.cut() > 0 }) }},
	{"warehouse connections cut", 9, func(s *site, r *rand.Rand) bool {
		return s.victim(r.Int(), func(m *member) bool { return m.warehouse.cut() > 0 })
	}},
	{"connection cut after COMMIT", 18, cutAt(commitsRows, "COMMIT")},
	{"connection cut inside DDL", 4, cutAt(alters, "ALTER TABLE")},
	{"connection cut after DDL's commit", 4, cutAt(commitsDDL, "COMMIT")},
	{"registry failure", 4, failRegistry},
	{"lock that blocks an ALTER", 3, blockAlter},
	{"warehouse rewound", 2, rewindWarehouse},
	{"warehouse read-only", 3, spell("default_transaction_read_only", "on", "25006")},
	{"statement timeout", 3, spell("statement_timeout", "1ms", "57014")},
	{"log cut", 1, cutLog},
	{"backlog interrupted", 2, strikeBacklog},
	{"packs interrupted", 1, strikePacks},
	{"conflicting commands", 3, sendRivalResumes},
	{"rebuild from the topic", 2, rebuildFromTopic},
	{"rebuild from a snapshot", 2, rebuildFromSnapshot},
	{"rows refused", 2, refuseRows},
	{"replay", 2, replayLetters},
	{"load", 3, loadFile},
}

// victim lends a member that has committed rows since it started, and that no other fault has.
func (s *site) victim(pick int, harm func(*member) bool) (hit bool) {
	until(s.ctx, chance, func() bool {
		for i := range s.members {
			if m := s.members[(pick%len(s.members)+i)%len(s.members)]; m.working.Load() && m.busy.TryLock() {
				defer m.busy.Unlock()
				hit = harm(m)
				return true
			}
		}
		return false
	})
	return hit
}

func signalWorker(sig syscall.Signal) func(*site, *rand.Rand) bool {
	return func(s *site, r *rand.Rand) bool {
		return s.victim(r.Int(), func(m *member) bool {
			m.replace(sig)
			return true
		})
	}
}

// killAt kills a member once the warehouse has carried out a request, before the member can know.
func killAt(moment func(request) bool, tag string) func(*site, *rand.Rand) bool {
	return func(s *site, _ *rand.Rand) bool {
		c := s.traps.await(moment)
		if c == nil {
			return false
		}
		hit := c.answered(tag)
		defer c.release(!hit)
		if hit {
			c.member.replace(syscall.SIGKILL)
		}
		return hit
	}
}

// cutAt drops the answer to a request that the warehouse has carried out.
func cutAt(moment func(request) bool, tag string) func(*site, *rand.Rand) bool {
	return func(s *site, _ *rand.Rand) bool {
		c := s.traps.await(moment)
		if c == nil {
			return false
		}
		hit := c.answered(tag)
		c.release(!hit)
		return hit
	}
}

var lockedTable = regexp.MustCompile(`LOCK TABLE "public"\."(\w+)"`)

// freeze stops a member that has a batch in hand. It thaws once the member is out
// of the group and another has moved that table on.
func freeze(moment func(request) bool, inside bool) func(*site, *rand.Rand) bool {
	return func(s *site, _ *rand.Rand) bool {
		s.freezing.Lock() // with all three frozen, nobody could take over
		defer s.freezing.Unlock()
		c := s.traps.await(moment)
		if c == nil {
			return false
		}
		defer c.release(true)
		table := "public." + string(lockedTable.FindSubmatch(c.request)[1])
		before := s.stored(table, "progress")
		if before == "" || inside && !c.answered("LOCK TABLE") {
			return false
		}
		c.member.signal(syscall.SIGSTOP)
		defer c.member.signal(syscall.SIGCONT)
		return until(s.ctx, patience, c.member.expelled) && until(s.ctx, 2*chance, func() bool {
			now := s.stored(table, "progress")
			return now != "" && now != before
		})
	}
}

func restartBroker(s *site, _ *rand.Rand) bool {
	return s.restart(func() error {
		s.kafka.Kill()
		return s.startBroker()
	})
}

func (s *site) startBroker() error {
	if err := s.kafka.Start(); err != nil {
		return err
	}
	until(s.ctx, patience, func() bool { _, err := s.joined(); return err == nil })
	return nil
}

func restartWarehouse(s *site, _ *rand.Rand) bool { return s.restart(s.postgres.Restart) }

// restart crashes a server just as a member commits.
func (s *site) restart(crash func() error) bool {
	if !s.restarting.TryLock() {
		return false
	}
	defer s.restarting.Unlock()
	c := s.traps.await(commitsRows)
	if c == nil {
		return false
	}
	c.release(true)
	if err := crash(); err != nil {
		s.fail("restart a server: %v", err)
	}
	return true
}

func failRegistry(s *site, r *rand.Rand) bool {
	before, wanted := s.registry.refused.Load(), 1+r.Int64N(4)
	s.registry.failing.Add(1)
	defer s.registry.failing.Add(-1)
	until(s.ctx, chance, func() bool { return s.registry.refused.Load() >= before+wanted })
	return s.registry.refused.Load() > before
}

// blockAlter reads every table in a long transaction, until an ALTER has waited for it and given up.
func blockAlter(s *site, _ *rand.Rand) (hit bool) {
	if !s.locking.TryLock() {
		return false
	}
	defer s.locking.Unlock()
	_ = s.sql(s.ctx, func(conn *pgx.Conn) error {
		if _, err := conn.Exec(s.ctx, "BEGIN; SET LOCAL lock_timeout = '1s'; LOCK rows1, rows2, rows3, log1, log2, log3 IN ACCESS SHARE MODE"); err != nil {
			return err
		}
		var waiter int
		const waiting = "FROM pg_locks WHERE NOT granted AND mode = 'AccessExclusiveLock' AND pg_backend_pid() = ANY (pg_blocking_pids(pid))"
		hit = until(s.ctx, chance, func() bool { return conn.QueryRow(s.ctx, "SELECT pid "+waiting).Scan(&waiter) == nil })
		until(s.ctx, chance, func() bool {
			return conn.QueryRow(s.ctx, "SELECT pid "+waiting+" AND pid = $1", waiter).Scan(&waiter) != nil
		})
		return nil
	})
	return hit
}
