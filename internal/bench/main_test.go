//go:build stack

package bench

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/stack"
)

var (
	events = flag.Int("events", 1_000_000, "the size of the base workload")
	rounds = flag.Int("rounds", 3, "how often each pair is run; the median counts")
)

// site is what the benchmarks share. PostgreSQL has its default settings.
type site struct {
	kafka    *stack.Kafka
	registry *stack.Registry
	postgres *pgtest.Server
	client   *kgo.Client
	admin    *kadm.Client
	dir      string
	program  string
	names    int
	made     map[shape]*workload
}

var (
	shared  *site
	once    sync.Once
	closers []func() error
	results [][3]string
)

func TestMain(m *testing.M) {
	code := m.Run()
	for _, closer := range slices.Backward(closers) {
		_ = closer()
	}
	if len(results) > 0 {
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "\nMEASURE\tRESULT\tFROM")
		for _, r := range results {
			fmt.Fprintf(table, "%s\t%s\t%s\n", r[0], r[1], r[2])
		}
		_ = table.Flush()
	}
	os.Exit(code)
}

func report(measure, result, format string, args ...any) {
	results = append(results, [3]string{measure, result, fmt.Sprintf(format, args...)})
}

func reportShare(measure string, rate, of float64, unit string) {
	report(measure, fmt.Sprintf("%.0f%%", 100*rate/of), "%.0f and %.0f %s", rate, of, unit)
}

func open(b *testing.B) *site {
	once.Do(func() {
		s := &site{registry: stack.StartRegistry(), made: map[shape]*workload{}}
		closers = append(closers, s.registry.Close)
		var err error
		s.dir, err = os.MkdirTemp("", "driftgate-bench-")
		require.NoError(b, err)
		closers = append(closers, func() error { return os.RemoveAll(s.dir) })
		s.program = filepath.Join(s.dir, "driftgate")
		out, err := exec.Command("go", "build", "-o", s.program, "../../cmd/driftgate").CombinedOutput()
		require.NoError(b, err, "%s", out)
		require.NoError(b, evict(s.program))
		s.kafka, err = stack.StartKafka(stack.KafkaOptions{JVM: []string{"-Xmx1g"}})
		require.NoError(b, err)
		closers = append(closers, s.kafka.Close)
		s.postgres, err = pgtest.Start()
		require.NoError(b, err)
		closers = append(closers, s.postgres.Close)
		// As Kafka Connect produces by default: batches of 16 KiB, not compressed.
		s.client, err = kgo.NewClient(kgo.SeedBrokers(s.kafka.Brokers()...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(16<<10), kgo.ProducerLinger(5*time.Millisecond))
		require.NoError(b, err)
		s.admin, shared = kadm.NewClient(s.client), s
	})
	require.NotNil(b, shared, "the services did not start")
	return shared
}

// evict drops a program from the page cache, as after a restart. The linker leaves it
// in large pages, and 40 MB of code that never runs would then count as resident.
func evict(program string) error {
	file, err := os.Open(program)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), exec.Command("dd", "if="+program, "iflag=nocache", "count=0").Run(), file.Close())
}

// name returns one that no topic prefix, group or file has had.
func (s *site) name(stem string) string {
	s.names++
	return fmt.Sprint(stem, s.names)
}

// sideBySide runs the contestants in turn, round after round, and returns each one's median.
func sideBySide(contestants ...func() float64) []float64 {
	runs := make([][]float64, len(contestants))
	for range *rounds {
		for i, run := range contestants {
			runs[i] = append(runs[i], run())
		}
	}
	medians := make([]float64, len(runs))
	for i, rates := range runs {
		fmt.Printf("    contestant %d: %.1f\n", i+1, rates)
		medians[i] = percentile(rates, 50)
	}
	return medians
}

func percentile[T float64 | time.Duration](values []T, p int) T {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[(len(sorted)*p+99)/100-1]
}

// await polls a condition.
func await(b *testing.B, what string, every time.Duration, holds func() bool) time.Time {
	b.Helper()
	for deadline := time.Now().Add(10 * time.Minute); !holds(); time.Sleep(every) {
		require.True(b, time.Now().Before(deadline), "waited in vain for %s", what)
	}
	return time.Now()
}

func awaitClose(b *testing.B, done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(10 * time.Minute):
		b.Fatal("the events were never all counted")
	}
}
