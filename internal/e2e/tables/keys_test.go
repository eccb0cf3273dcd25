package tables

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/rig"
)

func TestDeferrableKeysSwapAndShift(t *testing.T) {
	inEachOrder(t, "pg-deferrable", nil, func(r *run) {
		assert.Empty(r.t, r.deliver())
		r.equal("public.seats")
		r.equal("public.steps")
	})
}

func TestLargeValueFollowsItsKey(t *testing.T) {
	inEachOrder(t, "pg-rekey-toast", nil, func(r *run) {
		assert.Empty(r.t, r.deliver())
		r.equal("public.notes")
	})
}

func TestDeleteWithADummyKeyRemovesNoRow(t *testing.T) {
	inEachOrder(t, "pg-identity-index", nil, func(r *run) {
		assert.Empty(r.t, r.deliver())
		r.equal("public.bins")
		r.doubt("public.parts", "did not carry its row's key")
		assert.Equal(r.t, []string{"none"}, r.Select("SELECT sku FROM public.parts WHERE id = 0"))
	})
}

func TestKeySettingNamesWhatADeleteCarries(t *testing.T) {
	inEachOrder(t, "pg-identity-index", []string{"tables: {public.parts: {key: [sku]}}"}, func(r *run) {
		assert.Empty(r.t, r.deliver())
		r.equal("public.parts")
	})
}

func TestKeylessTableWithUpdatesIsALog(t *testing.T) {
	inEachOrder(t, "pg-keyless-full", nil, func(r *run) {
		assert.Empty(r.t, r.deliver())
		r.doubt("public.tallies", "write_mode: append")
		r.Restart("write_mode: append")
		r.Flows()
		r.green("public.tallies")
	})
}

func TestRecordsThatLostTheirKeyStopWithTheCause(t *testing.T) {
	inOrders(t, orders[:2], "pg-lagging-connector", nil, func(r *run) {
		stops := r.deliver()
		require.Len(r.t, stops, 1)
		assert.Contains(r.t, stops[0].Summary, "renamed or dropped before a lagging connector")
		r.hasRowsOf("public.logins", "public.user_logins")
		r.doubt("public.logins", "another name")
	})
}

func TestKeySettingServesRecordsWithNone(t *testing.T) {
	inEachOrder(t, "pg-lagging-connector", []string{"tables: {public.logins: {key: [id]}}"}, func(r *run) {
		assert.Empty(r.t, r.deliver())
		r.equal("public.logins", "public.user_logins")
	})
}

func TestKeyOfAnotherTypeIsRebuiltFromItsSnapshot(t *testing.T) {
	inEachOrder(t, "pg-uuid-key", nil, func(r *run) {
		stops := r.deliver()
		require.Len(r.t, stops, 1)
		r.Command(0, "table", "rebuild", rig.Pipeline, "public.tokens", "--finish")
		r.Flows()
		r.equal("public.tokens")
	})
}

func TestSchemalessRecordsAreMendedByOneSnapshot(t *testing.T) {
	inOrders(t, orders[:1], "pg-schemaless-mended", nil, func(r *run) {
		assert.NotEmpty(r.t, r.deliver())
		r.equal("public.kilns")
	})
}
