package notes

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources"
)

// Tag orders a key's letters, which offsets cannot do once a topic is recreated or gains
// partitions, and tells apart those that share an offset. It ends a note's reason, which keeps the stored format as it is.
type Tag struct {
	// Serial is that of the transaction that rejected the record, and Index the record's place in that.
	Serial int64
	Index  int
	// Fingerprint is the record's. It is empty in a note that has no tag.
	Fingerprint string
	// Keeps has the large values that the record is known to leave unchanged.
	Keeps Columns
}

// Columns has a bit for each of a table's first slots.
type Columns = uint64

var tagPattern = regexp.MustCompile(` \[transaction (\d+)\.(\d+), record ([0-9a-f]+)(?:, keeps ([0-9a-f]+))?\]$`)

// New returns the note of a dead letter.
func New(key Key, letter sources.DeadLetter, serial int64, index int, keeps Columns) sinks.Note {
	tag := fmt.Sprintf("transaction %d.%d, record %s", serial, index, Fingerprint(letter.Record))
	if keeps != 0 {
		tag += fmt.Sprintf(", keeps %x", keeps)
	}
	return sinks.Note{
		Key: key.String(), Topic: letter.Origin.Topic, Partition: letter.Origin.Number, Offset: letter.Record.Offset,
		Reason: fmt.Sprintf("%s [%s]", letter.Reason, tag),
	}
}

// TagOf reads a note's tag.
func TagOf(n sinks.Note) (t Tag) {
	if match := tagPattern.FindStringSubmatch(n.Reason); match != nil {
		t.Serial, _ = strconv.ParseInt(match[1], 10, 64) // one too large just sorts last
		t.Index, _ = strconv.Atoi(match[2])
		t.Fingerprint = match[3]
		t.Keeps, _ = strconv.ParseUint(match[4], 16, 64) // 0 if there is none
	}
	return t
}

// MaySet returns the columns whose large values some letters may have set.
func MaySet(notes []sinks.Note) (columns Columns) {
	for _, n := range notes {
		columns |= ^TagOf(n).Keeps
	}
	return columns
}

// Fingerprint digests a record's key and value.
func Fingerprint(r sources.Record) string {
	sum := sha256.New()
	sum.Write(r.Key)
	sum.Write(r.Value)
	return hex.EncodeToString(sum.Sum(nil)[:4])
}
