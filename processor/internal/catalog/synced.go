package catalog

import "github.com/driftgate/driftgate/sinks"

// SetSyncedAt plans that a stored table gets its times, or loses them.
func SetSyncedAt(c Case, wanted bool) (*State, []sinks.Step) {
	d := newDraft(c)
	if d.next.SyncedAt = wanted; !wanted {
		d.dropColumn("", d.dialect.Identifier(DeletedAtColumn))
		d.dropColumn("", d.dialect.Identifier(SyncedAtColumn))
	}
	d.finish()
	return d.next, d.steps
}
