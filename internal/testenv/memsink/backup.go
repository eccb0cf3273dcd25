package memsink

import "errors"

var errRestored = errors.New("memsink: the warehouse was restored during the transaction")

// Backup is all that was committed at one moment. It can be restored any number of times.
type Backup struct{ state *state }

// Backup returns the warehouse as it is now, bookkeeping included.
func (s *Sink) Backup() *Backup { return &Backup{s.committed.Load()} }

// Restore takes the warehouse back to a backup, epochs too, so a lease of that
// time is current again. Open transactions then fail as in an outage.
func (s *Sink) Restore(b *Backup) {
	for {
		base := s.committed.Load()
		restored := b.state.clone()
		restored.restores = base.restores + 1
		if s.committed.CompareAndSwap(base, restored) {
			return
		}
	}
}
