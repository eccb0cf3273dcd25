package demo

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/sinks"
)

func (d *demo) story(ctx context.Context) error {
	fmt.Fprintln(d.Out, d.paint("1", "driftgate demo"))
	fmt.Fprintln(d.Out, "A made-up shop sends Debezium's Avro records through an in-process Kafka broker\nand schema registry. `driftgate run` writes them to a DuckDB file.")
	acts := []func(context.Context) error{d.open, d.compatibleChanges, d.rename, d.resume, d.verify}
	if d.KeepRunning {
		acts = append(acts, d.handOver)
	}
	for _, act := range acts {
		if err := act(ctx); err != nil {
			return err
		}
	}
	if !d.KeepRunning {
		fmt.Fprintln(d.Out, "\n`driftgate verify` makes such a comparison for your own tables, and mends them. It needs\na real PostgreSQL or MySQL as the source, so it is no part of this demo.")
		fmt.Fprintln(d.Out, "\nTo try the commands yourself, run `"+program()+" demo --keep-running`.")
	}
	return nil
}

// program returns what starts this binary from any terminal: after `make demo` it is not on the PATH.
func program() string {
	self, err := os.Executable()
	if found, _ := exec.LookPath("driftgate"); err != nil || found == self {
		return "driftgate"
	}
	return control.Quote(self)
}

// inTurn stops at the first call that fails.
func inTurn(calls ...func() error) error {
	for _, call := range calls {
		if err := call(); err != nil {
			return err
		}
	}
	return nil
}

// tradeUntil makes some changes at the source, and waits for the pipeline's reaction.
func (d *demo) tradeUntil(ctx context.Context, changes int, want status.State) error {
	if err := d.shop.trade(ctx, changes); err != nil {
		return err
	}
	return d.await(ctx, want)
}

func (d *demo) open(ctx context.Context) error {
	s := &d.shop
	d.step(ctx, "A snapshot of two tables, then inserts, updates and deletes")
	return inTurn(
		func() error { return s.define(ctx, &s.customers, customersTable) },
		func() error { return s.define(ctx, &s.orders, ordersTable) },
		func() error { return s.snapshot(ctx, &s.customers, 500) },
		func() error { return s.snapshot(ctx, &s.orders, 2000) },
		func() error { return d.tradeUntil(ctx, 2000, status.Running) },
		func() error { return d.show(ctx, "monitor") },
	)
}

func (d *demo) compatibleChanges(ctx context.Context) error {
	s := &d.shop
	added := ordersTable.Add(debeziumsim.Column{Name: "discount", Type: debeziumsim.Decimal(12, 2), Nullable: true})
	d.step(ctx, "Changes that lose nothing are applied, and the data keeps flowing",
		d.atSource("ALTER TABLE orders ADD COLUMN discount numeric(12,2);"),
		d.atSource("ALTER TABLE orders ALTER COLUMN points TYPE bigint;"))
	return inTurn(
		func() error { return s.define(ctx, &s.orders, added) },
		func() error { return s.trade(ctx, 500) },
		func() error { return s.define(ctx, &s.orders, added.Retype("points", debeziumsim.Int64)) },
		func() error { return d.tradeUntil(ctx, 500, status.Running) },
		func() error { return d.show(ctx, "events", "--type", "schema_drift", "--table", "public.orders") },
	)
}

func (d *demo) rename(ctx context.Context) error {
	d.step(ctx, "A rename looks like a drop and an add, so the pipeline pauses",
		d.atSource("ALTER TABLE customers RENAME COLUMN city TO town;"))
	return inTurn(
		func() error { return d.shop.rename(ctx, &d.shop.customers, "city", "town") },
		func() error { return d.tradeUntil(ctx, 100, status.Paused) },
		func() error { return d.shop.trade(ctx, 900) },
		func() error { return d.show(ctx, "monitor") },
		func() error { return d.show(ctx, "pipeline", "show", "shop") },
	)
}

func (d *demo) resume(ctx context.Context) error {
	d.step(ctx, "One command says what was meant, and work goes on from the record that stopped it")
	return inTurn(
		func() error { return d.show(ctx, "pipeline", "resume", "shop", "--rename", "city=town") },
		func() error { return d.await(ctx, status.Running) },
		func() error {
			return d.show(ctx, "query", "shop", "SELECT id, email, town FROM public.customers ORDER BY id LIMIT 3")
		},
	)
}

func (d *demo) verify(ctx context.Context) error {
	d.step(ctx, "The warehouse is compared with the source, value by value")
	for _, t := range d.shop.tables() {
		warehouse, err := ask[*sinks.Result](ctx, d, "query", "shop", t.query())
		if err != nil {
			return err
		}
		if err := t.compare(warehouse); err != nil {
			return err
		}
		fmt.Fprintf(d.Out, "%s public.%-9s  %d rows of %d columns are equal\n", d.paint("32", "✓"), t.writer.Table.Name, len(t.rows), len(warehouse.Columns))
	}
	return nil
}

func (d *demo) handOver(ctx context.Context) error {
	s := &d.shop
	d.step(ctx, "Your turn: a column is dropped, and the shop keeps trading", d.atSource("ALTER TABLE orders DROP COLUMN discount;"))
	if err := s.define(ctx, &s.orders, s.orders.writer.Table.Drop("discount")); err != nil {
		return err
	}
	if err := d.tradeUntil(ctx, 10, status.Paused); err != nil {
		return err
	}
	fmt.Fprintf(d.Out, "\nThe configuration is %s, with the daemon's log beside it.\nIn another terminal:\n\n", d.configFile)
	for _, command := range []string{
		"monitor --watch", "pipeline show shop", "pipeline resume shop --keep discount", "events",
		"query shop 'SELECT status, count(*), sum(total) FROM public.orders GROUP BY status'",
	} {
		fmt.Fprintf(d.Out, "  %s\n", d.paint("36", fmt.Sprintf("%s -c %s %s", program(), control.Quote(d.configFile), command)))
	}
	fmt.Fprintf(d.Out, "  %s\n\nCtrl-C ends the demo and removes its files.\n", d.paint("36", "curl http://"+d.http+"/status"))
	for ctx.Err() == nil {
		if err := s.trade(ctx, 10); err != nil && ctx.Err() == nil {
			return err
		}
		retry.Sleep(ctx, 250*time.Millisecond)
	}
	return nil
}
