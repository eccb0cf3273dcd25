package snapshot

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"

	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
)

// Origin is what the name of one of the sink's files tells of it. By it a sweep knows a file that no commit can take any more.
type Origin struct {
	// Epoch is that of the lease that it was written under.
	Epoch int64
	// Sequence is no higher than the sequence number of a snapshot that takes it.
	Sequence int64
}

// namePrefix has part of the table's id, since a catalog may give two tables one folder.
func namePrefix(t *catalog.Table) string {
	id := t.TableUUID()
	return fmt.Sprintf("dg-%x-", id[10:])
}

func fileName(t *catalog.Table, epoch int64, ending string) string {
	return fmt.Sprintf("%s%d-%d-%s-%s", namePrefix(t), epoch, t.LastSequenceNumber()+1, strings.ToLower(rand.Text()[:16]), ending)
}

// OriginOf reads a file's base name. It reports false unless the sink wrote that file for this table.
func OriginOf(t *catalog.Table, name string) (o Origin, own bool) {
	_, err := fmt.Sscanf(name, namePrefix(t)+"%d-%d-", &o.Epoch, &o.Sequence)
	return o, err == nil
}

const epochKey = "driftgate.epoch"

// HeadEpoch returns the epoch that wrote the current snapshot, or 0 if another engine did.
func HeadEpoch(t *catalog.Table) int64 {
	epoch, _ := strconv.ParseInt(summaryOf(t.CurrentSnapshot())[epochKey], 10, 64)
	return epoch
}
