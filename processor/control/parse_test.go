package control

import (
	"encoding/json"
	"testing"

	quickjson "github.com/segmentio/encoding/json"
	"github.com/stretchr/testify/require"
)

// pastDrift is the kind of message that a long control log mostly holds.
const pastDrift = `{"v":1,"type":"schema_drift","id":"drift-0000000000000001","pipeline":"shop","table":"public.orders","by":"member-1",` +
	`"summary":"column 'coupon' added on public.orders","action":"apply","record":{"topic":"shop.public.orders","partition":1,"offset":386},` +
	`"changes":[{"kind":"column_added","column":"coupon","to":"text","action":"apply","rule":"schema_drift_mode: pause"}],` +
	`"ddl":["ALTER TABLE \"public\".\"orders\" ADD COLUMN \"coupon\" text"]}`

// BenchmarkUnmarshalReport compares the decoder that parseReport uses with the standard one.
func BenchmarkUnmarshalReport(b *testing.B) {
	data := []byte(pastDrift)
	for name, unmarshal := range map[string]func(*Message) error{
		"segmentio": func(m *Message) error { return quickjson.Unmarshal(data, m) },
		"standard":  func(m *Message) error { return json.Unmarshal(data, m) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			var m Message
			for b.Loop() {
				m = Message{}
				require.NoError(b, unmarshal(&m))
			}
			require.Len(b, m.Changes, 1)
		})
	}
}
