//go:build linux && !race

package limits

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

const largeRecord = 20_000_000

var documents = rig.Table("t", rig.Column("body", debeziumsim.Text))

func TestLargeRecordIsWritten(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		send(r, r.Writer(documents).Insert(debeziumsim.Row{1, strings.Repeat("x", largeRecord)}), kgo.ProducerBatchCompression(kgo.NoCompression()))
		flows(r)
		assert.Equal(t, []string{fmt.Sprint(largeRecord)}, r.Select("SELECT length(body) FROM public.t"))
	})
}

func TestLargeDeadLetters(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	r.Configure("on_bad_record: reject")
	r.CreateTopic(topic)
	send(r, &kgo.Record{Topic: topic, Value: bytes.Repeat([]byte("x"), largeRecord)})
	flows(r)
	assert.Contains(t, capped(r, 0, "dlq", "list", rig.Pipeline, "--json"), `"count": 1`)

	send(r, &kgo.Record{Topic: topic, Value: bytes.Repeat([]byte("x"), 65<<20)})
	retries(r, "dead-letter topic")
}

// retries runs a member under the cap until it reports an outage with this text, and sees that it outlives that.
func retries(r *rig.Rig, why string) {
	r.T.Helper()
	member, stdin := program(r.T, "run", "-c", r.ConfigPath())
	member.Stderr = r
	require.NoError(r.T, member.Start())
	ended := make(chan error, 1)
	go func() { ended <- member.Wait() }()
	r.Await("an outage that says "+why, func() bool {
		require.Empty(r.T, ended, "the member ended")
		status := r.Status()
		return status.Status == "retrying" && strings.Contains(status.Reason, why)
	})
	r.T.Log(r.Status().Reason)
	require.NoError(r.T, stdin.Close())
	require.NoError(r.T, <-ended)
}

func TestBatchLargerThanAFetch(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	w := r.Writer(documents)
	r.Send(0, w.Insert(debeziumsim.Row{1, "before"}))
	flows(r)
	send(r, &kgo.Record{Topic: topic, Value: make([]byte, 101<<20)}, kgo.ProducerBatchCompression(kgo.NoCompression()))
	r.Send(0, w.Insert(debeziumsim.Row{2, "after"}))
	retries(r, "batch is too large")

	_, err := r.Admin.DeleteRecords(t.Context(), kadm.OffsetsList{{Topic: topic, At: 2}}.Offsets())
	require.NoError(t, err)
	pauses(r, "--accept-gap")
	r.Resume("--accept-gap")
	flows(r)
	assert.Equal(t, []string{"before", "after"}, r.Select("SELECT body FROM public.t ORDER BY id"))
}

// inflating replaces a batch's records with a stream that inflates to more than the cap.
type inflating struct{ kgo.Compressor }

func (c inflating) Compress(dst *bytes.Buffer, _ []byte, flags ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	const frameBytes = 4 << 20
	frame, codec := c.Compressor.Compress(dst, make([]byte, frameBytes), flags...)
	return bytes.Repeat(frame, memoryCap/frameBytes+1), codec
}

func TestBatchThatInflates(t *testing.T) {
	t.Parallel()
	for name, codec := range map[string]kgo.CompressionCodec{"gzip": kgo.GzipCompression(), "zstd": kgo.ZstdCompression()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Postgres)
			compressor, err := kgo.DefaultCompressor(codec)
			require.NoError(t, err)
			r.CreateTopic(topic)
			// The client sends the compressed form only if it is the shorter.
			send(r, &kgo.Record{Topic: topic, Value: make([]byte, 8<<20)}, kgo.WithCompressor(inflating{compressor}))
			retries(r, "larger than 100 MiB")
		})
	}
}

func TestControlMessageSize(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	r.Send(0, r.Writer(documents).Insert(debeziumsim.Row{1, "a"}))
	flows(r)
	pause := func(padding int) {
		text := `{"v":1,"type":"pause","pipeline":"main","summary":"by hand"` + strings.Repeat(" ", padding) + `}`
		send(r, &kgo.Record{Topic: "driftgate.control", Value: []byte(text)})
	}
	pause(4 << 20)
	flows(r)
	malformed := r.Events(control.Malformed)
	require.Len(t, malformed, 1)
	assert.Contains(t, malformed[0].Summary, "the limit is 4194304")
	pause(4<<20 - 100)
	pauses(r, "by hand")
}

func TestConfigurationSize(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	r.Configure("#" + strings.Repeat(" ", 4<<20-1000))
	flows(r)
	require.NoError(t, os.Truncate(r.ConfigPath(), 2*memoryCap))
	assert.Contains(t, capped(r, exitUsage, "run"), "larger than 4 MiB")

	thousand := func(item string) string { return strings.Repeat(item+",", 1100) }
	aliases := "x-p: &p {name: a, topics: [" + thousand("t") + "]}\npipelines: [" + thousand("*p") + "]"
	require.NoError(t, os.WriteFile(r.ConfigPath(), []byte(aliases), 0o600))
	assert.Contains(t, capped(r, exitUsage, "run"), "more than 1000000 values")
}
