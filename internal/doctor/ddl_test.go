package doctor

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
)

func TestCascadesFollowATable(t *testing.T) {
	const clause = "foreign key (a) references u (id) on delete cascade"
	const create = "create table t (a int, " + clause + ")"
	for want, histories := range map[Level][][]string{
		Warning: {
			{create, "alter table t frobnicate", "truncate t"},
			{"create table t (a int)", "alter table t add " + clause},
			{create, "alter table t drop foreign key f, add " + clause},
			{"create table t (a int)", "create table n (a int, " + clause + ")", "rename table t to old, n to t"},
		},
		Note: {{create, "alter table t drop foreign key f"}},
		"":   {{create, "drop table t", "create table t (a int)"}, {create, "drop database shop"}, {create, "rename table t to old"}},
	} {
		for _, history := range histories {
			defined := definitions{}
			for _, statement := range history {
				defined.apply(gjson.Parse(fmt.Sprintf(`{"databaseName": "shop", "ddl": %q}`, statement)), time.Now())
			}
			d := new(doctor)
			d.checkDefinitions([]table{{origin: "shop.t"}}, defined)
			var got Level
			for _, finding := range d.findings {
				got += finding.Level
			}
			assert.Equal(t, want, got, history)
		}
	}
}
