//go:build stack

package stacktest

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/internal/testenv/stack"
	"github.com/driftgate/driftgate/internal/testenv/stack/child"
)

func TestThreeMembersStayPausedThroughARollingRestart(t *testing.T) {
	t.Parallel()
	kafka, c := stack.NewKafka(t, stack.KafkaOptions{}), capture.Load(t, "pg-shop")
	c.CreateTopics(t, kafka.Brokers())
	config := strings.Replace(sourcelessConfig(t), `'shop\..+\..+'`, `'pg_\w+\..+\..+'`, 1)
	gate := startDaemon(t, config, kafka.Brokers()[0], c.Registry(t))
	members := []*child.Process{gate.process, gate.addMember(), gate.addMember()}
	gate.awaitOneTableEach(3)

	capture.Produce(t, kafka.Brokers(), c.Records)
	stop := gate.awaitPause()[0]
	for i, member := range members {
		members[i] = gate.addMember()
		gate.process = members[i]
		member.Stop()
		p := gate.awaitOneTableEach(3)
		require.Equal(t, "paused", p.Status)
		require.Contains(t, p.Stops, stop)
	}
	gate.resolve(drift{"public.customers", "city", "--rename city=town"}, drift{"public.orders", "legacy_code", "--drop legacy_code"})
	gate.awaitEqual(c.Source)
}

func (d *daemon) addMember() *child.Process {
	cmd := d.command(context.Background(), "run")
	cmd.Env = append(slices.Clip(cmd.Env), "HTTP_ADDRESS=127.0.0.1:0")
	process, err := child.Start(cmd, filepath.Join(d.t.TempDir(), "log"), syscall.SIGTERM)
	require.NoError(d.t, err)
	d.t.Cleanup(process.Stop)
	return process
}

func (d *daemon) awaitOneTableEach(members int) (p pipeline) {
	await(d.t, "each member to hold a table", func() (err error) {
		p, err = d.monitor()
		owners := map[string]bool{}
		for _, table := range p.Tables {
			owners[table.Member] = true
		}
		if err == nil && (owners[""] || len(owners) != members || len(p.Members) != members) {
			err = fmt.Errorf("the pipeline is %+v", p)
		}
		return err
	})
	return p
}
