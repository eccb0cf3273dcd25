package source

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

// leastChanges alter each column of a row by as little as its type allows.
var leastChanges = map[string]map[string]string{
	"numbers": {
		"small": "small - 1", "big": "big - 1", "single": "1.5000001", "dbl": "0.10000000000000002", "fixed": "fixed - 0.01", "wide": "wide + 1e-10",
		"free": "free + 1e-30", "free2": "free2 + 1", "cash": "cash + '0.01'", "flag": "false", "bit1": "'0'", "bits": "'101000000000'", "varbits": "'1010'",
	},
	"times": {
		"day": "day + 1", "t3": "t3 - interval '1 ms'", "t6": "t6 + interval '1 us'", "tz": "tz + interval '1 us'", "ts3": "ts3 + interval '1 ms'",
		"ts6": "ts6 + interval '1 us'", "tstz": "tstz + interval '1 us'", "span": "span + interval '1 us'",
	},
	"texts": {
		"txt": "txt || ' '", "vc": "'e'", "ch": "'aB'", "ci": "'mixed'", "bin": `'\x00ff11'`, "js": `'{"b": 1,  "a": [1.11, null]}'`,
		"jb": `'{"big": 12345678901234567891}'`, "x": `'<a b="2"/>'`, "u": "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a12'", "m": "'calm'", "h": "'a=>1, b=>\"\"'",
		"ip": "'192.0.2.0/25'", "mac": "'08:00:2b:01:02:04'", "r": "'[1,6)'", "tr": "'[2026-01-01,2026-02-01 00:00:00.000001)'", "lt": "'a.c'", "p": "'(1.5,-2.0000000000000004)'",
	},
	"arrays": {
		"ints": "'{1,-3,NULL}'", "bigs": "'{9223372036854775806}'", "txts": `'{"a,b","",NULL,NULL}'`, "decs": "'{1.25,-0.02}'", "days": "'{2026-01-02}'",
		"stamps": `'{"2026-01-01 00:00:00.000001+00"}'`, "uuids": "'{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a12}'", "flags": "'{t,t}'", "moods": "'{calm}'",
	},
}

func TestEveryTypeIsEqualUntilItsLeastPartChanges(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		capture string
		// sinks has the settings of DuckDB and of PostgreSQL, in turn.
		sinks [][]string
		// lost has the columns in which values were lost before Kafka.
		lost map[string][]string
	}{
		{"pg-types", [][]string{nil, {"nested: {objects: flatten, arrays: normalize}"}, {"nested: {arrays: native}"}, {"nested: {arrays: native}"}}, map[string][]string{"specials": {"fixed", "free"}}},
		{"pg-types-text", [][]string{{"debezium: {binary_handling_mode: base64}"}, {"debezium: {binary_handling_mode: base64}"}}, map[string][]string{"times": {"t6"}}},
	} {
		t.Run(c.capture, func(t *testing.T) {
			t.Parallel()
			c.lost["defaults"] = []string{"tier", "n", "price", "made"}
			first := newSite(t, rig.New(t, rig.DuckDB), strings.ReplaceAll(c.capture, "-", "_"))
			sites := []*site{first}
			for i := 1; i < len(c.sinks); i++ {
				sites = append(sites, &site{Rig: rig.New(t, []rig.Sink{rig.DuckDB, rig.Postgres}[i%2]), t: t, db: first.db, dsn: first.dsn})
			}
			first.sql(capture.Load(t, c.capture).Script)
			for i, s := range sites {
				settings := append([]string{s.source(), "exclude_tables: [public.no_key]", "on_bad_record: reject"}, c.sinks[i]...)
				capture.Produce(t, s.Brokers(), s.UseCapture(c.capture, settings...).Records)
				s.flows()
				for name, found := range s.verify(3) {
					lost := c.lost[strings.TrimPrefix(name, "public.")]
					assert.ElementsMatch(t, lost, found.Columns, "%s on %s: %s", name, s.Sink, found.String())
					assert.Equal(t, lost == nil, found.Result == control.Equal, "%s on %s: %s", name, s.Sink, found.String())
				}
			}
			for table, changes := range leastChanges {
				for column, value := range changes {
					first.sql(fmt.Sprintf("UPDATE %s SET %s = %s WHERE id = 11", table, column, value))
				}
			}
			first.sql("DELETE FROM specials WHERE id % 10 <= 3")
			for _, s := range sites {
				s.checkLeastChanges()
			}
		})
	}
}

func (s *site) checkLeastChanges() {
	found := s.verify(3)
	for table, changes := range leastChanges {
		for column := range changes {
			assert.Regexp(s.t, `\b`+column+`(_y)?\b`, strings.Join(found["public."+table].Columns, " "), "%s on %s", table, s.Sink)
		}
		s.Exec("DELETE FROM public." + table + " WHERE id < 10")
	}
	for name, mended := range s.verify(0, "--repair") {
		require.Equal(s.t, control.Mended, mended.Result, name)
	}
	s.verify(0)
}
