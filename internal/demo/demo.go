// Package demo tells driftgate's story on an in-process broker and registry, with the real commands.
package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/processor/control"
)

// Options sets up the demo.
type Options struct {
	// Main runs one driftgate command and returns its exit code.
	Main   func(ctx context.Context, args []string, stdout, stderr io.Writer) int
	Out    io.Writer
	Colour bool
	// Beat is the pause before each step, for a person to read the last one.
	Beat time.Duration
	// KeepRunning leaves everything up, with an open drift, until the context ends.
	KeepRunning bool
}

const (
	prefix   = "shop"
	patience = time.Minute

	configText = `kafka: {brokers: [%q]}
registry: {url: %q}
http: %q
pipelines:
  - name: shop
    topic_pattern: 'shop\.public\..*'
    sink: {type: duckdb, path: warehouse.duckdb}
    schema_drift_mode: pause
`
)

type demo struct {
	Options
	shop       shop
	configFile string
	http       string
	steps      int
}

// Run plays the demo in a temporary folder. It fails if the warehouse does not end equal to the source.
func Run(ctx context.Context, o Options) error {
	dir, err := os.MkdirTemp("", "driftgate-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, customersTable.Topic(prefix), ordersTable.Topic(prefix)))
	if err != nil {
		return fmt.Errorf("start the broker: %w", err)
	}
	defer broker.Close()
	registry := srfake.New()
	defer registry.Close()

	d := &demo{Options: o, configFile: filepath.Join(dir, "driftgate.yaml"), shop: shop{random: rand.New(rand.NewPCG(1, 2))}}
	if d.shop.connector, err = debeziumsim.NewConnector(prefix, registry.URL()); err != nil {
		return err
	}
	if d.shop.producer, err = kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...)); err != nil {
		return err
	}
	defer d.shop.producer.Close()
	if d.http, err = freeAddress(); err != nil {
		return err
	}
	if err := os.WriteFile(d.configFile, fmt.Appendf(nil, configText, broker.ListenAddrs()[0], registry.URL(), d.http), 0o600); err != nil {
		return err
	}
	return d.besideDaemon(ctx, filepath.Join(dir, "driftgate.log"), d.story)
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// besideDaemon calls play while `driftgate run` runs, and adds the end of its log to a failure.
func (d *demo) besideDaemon(ctx context.Context, logFile string, play func(context.Context) error) error {
	log, err := os.Create(logFile)
	if err != nil {
		return err
	}
	defer log.Close()
	running, stop := context.WithCancel(ctx)
	exited := make(chan int, 1)
	go func() {
		defer stop()
		exited <- d.Main(running, []string{"run", "-c", d.configFile}, log, log)
	}()
	err = play(running)
	stop()
	if code := <-exited; code != 0 {
		err = fmt.Errorf("`driftgate run` ended with exit code %d", code)
	} else if err == nil {
		return nil
	} else if ctx.Err() != nil {
		return errors.New("the demo was interrupted")
	}
	logged, _ := os.ReadFile(logFile)
	lines := strings.Split(strings.TrimSpace(string(logged)), "\n")
	return fmt.Errorf("%w\nthe daemon's log ends:\n%s", err, strings.Join(lines[max(0, len(lines)-10):], "\n"))
}

func (d *demo) paint(code, text string) string {
	if !d.Colour {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func (d *demo) step(ctx context.Context, title string, lines ...string) {
	retry.Sleep(ctx, d.Beat)
	d.steps++
	fmt.Fprintf(d.Out, "\n%s\n", d.paint("1", fmt.Sprintf("%d. %s", d.steps, title)))
	for _, line := range lines {
		fmt.Fprintln(d.Out, line)
	}
}

func (d *demo) atSource(sql string) string { return d.paint("35", "source=# "+sql) }

// show types a command and runs it.
func (d *demo) show(ctx context.Context, args ...string) error {
	words := []string{"$ driftgate"}
	for _, arg := range args {
		if !strings.HasPrefix(arg, "--") {
			arg = control.Quote(arg)
		}
		words = append(words, arg)
	}
	fmt.Fprintf(d.Out, "\n%s\n", d.paint("1;36", strings.Join(words, " ")))
	return d.command(ctx, d.Out, args...)
}

func (d *demo) command(ctx context.Context, out io.Writer, args ...string) error {
	var stderr bytes.Buffer
	if code := d.Main(ctx, append(args, "-c", d.configFile), out, &stderr); code != 0 {
		return fmt.Errorf("`driftgate %s` ended with exit code %d: %s", args[0], code, &stderr)
	}
	return nil
}

func ask[T any](ctx context.Context, d *demo, args ...string) (answer T, err error) {
	var out bytes.Buffer
	if err := d.command(ctx, &out, append(args, "--json")...); err != nil {
		return answer, err
	}
	err = json.Unmarshal(out.Bytes(), &answer)
	return answer, err
}

// await waits until the pipeline is paused, or running with nothing left to read.
func (d *demo) await(ctx context.Context, want status.State) error {
	for deadline := time.Now().Add(patience); ; retry.Sleep(ctx, 50*time.Millisecond) {
		pipelines, err := ask[[]status.Pipeline](ctx, d, "monitor")
		if err != nil {
			return err
		}
		p := pipelines[0]
		if p.Status == want && (want == status.Paused || p.Lag == 0) {
			return nil
		}
		if time.Now().After(deadline) || want == status.Running && len(p.Stops) > 0 {
			return fmt.Errorf("the pipeline should be %s and is %s, with a lag of %d: %s", want, p.Status, p.Lag, p.Reason)
		}
	}
}
