//go:build stack

package stacktest

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/processor/control"
)

// verify requires an exit code, and returns each table's result.
func (d *daemon) verify(code int, flags ...string) map[string]control.Verification {
	d.t.Helper()
	out, got, err := d.cli(append([]string{"verify", pipelineName, "--json"}, flags...)...)
	require.Equal(d.t, code, got, "%s %v", out, err)
	var printed struct {
		Tables []struct {
			Name string
			control.Verification
		}
	}
	require.NoError(d.t, json.Unmarshal(out, &printed), "%s", out)
	results := map[string]control.Verification{}
	for _, table := range printed.Tables {
		results[table.Name] = table.Verification
	}
	return results
}

// requireDamageMended spoils rows that no writer touches, while others change.
func requireDamageMended(t *testing.T, gate *daemon, customers string) {
	t.Helper()
	require.Equal(t, control.Equal, gate.verify(0)[customers].Result)
	gate.warehouse.run(t, fmt.Sprintf(`DELETE FROM %[1]s WHERE id = 4;
		UPDATE %[1]s SET email = email || ' ' WHERE id = 5;
		INSERT INTO %[1]s (id, email) VALUES (-1, 'stray@example.com')`, customers))
	found := gate.verify(exitPaused, "--table", customers)[customers]
	require.Equal(t, [3]int64{1, 1, 1}, [3]int64{found.Missing, found.Extra, found.Different})
	require.Equal(t, []string{"email"}, found.Columns)
	require.EqualValues(t, 3, gate.verify(0, "--repair", "--table", customers)[customers].Mended)
}

// repairThroughAKill spoils the rows that writers update, move and delete, and kills the owner once it has begun to mend them.
func repairThroughAKill(t *testing.T, gate *daemon, orders string) {
	t.Helper()
	gate.warehouse.run(t, fmt.Sprintf("UPDATE %[1]s SET status = 'spoilt' WHERE id %% 2 = 0;\nDELETE FROM %[1]s WHERE id %% 3 = 0", orders))
	repaired := make(chan error, 1)
	go func() {
		_, _, err := gate.cli("verify", pipelineName, "--repair", "--table", orders)
		repaired <- err
	}()
	await(t, "the repair to be asked for", func() error {
		p, err := gate.monitor()
		if err == nil && p.QueuedCommands == 0 && len(repaired) == 0 {
			err = errors.New("no command is open")
		}
		return err
	})
	gate.crash()
	require.NoError(t, <-repaired)
}
