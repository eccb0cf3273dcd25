package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka/internal/partition"
)

const letterVersion = "1"

// letterHeaders follow a dead letter's own headers, in this order. They are
// told by their place, so the record's own may have any names.
var letterHeaders = [...]string{
	"driftgate.version", "driftgate.pipeline", "driftgate.table", "driftgate.topic",
	"driftgate.partition", "driftgate.offset", "driftgate.timestamp", "driftgate.reason",
}

// DeadLetters keeps rejected records in a topic, byte for byte, with their origin
// and reason in added driftgate.* headers. It is safe for concurrent use.
type DeadLetters struct{ journal *journal }

var _ sources.DeadLetters = (*DeadLetters)(nil)

// NewDeadLetters returns the dead letters in a topic, which the first Publish creates.
func NewDeadLetters(client []kgo.Opt, topic string) (*DeadLetters, error) {
	j, err := newJournal(client, topic)
	if err != nil {
		return nil, fmt.Errorf("dead letters: %w", err)
	}
	return &DeadLetters{journal: j}, nil
}

// Close ends any calls in progress.
func (d *DeadLetters) Close() error {
	d.journal.shutDown()
	return nil
}

// Publish returns once all the letters are durable. After an error some may have been written.
func (d *DeadLetters) Publish(ctx context.Context, letters []sources.DeadLetter) error {
	if len(letters) == 0 {
		return nil
	}
	var t topic
	err := d.journal.persist(ctx, func(ctx context.Context) (err error) {
		t, err = d.journal.ensure(ctx, func(ctx context.Context) error { return d.create(ctx, letters[0].Origin.Topic) })
		return err
	})
	if err == nil {
		records := make([]*kgo.Record, len(letters))
		for i, letter := range letters {
			records[i] = encodeLetter(t.name, letter)
		}
		err = d.journal.write(ctx, t, records)
	}
	if errors.Is(err, kerr.MessageTooLarge) {
		return fmt.Errorf("publish to dead-letter topic %q: raise its max.message.bytes or, for a record over %d MiB, delete that from its own topic: %w",
			d.journal.name, maxRecordBytes>>20, err)
	} else if err != nil {
		return fmt.Errorf("publish to dead-letter topic %q: %w", d.journal.name, err)
	}
	return nil
}

// create asks for room for any record, since the source's limit is on compressed
// size. Hosted brokers cap that, and get just above the source's, or their default.
func (d *DeadLetters) create(ctx context.Context, source string) error {
	const headerRoom = 64 << 10
	settings, _ := listSettings(ctx, d.journal.client, []string{source}) // Only a hint.
	above := max(settings[source].maxMessageBytes, 1<<20) + headerRoom
	return d.journal.create(ctx, max(above, maxRecordBytes), above, 0)
}

// Read calls visit for each letter kept so far, oldest first, and stops at its
// first error. A missing topic has none. A record that something else wrote to
// the topic is a letter with no pipeline, whose reason says so.
func (d *DeadLetters) Read(ctx context.Context, visit func(sources.DeadLetter) error) error {
	ctx, cancel := d.journal.bind(ctx)
	defer cancel()
	var t topic
	var listed bounds
	err := d.journal.persist(ctx, func(ctx context.Context) (err error) {
		if t, err = findTopic(ctx, d.journal.client, d.journal.name); errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil
		} else if err != nil {
			return err
		}
		listed = listBounds(ctx, d.journal.client, []topic{t})
		for _, p := range partitionsOf(t) {
			if _, _, err := listed.of(p); err != nil {
				return err
			}
		}
		return nil
	})
	var stopped error
	for _, p := range partitionsOf(t) {
		if err != nil || stopped != nil {
			break
		}
		err = t.reader(d.journal.client, p.Number).Scan(ctx, listed.starts.found[p], listed.ends.found[p], func(r sources.Record) bool {
			var letter sources.DeadLetter
			if letter, stopped = decodeLetter(p, r); stopped == nil {
				stopped = visit(letter)
			}
			return stopped == nil
		})
	}
	if err != nil {
		return fmt.Errorf("read dead-letter topic %q: %w", d.journal.name, err)
	}
	return stopped
}

func encodeLetter(topic string, letter sources.DeadLetter) *kgo.Record {
	r := &kgo.Record{Topic: topic, Key: letter.Record.Key, Value: letter.Record.Value}
	for _, h := range letter.Record.Headers {
		r.Headers = append(r.Headers, kgo.RecordHeader(h))
	}
	millis := int64(-1)
	if at := letter.Record.Timestamp; !at.IsZero() {
		millis = at.UnixMilli()
	}
	for i, value := range [len(letterHeaders)]string{
		letterVersion, letter.Pipeline, letter.Table, letter.Origin.Topic,
		strconv.Itoa(int(letter.Origin.Number)), strconv.FormatInt(letter.Record.Offset, 10), strconv.FormatInt(millis, 10), letter.Reason,
	} {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: letterHeaders[i], Value: []byte(value)})
	}
	return r
}

// decodeLetter reads the record r, which was found in partition p.
func decodeLetter(p sources.Partition, r sources.Record) (sources.DeadLetter, error) {
	foreign := sources.DeadLetter{Record: r, Origin: p, Reason: "this record was not written by driftgate"}
	own := len(r.Headers) - 1
	for own >= 0 && r.Headers[own].Key != letterHeaders[0] {
		own--
	}
	if own < 0 {
		return foreign, nil
	}
	added := r.Headers[own:]
	if string(added[0].Value) != letterVersion {
		return sources.DeadLetter{}, partition.Error(p, fmt.Errorf("the dead letter at offset %d is not of format version %s: upgrade driftgate", r.Offset, letterVersion))
	}
	n := min(len(added), len(letterHeaders))
	if !slices.EqualFunc(added[:n], letterHeaders[:], func(h sources.Header, key string) bool { return h.Key == key }) {
		return foreign, nil
	}
	text := func(i int) string { return string(added[i].Value) }
	number, numberErr := strconv.ParseInt(text(4), 10, 32)
	offset, offsetErr := strconv.ParseInt(text(5), 10, 64)
	millis, millisErr := strconv.ParseInt(text(6), 10, 64)
	if cmp.Or(numberErr, offsetErr, millisErr) != nil {
		return foreign, nil //nolint:nilerr // One stray record must not hide the letters after it.
	}
	record := sources.Record{Key: r.Key, Value: r.Value, Offset: offset}
	if own > 0 {
		record.Headers = r.Headers[:own:own]
	}
	if millis >= 0 {
		record.Timestamp = time.UnixMilli(millis)
	}
	origin := sources.Partition{Topic: text(3), Number: int32(number)}
	return sources.DeadLetter{Record: record, Origin: origin, Pipeline: text(1), Table: text(2), Reason: text(7)}, nil
}
