package postgres_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/sinks"
)

func TestNameOutsideTheEncodingBlocks(t *testing.T) {
	sink := open(t, pgtest.EncodedDSN(t, "LATIN1"))
	query(t, sink, createItems)
	foreign := sinks.Column{Name: "名前", Type: note.Type}
	table := sinks.Name{Schema: "public", Table: "名前"}
	for _, step := range []sinks.Step{
		{Kind: sinks.AddColumn, Table: items, Column: foreign},
		{Kind: sinks.RenameColumn, Table: items, Column: sinks.Column{Name: "name"}, NewName: "名前"},
		{Kind: sinks.CreateTable, Table: sinks.Name{Schema: "public", Table: "other"}, Columns: []sinks.Column{note, foreign}},
		{Kind: sinks.CreateTable, Table: table, Columns: []sinks.Column{note}},
	} {
		next := claim(t, sink)
		next.Destination = step.Table
		var blocked *sinks.BlockedError
		require.ErrorAs(t, sink.Alter(t.Context(), next, []sinks.Step{step}), &blocked)
		require.Contains(t, blocked.Reason, `LATIN1, cannot hold the name "名前"`)
	}
	require.NoError(t, sink.Alter(t.Context(), claim(t, sink), []sinks.Step{
		{Kind: sinks.AddColumn, Table: items, Column: sinks.Column{Name: "prénom", Type: note.Type}},
		{Kind: sinks.DropTable, Table: table},
	}))

	described, err := sink.Describe(t.Context(), table)
	require.NoError(t, err)
	require.Nil(t, described)
	count, err := sink.CountRows(t.Context(), table, 0)
	require.NoError(t, err)
	require.Zero(t, count)
	_, err = sink.MissingPrivileges(t.Context(), []sinks.Name{table})
	require.NoError(t, err)
}

func TestBookkeepingHoldsAnyCharacter(t *testing.T) {
	dsn := pgtest.EncodedDSN(t, "LATIN1")
	sink := open(t, dsn)
	id := sinks.TableID{Pipeline: "p", Table: "名前"}
	next, err := sink.Claim(t.Context(), id, 0)
	require.NoError(t, err)
	next.Destination = sinks.Name{Schema: "public", Table: "名前"}
	next.State = []byte(`{"名é😀":"\\u540d \u00e9"}`)
	next.Progress = []byte(`{"前":1}`)
	require.NoError(t, sink.AlterFrom(t.Context(), nil, next, nil))
	require.Equal(t, `{"\u540dé\ud83d\ude00":"\\u540d \u00e9"}`, query(t, sink, "SELECT state FROM _dg_meta._dg_tables"))

	tx, err := sink.BeginFrom(t.Context(), next.Lease, next.Progress)
	require.NoError(t, err)
	defer tx.Rollback()
	added := []sinks.Note{{Key: "k", Topic: "t", Reason: "column 名前 is wrong"}}
	require.NoError(t, tx.Note(t.Context(), []string{"old"}, added))
	next.Progress = []byte(`{"前":2}`)
	_, err = tx.Commit(t.Context(), next.Progress)
	require.NoError(t, err)

	later := open(t, dsn)
	stored, err := later.Checkpoints(t.Context(), "p")
	require.NoError(t, err)
	require.Equal(t, []sinks.Checkpoint{next}, stored)
	notes, err := later.Notes(t.Context(), id)
	require.NoError(t, err)
	require.Equal(t, added, notes)
}

func TestValueOutsideTheEncodingIsRefused(t *testing.T) {
	for encoding, rests := range map[string][]string{
		"LATIN1":    {`名|{}`, `a|"名"`, `a|"\u540d"`},
		"SQL_ASCII": {`a|"\u540d"`},
	} {
		sink := open(t, pgtest.EncodedDSN(t, encoding))
		query(t, sink, "CREATE TABLE items (id int PRIMARY KEY, name text, doc jsonb)")
		for _, rest := range rests {
			for _, rows := range [][]string{{"1|" + rest}, numbered(rest)} {
				var refused *sinks.DataError
				require.ErrorAs(t, write(t, sink, sinks.Insert, rows...), &refused, "%s in %s", rest, encoding)
				require.Contains(t, refused.Reason, "encoding")
			}
		}
	}
}
