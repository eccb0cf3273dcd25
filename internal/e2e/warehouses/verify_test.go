//go:build warehouses

package warehouses

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

func testVerifyAndRepair(t *testing.T, s site) {
	s.configure(s.Source(`CREATE TABLE pets (id int PRIMARY KEY, name text, fee numeric(6, 2));
		INSERT INTO pets SELECT n, 'pet ' || n, n * 0.25 FROM generate_series(1, 9) n`))
	w := s.Writer(rig.Table("pets", rig.Column("name", debeziumsim.Text), rig.Column("fee", debeziumsim.Decimal(6, 2))))
	var records []*kgo.Record
	for n := 1; n <= 9; n++ {
		records = append(records, w.Snapshot(row{n, fmt.Sprint("pet ", n), 25 * n}))
	}
	s.Send(0, records...)
	s.Flows()
	const query = "SELECT id, name, fee FROM public.pets ORDER BY id"
	whole := s.Select(query)
	s.Command(0, "verify", rig.Pipeline)

	s.Exec("UPDATE public.pets SET fee = fee + 0.01 WHERE id = 2")
	s.Exec("DELETE FROM public.pets WHERE id = 3")
	stdout, _ := s.Command(0, "verify", rig.Pipeline, "--repair", "--force")
	assert.Regexp(t, `(?si)different +id=2 +fee.*missing +id=3`, stdout)
	assert.Equal(t, whole, s.Select(query))
}
