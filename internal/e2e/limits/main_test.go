//go:build linux && !race

// The cap needs Linux's /proc, and the race detector's own memory exceeds it.

package limits

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/driftgate/driftgate/internal/cli"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

const (
	// asProgram makes the test binary run as driftgate, under the cap.
	asProgram = "DRIFTGATE_TEST_AS_PROGRAM"
	memoryCap = 1 << 30
	// peakLabel precedes the peak memory in the last line that the program logs.
	peakLabel = "peak resident bytes:"
	// patience only bounds a test that would hang.
	patience = 10 * time.Minute
	topic    = "shop.public.t"

	exitUsage, exitPaused, exitOverCap = 2, 3, 99
)

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) == "" {
		os.Exit(pgtest.Main(m))
	}
	go func() {
		for range time.Tick(10 * time.Millisecond) {
			enforceCap()
		}
	}()
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // It ends when the parent closes it, or dies.
		cancel()
	}()
	var code int
	if os.Args[1] == "overeat" {
		fmt.Println(len(strings.Repeat("x", memoryCap)))
	} else {
		code = cli.Main(ctx, os.Args[1:], os.Stdout, os.Stderr)
	}
	enforceCap()
	log.Println(peakLabel, peakMemory())
	os.Exit(code)
}

// enforceCap ends the process if its resident memory has ever been above the cap.
// An rlimit would not do: Go's heap grows past one, and then fails somewhere else.
func enforceCap() {
	if peak := peakMemory(); peak > memoryCap {
		log.Printf("over the memory cap, with %d MiB", peak>>20)
		os.Exit(exitOverCap)
	}
}

func peakMemory() (bytes int64) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		log.Fatal(err)
	}
	var peakKiB int64
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	if _, err := fmt.Sscan(line, &peakKiB); err != nil {
		log.Fatal(err)
	}
	return peakKiB << 10
}

func TestTheCapHolds(t *testing.T) {
	cmd, _ := program(t, "overeat")
	require.Error(t, cmd.Run())
	assert.Equal(t, exitOverCap, cmd.ProcessState.ExitCode())
}

// program returns driftgate under the cap, and what to close to stop it in good order.
func program(tb testing.TB, args ...string) (*exec.Cmd, io.Closer) {
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	tb.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, os.Args[0], args...)
	// Buffers are kept for each processor, so their number must not follow the machine's. GOGC is as the program sets it.
	cmd.Env = append(os.Environ(), asProgram+"=1", "GOMAXPROCS=2", "GOGC=50")
	stdin, err := cmd.StdinPipe()
	require.NoError(tb, err)
	return cmd, stdin
}

// capped runs a command under the cap, requires an exit code, and returns what it printed.
func capped(r *rig.Rig, code int, args ...string) string {
	r.T.Helper()
	cmd, _ := program(r.T, append(args, "-c", r.ConfigPath())...)
	out, err := cmd.CombinedOutput()
	require.Equal(r.T, code, cmd.ProcessState.ExitCode(), "%v\n%.3000s", err, out)
	return string(out)
}

func flows(r *rig.Rig) { r.T.Helper(); capped(r, 0, "run", "--until-idle") }

// pauses requires that a run ends in a pause, and says why.
func pauses(r *rig.Rig, why string) {
	r.T.Helper()
	out := capped(r, exitPaused, "run", "--until-idle")
	assert.True(r.T, strings.Contains(out, why), "%q is not in:\n%.3000s", why, out)
}

// send writes a record of any size.
func send(r *rig.Rig, record *kgo.Record, options ...kgo.Opt) {
	const anySize = 512 << 20
	_, err := r.Admin.AlterTopicConfigs(r.T.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: new(fmt.Sprint(anySize))}}, record.Topic)
	require.NoError(r.T, err)
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(r.Brokers()...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytes(anySize), kgo.BrokerMaxWriteBytes(2*anySize))...)
	require.NoError(r.T, err)
	defer client.Close()
	require.NoError(r.T, client.ProduceSync(r.T.Context(), record).FirstErr())
}

// sendAvro registers a schema, and sends one plain Avro record of it.
func sendAvro(r *rig.Rig, schema sr.Schema, body []byte) {
	const id = 5000
	r.Registry.SeedSchema(topic+"-value", 1, id, schema)
	r.CreateTopic(topic)
	send(r, &kgo.Record{Topic: topic, Value: append(binary.BigEndian.AppendUint32([]byte{0}, id), body...)})
}

// record returns the schema of a record with one field.
func record(name, fieldType string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[{"name":"v","type":%s}]}`, name, fieldType)
}
