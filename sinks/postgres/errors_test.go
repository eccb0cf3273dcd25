package postgres

import (
	"errors"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/sinks"
)

func TestStopBeforeWraparoundIsNoBadValue(t *testing.T) {
	for routine, bad := range map[string]bool{"GetNewTransactionId": false, "GetNewMultiXactId": false, "index_form_tuple_context": true} {
		err := &pgconn.PgError{Code: "54000", Routine: routine}
		assert.Equal(t, bad, refusedValue(err), routine)
		_, blocked := errors.AsType[*sinks.BlockedError](stepError(err, sinks.Step{Kind: sinks.AddColumn}))
		assert.Equal(t, bad, blocked, routine)
	}
}
