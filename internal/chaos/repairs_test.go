//go:build stack

package chaos

import (
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/hamba/avro/v2/ocf"
	"github.com/jackc/pgx/v5"
)

// What an operator does while the other faults go on.

// rebuildFromTopic leaves the filling and the swap to meet whatever comes next.
func rebuildFromTopic(s *site, r *mathrand.Rand) bool {
	return s.operator.command(entry{Type: "rebuild", Table: s.source.tables[r.IntN(driftingTables)].name()}).Outcome == "done"
}

// rebuildFromSnapshot mends the table whose log gets cut. Debezium's notification ends the rebuild.
func rebuildFromSnapshot(s *site, _ *mathrand.Rand) bool {
	if !s.mending.TryLock() {
		return false
	}
	defer s.mending.Unlock()
	signal := rand.Text()
	if s.operator.command(entry{Type: "rebuild", ID: signal, Table: cutTable, FromSnapshot: true}).Outcome != "done" {
		return false
	}
	if err := s.source.snapshot(s.ctx, cutTable, signal); err != nil {
		s.fail("the source: %v", err)
	}
	return true
}

// refuseRows has the warehouse refuse some of a table's rows, until they are dead letters.
func refuseRows(s *site, _ *mathrand.Rand) bool {
	s.insist("ALTER TABLE " + pickyTable + " DROP CONSTRAINT IF EXISTS picky, ADD CONSTRAINT picky CHECK (serial % 50 <> 0) NOT VALID")
	before := s.refusals(checkViolation)
	return until(s.ctx, chance, func() bool { return s.refusals(checkViolation) > before && s.hasDeadLetters() })
}

const checkViolation = "23514"

func (s *site) hasDeadLetters() bool {
	shown, err := s.monitor()
	return err == nil && shown.table(pickyTable).DeadLetters > 0
}

func replayLetters(s *site, r *mathrand.Rand) bool {
	return (s.hasDeadLetters() || refuseRows(s, r)) && s.replay()
}

func (s *site) replay() bool {
	s.insist("ALTER TABLE " + pickyTable + " DROP CONSTRAINT IF EXISTS picky")
	return s.operator.command(entry{Type: "replay", Table: pickyTable}).Outcome == "done"
}

type loadedRow struct {
	ID      int32 `avro:"id"`
	Version int64 `avro:"version"`
	Serial  int64 `avro:"serial"`
}

// loadFile loads rows with keys of their own into a table that flows, which takes that from its owner for a moment.
func loadFile(s *site, _ *mathrand.Rand) bool {
	rows := s.source.reserve(loadedTable)
	path := filepath.Join(s.dir, fmt.Sprint(rows[0].ID, ".avro"))
	if err := writeFile(path, rows); err != nil {
		s.fail("write %s: %v", path, err)
	}
	var out []byte
	// Kafka never had these rows, so a load that a restore has undone must be run again.
	loaded := until(s.ctx, patience, func() (done bool) {
		var err error
		if out, err = exec.CommandContext(s.ctx, s.program, "load", pipeline, "-c", s.members[0].path+".yaml", "--table", loadedTable, path).CombinedOutput(); err != nil {
			return false
		}
		s.rewinding.Lock()
		defer s.rewinding.Unlock()
		return s.sql(s.ctx, func(conn *pgx.Conn) error {
			return conn.QueryRow(s.ctx, "SELECT true FROM "+loadedTable+" WHERE id = $1", rows[0].ID).Scan(&done)
		}) == nil
	})
	if !loaded {
		s.fail("stuck: no load succeeded: %s", out)
	}
	return true
}

func writeFile(path string, rows []loadedRow) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	encoder, err := ocf.NewEncoder(`{"type":"record","name":"Row","fields":[{"name":"id","type":"int"},`+
		`{"name":"version","type":"long"},{"name":"serial","type":"long"}]}`, file)
	if err != nil {
		return err
	}
	for _, row := range rows {
		err = errors.Join(err, encoder.Encode(row))
	}
	return errors.Join(err, encoder.Close())
}

// sendRivalResumes has the operator answer the next drift twice, in two ways. The operator demands that the second is refused.
func sendRivalResumes(s *site, _ *mathrand.Rand) bool {
	select {
	case s.operator.rivals <- struct{}{}:
		return true
	case <-s.ctx.Done():
	case <-time.After(chance):
	}
	return false
}
