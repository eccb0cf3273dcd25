package schemas_test

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/schemas/internal/schematest"
)

// decodeCapture gives each topic's events by the last part of its name, in offset order within a partition.
func decodeCapture(t *testing.T, c *capture.Capture) map[string][]schematest.Decoded {
	reader := schematest.NewReader(t, c.Registry(t))
	events := map[string][]schematest.Decoded{}
	for _, r := range c.Records {
		name := r.Topic[strings.LastIndexByte(r.Topic, '.')+1:]
		d := schematest.DecodeFramed(t, reader, r.Key, r.Value, schemas.Options{Binary: c.Connector["binary.handling.mode"]})
		events[name] = append(events[name], d)
	}
	return events
}

func TestEveryCaptureDecodes(t *testing.T) {
	notDebeziumRows := []string{"pg-cloudevents", "pg-outbox", "pg-schemaless-mended"}
	for _, name := range capture.Names() {
		if slices.Contains(notDebeziumRows, name) {
			continue
		}
		events := decodeCapture(t, capture.Load(t, name))
		require.NotEmpty(t, events, name)
		for topic, list := range events {
			for _, d := range list {
				require.Empty(t, d.Plan.Notices(), "%s %s", name, topic)
				require.Equal(t, d.Plan.Rows(), d.Op != schemas.OpNone, "%s %s", name, topic)
				if d.Op != schemas.OpNone && d.Op != schemas.OpTombstone && name != "pg-flat-renamed-flag" {
					require.Greater(t, d.CommitTime, int64(1.7e15), "%s %s", name, topic)
					require.Equal(t, name == "pg-flattened", d.Position.Kind == schemas.NoPosition, "%s %s", name, topic)
				}
			}
		}
	}
}

func TestCapturedTypes(t *testing.T) {
	pg := map[string]string{
		"arrays":   "id int, ints json, bigs json, txts json, decs json, days json, stamps json, uuids json, flags json, moods json",
		"defaults": "id int, tier text, n int, price decimal(6,2), made timestamptz(6)",
		"no_key":   "what text, n int",
		"numbers": "id int, small smallint, big bigint, single real, dbl double, fixed decimal(12,2), wide decimal(50,10), free decimal, " +
			"free2 decimal, cash decimal(19,2), flag boolean, bit1 boolean, bits bits(12), varbits bits(20)",
		"specials": "id int, day date, ts3 timestamp(3), ts6 timestamp(6), tstz timestamptz(6), dbl double, fixed decimal(12,2), free decimal",
		"texts": "id int, txt text, vc varchar(10), ch varchar(4), ci text, bin bytes, js json, jb json, x text, u uuid, m text, h json, " +
			"ip text, mac text, r text, tr text, lt text, p json",
		"times": "id int, day date, t3 time(3), t6 time(6), tz timetz(6), ts3 timestamp(3), ts6 timestamp(6), tstz timestamptz(6), span interval(6)",
	}
	mysql := map[string]string{
		"numbers": "id int, tiny tinyint, utiny smallint, small smallint, medium int, uint bigint, big bigint, ubig decimal(20,0), single real, " +
			"dbl double, fixed decimal(12,2), wide decimal(65,30), flag tinyint, bit1 boolean, bits bits(12)",
		"texts": "id int, vc varchar(10), ch varchar(4), txt text, latin varchar(10), bin bytes(4), vbin bytes(10), blb bytes, js json, e text, s text, p json",
		"times": "id int, day date, t interval(6), dt0 timestamp(0), dt6 timestamp(6), ts timestamptz(6), y smallint",
	}
	for name, tables := range map[string]map[string]string{"pg-types": pg, "pg-types-text": pg, "mysql-types": mysql} {
		events := decodeCapture(t, capture.Load(t, name))
		for topic, want := range tables {
			if name == "pg-types-text" { // As text, money shows no scale.
				want = strings.Replace(want, "decimal(19,2)", "decimal", 1)
			}
			require.NotEmpty(t, events[topic])
			for _, d := range events[topic] {
				require.Equal(t, want, schematest.Describe(d.Plan.Shape()), "%s %s", name, topic)
				require.Empty(t, schemas.Diff(events[topic][0].Plan.Shape(), d.Plan.Shape()), "snapshot and stream differ in %s %s", name, topic)
			}
		}
	}
}

// respelled gives what to expect where the source's text is not a spelling that Parse knows.
var respelled = map[string]string{
	"{1,NULL,-3}": "[1,null,-3]", "{9223372036854775807}": "[9223372036854775807]", `{"a,b","",NULL,"NULL"}`: `["a,b","",null,"NULL"]`,
	"{1.25,-0.01}": "[1.25,-0.01]", "{2026-01-01}": `["2026-01-01"]`, `{"2026-01-01 00:00:00+00"}`: `["2026-01-01T00:00:00Z"]`,
	"{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}": `["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"]`, "{t,f}": "[true,false]",
	"{calm,cross}": `["calm","cross"]`, "{}": "[]", `"a"=>"1", "b"=>NULL`: `{"a":"1","b":null}`, "::1/128": "::1",
	"1 year 2 mons 3 days 04:05:06.7": "P1Y2M3DT4H5M6.7S", "-3 days +01:00:00": "P-3DT1H",
	"01:02:03.456789 interval": "PT1H2M3.456789S", "-838:59:59.000000": "PT-838H-59M-59S", "100:00:00.000000": "PT100H",
	"(1.5,-2)": point, "000000000101000000000000000000F83F00000000000000C0": point,
	"(0,0)": origin, "00000000010100000000000000000000000000000000000000": origin,
	"1 boolean": "true", "0 boolean": "false", " json": "{}",
}

const (
	point  = `{"x":1.5,"y":-2,"wkb":"AQEAAAAAAAAAAAD4PwAAAAAAAADA","srid":null}`
	origin = `{"x":0,"y":0,"wkb":"AQEAAAAAAAAAAAAAAAAAAAAAAAAA","srid":null}`
)

// lostBeforeKafka gives the value on the wire, by capture, table, column and the source's text.
var lostBeforeKafka = map[string]string{
	"pg-types* defaults tier NULL": "basic", "pg-types* defaults n NULL": "5", "pg-types* defaults price NULL": "9.99",
	"pg-types* defaults made NULL": "1970-01-01T00:00:00Z", "pg-types* numbers varbits 000100000000": "100000000",
	"pg-types specials fixed NaN": "NULL", "pg-types specials free NaN": "NULL",
	"pg-types specials free Infinity": "NULL", "pg-types specials free -Infinity": "NULL",
	"pg-types times span 1 year 2 mons 3 days 04:05:06.7": "PT10303H5M6.7S", "pg-types times span -3 days +01:00:00": "PT-71H",
	"pg-types-text times t6 24:00:00":         "00:00:00",
	"mysql-types zero_dates maybe 0000-00-00": "NULL", "mysql-types zero_dates sure 0000-00-00": "1970-01-01",
	"mysql-types zero_dates dt 0000-00-00 00:00:00": "1970-01-01T00:00:00",
}

var ancient = regexp.MustCompile(`^0044(.*) BC$`)

// canonical rewrites a value as the source prints it into what Format gives.
func canonical(t *testing.T, column schemas.Column, sourceType, text string) string {
	kind := column.Type.Kind
	if want := cmp.Or(respelled[text], respelled[text+" "+string(kind)]); want != "" || text == "NULL" {
		return cmp.Or(want, text)
	}
	switch {
	case sourceType == "money":
		text = strings.Replace(text, "$", "", 1)
	case sourceType == "character(4)":
		text = fmt.Sprintf("%-4s", text)
	case sourceType == "timestamp(6)" && kind == schemas.TimestampTZ:
		text += "Z"
	case kind == schemas.Bytes && !strings.HasPrefix(text, `\x`):
		content, err := hex.DecodeString(text)
		require.NoError(t, err)
		return fmt.Sprintf(`\x%x`, content)
	case kind == schemas.Bits && len(text) <= 3:
		n, err := strconv.ParseUint(text, 16, 64)
		require.NoError(t, err)
		text = fmt.Sprintf("%012b", n)
	}
	v, err := schemas.Parse(column.Type, ancient.ReplaceAllString(text, "-0043$1"))
	require.NoError(t, err, "%s: %q", column.Name, text)
	return schemas.Format(column.Type, v)
}

func TestCapturedValuesEqualTheSource(t *testing.T) {
	for _, name := range []string{"pg-types", "pg-types-text", "mysql-types", "pg-shop", "pg-json", "pg-flattened"} {
		c := capture.Load(t, name)
		events := decodeCapture(t, c)
		for _, source := range c.Source {
			_, topic, _ := strings.Cut(source.Name, ".")
			t.Run(name+"/"+topic, func(t *testing.T) { compareWithSource(t, name, topic, source, events[topic]) })
		}
	}
}

func compareWithSource(t *testing.T, name, topic string, source capture.Table, events []schematest.Decoded) {
	rows, columns := table{}, map[string]schemas.Column{}
	for _, d := range events {
		rows.apply(d)
		for _, c := range d.Plan.Shape().Columns {
			if known, ok := columns[c.Name]; !ok || c.Type.Holds(known.Type) {
				columns[c.Name] = c
			}
		}
	}
	require.Len(t, rows, len(source.Rows))
	if topic == "no_key" {
		return
	}
	for _, values := range source.Rows {
		var key []string
		for _, value := range values[:len(events[0].Plan.Shape().Key)] {
			key = append(key, *value)
		}
		got := rows[strings.Join(key, ",")]
		require.NotNil(t, got, "row %s", *values[0])
		for i, c := range source.Columns {
			if _, sent := got[c.Name]; !sent && !strings.Contains(name, "types") {
				continue // The row's last event is older than the column's name.
			}
			text := *cmp.Or(values[i], new("NULL"))
			place := fmt.Sprintf(" %s %s %s", topic, c.Name, text)
			want := cmp.Or(lostBeforeKafka[name+place], lostBeforeKafka[strings.TrimSuffix(name, "-text")+"*"+place])
			if want == "" {
				want = canonical(t, columns[c.Name], c.Type, text)
			}
			if name == "mysql-types" && c.Type == "json" && want != "NULL" { // Its spacing differs between snapshot and stream.
				assert.JSONEq(t, want, got[c.Name])
			} else {
				assert.Equal(t, want, got[c.Name], "row %s, column %s", *values[0], c.Name)
			}
		}
	}
}

func TestCapturedPlaceholders(t *testing.T) {
	events := decodeCapture(t, capture.Load(t, "pg-large-values"))
	at := slices.IndexFunc(events["docs"], func(d schematest.Decoded) bool { return d.Row()["id"] == "30" })
	const u = "UNCHANGED"
	require.Equal(t,
		schematest.Row{"id": "30", "n": "0", "txt": u, "bin": u, "jb": u, "txts": u, "ints": u, "bigs": u, "uuids": u, "h": u, "dbls": "NULL", "flags": "NULL"},
		events["docs"][at].Row())
	for _, d := range events["docs_full"] {
		require.Len(t, d.Row()["txt"], 2500)
	}
}

func TestCapturedDescriptions(t *testing.T) {
	events := decodeCapture(t, capture.Load(t, "pg-types"))
	defaults, texts := events["defaults"][0], events["texts"][0]
	for name, want := range map[string]string{"tier": "basic", "n": "5", "price": "9.99", "made": "1970-01-01T00:00:00Z"} {
		assert.Equal(t, &want, defaults.Column(name).Default)
		assert.Equal(t, name == "made", defaults.Column(name).StandIn, name)
		assert.True(t, defaults.Column(name).Nullable)
	}
	assert.Equal(t, &schemas.Type{Kind: schemas.Text}, texts.Column("vc").Bare)
	assert.Equal(t, "calm,cross", texts.Column("m").Labels)
	for name, want := range map[string]bool{"js": true, "jb": false, "h": false, "p": false} {
		assert.Equal(t, want, texts.Column(name).Type.Verbatim, name)
	}
	assert.Equal(t, "pg_types public texts", fmt.Sprintf("%s %s %s", texts.Database, texts.Schema, texts.Table))
}

func TestCapturedPositions(t *testing.T) {
	accounts := decodeCapture(t, capture.Load(t, "pg-crash"))["accounts"]
	assert.Equal(t, schemas.Position{Kind: schemas.PostgresPosition, Words: [3]uint64{26413008}}, accounts[0].Position)
	assert.Equal(t, schemas.Position{Kind: schemas.PostgresPosition, Words: [3]uint64{26413752, 26414104}}, accounts[3].Position)
	assert.False(t, accounts[0].Incremental)
	assert.True(t, accounts[18].Incremental)
	numbers := decodeCapture(t, capture.Load(t, "mysql-types"))["numbers"]
	assert.Equal(t, schemas.Position{Kind: schemas.BinlogPosition, Words: [3]uint64{2, 9300, 1}}, numbers[2].Position)
}

func TestCapturedMySQLDrift(t *testing.T) {
	events := decodeCapture(t, capture.Load(t, "mysql-drift"))
	var removed []string
	for _, d := range events["mysql_drift"] {
		removed = append(removed, d.Removed...)
	}
	assert.Equal(t, []string{"mysql_drift.gone"}, removed)

	products := slices.DeleteFunc(events["products"], func(d schematest.Decoded) bool { return d.Op == schemas.OpTombstone })
	slices.SortStableFunc(products, func(a, b schematest.Decoded) int { return a.Position.Compare(b.Position) })
	var changes []string
	for i := 1; i < len(products); i++ {
		changes = append(changes, summarize(schemas.Diff(products[i-1].Plan.Shape(), products[i].Plan.Shape()))...)
	}
	assert.Equal(t, []string{
		"column_added featured", "type_widened name", "type_widened stock", "description_changed size: enum labels",
		"description_changed active: type's description, nullability, default", "column_dropped note, renamed to remark", "column_added remark",
	}, changes)
}

// table folds events into rows by key.
type table map[string]schematest.Row

func (tb table) apply(d schematest.Decoded) {
	r, key := d.Row(), []string{}
	for _, name := range d.Plan.Shape().Key {
		key = append(key, r[name])
	}
	id := strings.Join(key, ",")
	switch {
	case d.Op == schemas.OpDelete || d.Op == schemas.OpTombstone:
		delete(tb, id)
	case len(key) == 0:
		tb[fmt.Sprint(len(tb))] = r
	default:
		tb[id] = r
	}
}
