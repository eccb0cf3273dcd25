package cli

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/processor/control"
)

func (a *app) rebuildCommand() *cobra.Command {
	command := control.Message{Type: control.Rebuild}
	var signalTable string
	cmd := &cobra.Command{Use: "rebuild NAME TABLE", Short: "Fill a new copy of one table and swap it in, while the others flow", Args: cobra.ExactArgs(2)}
	cmd.Flags().BoolVar(&command.FromSnapshot, "from-snapshot", false, "fill it from a Debezium incremental snapshot, not from the topic's start")
	cmd.Flags().StringVar(&signalTable, "signal-table", "debezium_signal", "the connector's signal.data.collection, for the printed INSERT")
	cmd.Flags().BoolVar(&command.Finish, "finish", false, "swap the new copy in, once it has all that Kafka has now")
	cmd.Flags().BoolVar(&command.Force, "force", false, "go on although the new copy would lack rows that the table has")
	s := a.sender(cmd)
	return a.forPipeline(cmd, func(ctx context.Context, c *config.Config, p *config.Pipeline, rest []string) error {
		if command.Table = rest[0]; command.FromSnapshot && command.Finish {
			return usagef("--from-snapshot starts a rebuild and --finish ends one; give one of them")
		}
		command.ID = "driftgate-" + strings.ToLower(rand.Text()[:12])
		if err := s.send(ctx, c, p, command); err != nil || !command.FromSnapshot {
			return err
		}
		out := a.out
		if a.json {
			out = a.errOut
		}
		out.linef("\nOnce the command is done, ask Debezium for the snapshot. Run this on the source database:")
		out.linef("  %s", styled{cyan, snapshotSignal(signalTable, command.ID, command.Table)})
		if p.Debezium.NotificationTopic != "" {
			out.linef("The copy is swapped in once Debezium reports that snapshot's end. If you ask for it in another way, you may have to run:")
		} else {
			out.linef("When the snapshot has arrived, swap the copy in (with debezium.notification_topic set, that happens by itself):")
		}
		out.linef("  %s", styled{cyan, fmt.Sprintf("driftgate table rebuild %s %s --finish", p.Name, control.Quote(command.Table))})
		return nil
	})
}

var plainTableName = regexp.MustCompile(`^[\w.]+$`)

func snapshotSignal(signalTable, id, table string) string {
	if !plainTableName.MatchString(table) {
		table = regexp.QuoteMeta(table) // Debezium reads each entry as a regular expression
	}
	collections, _ := json.Marshal([]string{table}) // strings always encode
	data := fmt.Sprintf(`{"data-collections": %s, "type": "incremental"}`, collections)
	return fmt.Sprintf("INSERT INTO %s (id, type, data) VALUES ('%s', 'execute-snapshot', '%s');",
		signalTable, id, strings.ReplaceAll(data, "'", "''"))
}
