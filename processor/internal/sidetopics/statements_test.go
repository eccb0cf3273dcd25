package sidetopics

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/schemas"
)

var fateNames = map[Fate]string{
	Altered: "altered", Reused: "reused", Left: "left", Replaced: "replaced", Emptied: "emptied", Thinned: "thinned", Changed: "changed",
}

// log gives a journal the records of some statements. The parts of one, between bars, share a position, as Debezium sends them.
func (j *Journal) log(t *testing.T, statements ...string) {
	for i, statement := range statements {
		for part := range strings.SplitSeq(statement, "|") {
			text, err := json.Marshal(part)
			require.NoError(t, err)
			at := order.Mark{Position: schemas.Position{Kind: schemas.BinlogPosition, Words: [3]uint64{1, uint64(100 * (i + 1))}}, Time: 1}
			j.take(fmt.Appendf(nil, `{"databaseName":"d","ddl":%s,"source":{"snapshot":"false","db":"d","table":"a"}}`, text), at)
		}
	}
}

func (j *Journal) told(table string) string {
	var told []string
	for _, s := range j.of("d." + table).statements {
		told = append(told, strings.TrimSpace(fateNames[s.Fate]+" "+s.Other+s.Column))
	}
	return strings.Join(told, ", ")
}

func TestWhatStatementsMeanForEachName(t *testing.T) {
	for name, c := range map[string]struct {
		statements []string
		a, b       string
	}{
		"a new table":           {[]string{"create table a (id int)"}, "", ""},
		"a create that is moot": {[]string{"create table if not exists a (id int)"}, "", ""},
		"a drop":                {[]string{"drop table a"}, "", ""},
		"a drop and a create":   {[]string{"drop table a", "create table a (id int)"}, "replaced", ""},
		"a dropped database":    {[]string{"drop database d", "create table a (id int)"}, "replaced", ""},
		"a rename":              {[]string{"alter table a rename to b"}, "left d.b", "replaced d.a"},
		"a rotation":            {[]string{"rename table a to b", "create table a like b"}, "left d.b, replaced", "replaced d.a"},
		"a swap": {
			[]string{"rename table a to tmp|rename table b to a|rename table tmp to b"}, "left d.b, replaced d.b", "left d.a, replaced d.a",
		},
		"gh-ost": {
			[]string{"create table _a_gho like a", "alter table _a_gho rename column x to y", "rename table a to _a_del|rename table _a_gho to a"}, "altered", "",
		},
		"pt-online-schema-change": {
			[]string{"create table _a_new like a", "alter table _a_new add x int", "rename table a to _a_old, _a_new to a", "drop table _a_old"}, "altered", "",
		},
		"a column that comes again": {[]string{"alter table a drop x", "alter table a add x int"}, "altered, altered, reused x", ""},
		"a truncate":                {[]string{"truncate a"}, "emptied", ""},
		"a lost partition":          {[]string{"alter table a drop partition p"}, "thinned", ""},
		"an exchange":               {[]string{"alter table a exchange partition p with table b"}, "changed", "changed"},
		"what is not known":         {[]string{"alter table a frobnicate"}, "changed", ""},
	} {
		t.Run(name, func(t *testing.T) {
			j := NewJournal()
			for range 2 { // A connector that has crashed repeats itself.
				j.log(t, c.statements...)
				assert.Equal(t, c.a, j.told("a"))
				assert.Equal(t, c.b, j.told("b"))
			}
		})
	}
}
