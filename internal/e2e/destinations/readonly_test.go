package destinations

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

func TestReadOnlySpellEndsWithoutARestart(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	admin, err := pgx.Connect(t.Context(), r.DSN)
	require.NoError(t, err)
	defer admin.Close(t.Context())
	setReadOnly := func(value string) {
		database := pgx.Identifier{admin.Config().Database}.Sanitize()
		_, err := admin.Exec(t.Context(), "ALTER DATABASE "+database+" SET default_transaction_read_only = "+value)
		require.NoError(t, err)
	}
	setReadOnly("on")
	r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}))
	r.Start()
	awaitStatus(r, status.Retrying, "read-only")

	setReadOnly("off")
	r.Flows()
	awaitStatus(r, status.Running, "")
	assert.Equal(t, []string{"id|city", "1|Lyon"}, r.Rows("public.people"))
}
