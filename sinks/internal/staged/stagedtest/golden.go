package stagedtest

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

var update = flag.Bool("update", false, "rewrite the golden files; check each change against the vendor's reference")

var random = regexp.MustCompile(`(?i)(_dg_stage_|_dg_new_|_dg_was_|driftgate_)([a-z2-7]{26}|[a-z2-7]{8})\b`)

// Golden compares lines, less the random parts of their names, with a file in testdata.
func Golden(t *testing.T, name string, lines []string) {
	t.Helper()
	path, got := filepath.Join("testdata", name), random.ReplaceAllString(strings.Join(lines, "\n")+"\n", "${1}X")
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(got), 0o600))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, string(want), got)
}

var (
	integer = schemas.Type{Kind: schemas.Int, Size: 32}
	text    = schemas.Type{Kind: schemas.Text}
)

func decimal(digits, scale int) schemas.Type {
	return schemas.Type{Kind: schemas.Decimal, Size: digits, Scale: scale}
}

// Statements returns a dialect's SQL for each kind of step, and for each type to and from text.
func Statements(d sinks.Dialect) (lines []string) {
	table := sinks.Name{Schema: d.Identifier("shop"), Table: d.Identifier("items")}
	column := func(name string, t schemas.Type) sinks.Column { return sinks.Column{Name: d.Identifier(name), Type: t} }
	show := func(title string, steps ...sinks.Step) {
		for i := range steps {
			steps[i].Table = table
		}
		lines = append(append(lines, "-- "+title), d.Statements(steps)...)
	}
	retype := func(from, to schemas.Type) sinks.Step {
		return sinks.Step{Kind: sinks.RetypeColumn, Column: column("v", to), From: from}
	}
	a, b := column("a", integer), column("it's @p1", text)
	show("create", sinks.Step{Kind: sinks.CreateTable, Columns: []sinks.Column{a, b}, Key: []string{a.Name}})
	show("adds, fills and drops are joined",
		sinks.Step{Kind: sinks.AddColumn, Column: a}, sinks.Step{Kind: sinks.FillColumn, Column: a, Value: "1"},
		sinks.Step{Kind: sinks.AddColumn, Column: b}, sinks.Step{Kind: sinks.FillColumn, Column: b, Value: "it's\n\\"},
		sinks.Step{Kind: sinks.DropColumn, Column: a}, sinks.Step{Kind: sinks.DropColumn, Column: b})
	selected := sinks.Selection{Before: []byte{0, 0x80}, Source: "it's", Unavailable: true, Live: true}
	show("update and remove rows",
		sinks.Step{Kind: sinks.UpdateRows, Rows: selected, Set: []sinks.Assignment{{Column: b, From: d.Identifier("c")}, {Column: a, Value: "1"}}},
		sinks.Step{Kind: sinks.RemoveRows, Rows: selected})
	show("rename and drop", sinks.Step{Kind: sinks.RenameTable, NewName: d.Identifier("other")}, sinks.Step{Kind: sinks.DropTable})
	show("integer to decimal", retype(integer, decimal(25, 0)))
	show("more digits", retype(decimal(10, 2), decimal(38, 2)))
	show("more scale", retype(decimal(10, 2), decimal(20, 12)))
	for _, t := range []schemas.Type{
		{Kind: schemas.Bool}, {Kind: schemas.Float, Size: 64}, decimal(10, 2), {Kind: schemas.Bytes}, {Kind: schemas.JSON}, {Kind: schemas.Date},
		{Kind: schemas.Time, Scale: 6}, {Kind: schemas.Timestamp, Scale: 6}, {Kind: schemas.TimestampTZ, Scale: 6},
	} {
		const copying = 1 // of add, copy and swap
		lines = append(lines, "-- "+t.String()+", from and to text")
		for _, step := range []sinks.Step{retype(text, t), retype(t, text)} {
			step.Table = table
			lines = append(lines, d.Statements([]sinks.Step{step})[copying])
		}
	}
	return lines
}

// Requests takes a new table through a batch, a change of its key's type and a change of its rows.
// It returns what sent, which empties a record of requests, gave after each.
func Requests(t *testing.T, sink sinks.Sink, sent func() []string) (lines []string) {
	ctx, id := t.Context(), sink.Dialect().Identifier
	require.Implements(t, (*sinks.ProgressComparer)(nil), sink)
	comparer := sink.(sinks.ProgressComparer)
	require.Implements(t, (*sinks.Metered)(nil), sink)
	require.True(t, sink.(sinks.Metered).Metered())
	require.Implements(t, (*sinks.RowSelector)(nil), sink)
	require.NotImplements(t, (*sinks.RowReader)(nil), sink, "a query for each record would be billed")
	did := func(title string, err error) {
		t.Helper()
		require.NoError(t, err, title)
		lines = append(append(lines, "-- "+title), sent()...)
	}
	name, key := sinks.Name{Schema: id("shop"), Table: id("items")}, sinks.Column{Name: id("id"), Type: integer}
	next, err := sink.Claim(ctx, sinks.TableID{Pipeline: "main", Table: "items"}, 0)
	did("the first claim", err)
	next.Destination = name
	did("a new table", comparer.AlterFrom(ctx, nil, next, []sinks.Step{{Kind: sinks.CreateTable, Table: name, Key: []string{key.Name},
		Columns: []sinks.Column{key, {Name: id("doc"), Type: schemas.Type{Kind: schemas.JSON}}}}}))

	table, err := sink.Describe(ctx, name)
	require.NoError(t, err)
	tx, err := comparer.BeginFrom(ctx, next.Lease, nil)
	require.NoError(t, err)
	defer tx.Rollback()
	require.NoError(t, tx.Write(ctx, &sinks.Rows{
		Table: table, Columns: table.Columns, Keys: 1, Ops: []sinks.Op{sinks.Insert, sinks.Upsert, sinks.Delete},
		Values: []schemas.Value{
			schemas.IntValue(1), schemas.BytesValue([]byte(`{"a":1}`)),
			schemas.IntValue(2), schemas.EmptyValue(schemas.Unchanged),
			schemas.IntValue(3), {},
		},
	}))
	_, err = tx.Commit(ctx, []byte("{}"))
	did("a batch", err)

	batch := func(title string, ops []sinks.Op, ids ...int64) {
		rows := &sinks.Rows{Table: table, Columns: table.Columns, Keys: 1, Ops: ops}
		for _, id := range ids {
			rows.Values = append(rows.Values, schemas.IntValue(id), schemas.EmptyValue(schemas.Null))
		}
		tx, err := sink.Begin(ctx, next.Lease)
		require.NoError(t, err)
		defer tx.Rollback()
		require.NoError(t, tx.Write(ctx, rows))
		_, err = tx.Commit(ctx, []byte("{}"))
		did(title, err)
	}
	batch("new keys", []sinks.Op{sinks.Insert, sinks.Insert}, 500, 501)
	batch("old keys, far apart", []sinks.Op{sinks.Upsert, sinks.Upsert, sinks.Delete}, 1, 500, 501)
	later, err := sink.Claim(ctx, next.TableID, 0)
	did("another claim", err)
	next.Lease = later.Lease
	batch("a new key, of which the sink cannot be sure", []sinks.Op{sinks.Insert}, 900)

	key.Type = text
	did("add, copy and swap", comparer.AlterFrom(ctx, []byte("{}"), next, []sinks.Step{{Kind: sinks.RetypeColumn, Table: name, Column: key, From: integer}}))

	_, err = sink.(sinks.RowSelector).HasRows(ctx, name, sinks.Selection{})
	did("whether it has rows", err)
	did("update and remove rows", comparer.AlterFrom(ctx, next.Progress, next, []sinks.Step{
		{Kind: sinks.UpdateRows, Table: name, Set: []sinks.Assignment{{Column: key, Value: "a"}}}, {Kind: sinks.RemoveRows, Table: name},
	}))
	return lines
}

// Check returns what a dialect says of a value, given as text, in a column made for a type.
func Check(t *testing.T, d sinks.Dialect, source schemas.Type, value string) error {
	stored := d.Store(source)
	v, err := schemas.Parse(stored, value)
	require.NoError(t, err)
	return d.Check(sinks.Column{Type: stored})(v)
}
