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

// Tag tells apart the letters that share an offset, as they can once a topic is
// recreated. It ends a note's reason, which keeps the stored format as it is.
type Tag struct {
	// Generation is that of the table's state. Offsets compare only within one.
	Generation int
	// Fingerprint is the record's. It is empty in a note that has no tag.
	Fingerprint string
}

var tagPattern = regexp.MustCompile(` \[generation (\d+), record ([0-9a-f]+)\]$`)

// New returns the note of a dead letter.
func New(key Key, letter sources.DeadLetter, generation int) sinks.Note {
	return sinks.Note{
		Key: key.String(), Topic: letter.Origin.Topic, Partition: letter.Origin.Number, Offset: letter.Record.Offset,
		Reason: fmt.Sprintf("%s [generation %d, record %s]", letter.Reason, generation, Fingerprint(letter.Record)),
	}
}

// TagOf reads a note's tag.
func TagOf(n sinks.Note) (t Tag) {
	if match := tagPattern.FindStringSubmatch(n.Reason); match != nil {
		t.Generation, _ = strconv.Atoi(match[1]) // one too large just sorts last
		t.Fingerprint = match[2]
	}
	return t
}

// Fingerprint digests a record's key and value.
func Fingerprint(r sources.Record) string {
	sum := sha256.New()
	sum.Write(r.Key)
	sum.Write(r.Value)
	return hex.EncodeToString(sum.Sum(nil)[:4])
}
