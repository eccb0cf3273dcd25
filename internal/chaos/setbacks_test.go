//go:build stack

package chaos

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/driftgate/driftgate/processor/control"
)

// The faults that take a server back in time, or keep it from working for a spell.

// rewindWarehouse restores a backup once members have committed rows that it lacks.
func rewindWarehouse(s *site, _ *rand.Rand) bool {
	if !s.rewinding.TryLock() {
		return false
	}
	defer s.rewinding.Unlock()
	if !s.restart(s.postgres.Backup) {
		return false
	}
	s.rewinds.Add(1)
	if !until(s.ctx, patience, func() bool { return s.traps.letPass(commitsRows, 6) && s.restart(s.postgres.Restore) }) {
		s.fail("stuck: nothing was committed after a backup; %v", s.caughtUp())
	}
	return true
}

// spell changes a setting of the warehouse until that has refused some statements with an SQLSTATE.
func spell(setting, value, state string) func(*site, *rand.Rand) bool {
	return func(s *site, r *rand.Rand) bool {
		if !s.rewinding.TryLock() { // a backup would keep the setting
			return false
		}
		defer s.rewinding.Unlock()
		configure := func(change string) {
			s.insist("ALTER SYSTEM " + change)
			s.insist("SELECT pg_reload_conf()")
		}
		before, wanted := s.refusals(state), 1+r.Int64N(8)
		configure(fmt.Sprintf("SET %s = '%s'", setting, value))
		until(s.ctx, chance, func() bool { return s.refusals(state) >= before+wanted })
		configure("RESET " + setting)
		return s.refusals(state) > before
	}
}

// cutLog has the broker lose a tail that the table has read, as in a power cut. New records then take those offsets.
func cutLog(s *site, r *rand.Rand) bool {
	// A rewind, or a rebuild that jumps ahead, would take the table off the tail, and nobody could know of the loss.
	if !s.mending.TryLock() {
		return false
	}
	defer s.mending.Unlock()
	s.rewinding.Lock()
	defer s.rewinding.Unlock()

	topic, partition := s.source.table(cutTable).writer.Topic, r.Int32N(partitions)
	segment := s.kafka.FirstSegment(topic, partition)
	s.source.writing.Lock()
	kept, statErr := os.Stat(segment)
	end := s.source.table(cutTable).ends[partition]
	s.source.writing.Unlock()
	hasPassed := func() bool { return s.storedOffset(cutTable, topic, partition) > end }
	if statErr != nil || !until(s.ctx, chance, hasPassed) {
		return false
	}

	s.restarting.Lock()
	s.source.writing.Lock()
	stops := s.operator.cuts.Add(1)
	s.kafka.Kill()
	if err := os.Truncate(segment, kept.Size()); err != nil {
		s.fail("cut the log: %v", err)
	}
	s.source.writing.Unlock()
	if err := s.startBroker(); err != nil {
		s.fail("start the broker: %v", err)
	}
	s.restarting.Unlock()

	noted := func() bool {
		return s.operator.resumedCuts() >= stops && !strings.Contains(s.stored(cutTable, "state"), `"waived"`)
	}
	if !until(s.ctx, patience, func() bool { return noted() && s.stored(cutTable, "state") != "" }) {
		s.fail("%s partition %d was cut at offset %d, and no %s stop was resolved", topic, partition, end, control.ReasonStateLost)
	}
	return true
}

// stored returns a column of a table's bookkeeping, or "" if the warehouse is down.
func (s *site) stored(table, column string) (text string) {
	_ = s.sql(s.ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(s.ctx, "SELECT "+column+" FROM _dg_meta._dg_tables WHERE table_id = $1", table).Scan(&text)
	})
	return text
}

func (s *site) storedOffset(table, topic string, partition int32) (next int64) {
	_ = s.sql(s.ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(s.ctx, "SELECT (progress::jsonb #>> ARRAY['topics', $2, 'partitions', $3, 'next'])::bigint FROM _dg_meta._dg_tables WHERE table_id = $1",
			table, topic, fmt.Sprint(partition)).Scan(&next)
	})
	return next
}

// strikeBacklog gives a table enough records at once to be decoded ahead, and interrupts their writing.
func strikeBacklog(s *site, r *rand.Rand) bool {
	name := []string{"rows1", "log1"}[r.IntN(2)]
	writesTable := func(r request) bool { return beginsRows(r) && has(r.data, `"`+name+`"`) }
	c := s.traps.await(writesTable)
	if c == nil {
		return false
	}
	if err := s.source.flood(s.ctx, "public."+name); err != nil {
		s.fail("the source: %v", err)
	}
	c.release(true)
	if c = s.traps.await(writesTable); c == nil {
		return false
	}
	hit := c.answered("LOCK TABLE")
	if hit && r.IntN(2) == 0 {
		c.member.replace(syscall.SIGKILL)
	}
	c.release(!hit)
	return hit
}

// strikePacks gives a table a long backlog and a slow warehouse, until it is written in packs, and interrupts one.
func strikePacks(s *site, r *rand.Rand) bool {
	writesTable := func(r request) bool { return beginsRows(r) && has(r.data, `"rows2"`) }
	c := s.traps.await(writesTable)
	if c == nil {
		return false
	}
	if err := s.source.deluge(s.ctx, "public.rows2"); err != nil {
		s.fail("the source: %v", err)
	}
	c.release(true)
	before := s.commits(packed)
	for range 10 {
		if c = s.traps.await(writesTable); c == nil {
			return false
		}
		time.Sleep(150 * time.Millisecond)
		if s.commits(packed) == before {
			c.release(true)
			continue
		}
		hit := c.answered("LOCK TABLE")
		if hit && r.IntN(2) == 0 {
			c.member.replace(syscall.SIGKILL)
		}
		c.release(!hit)
		return hit
	}
	return false
}
