package sinktest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// samples has edge values of each kind, as schemas.Format writes them.
type samples struct {
	t     schemas.Type
	cells []string
}

func typeSamples(can Capabilities) []samples {
	moments := func(kind schemas.Kind, clock string) []string {
		days := []string{"1970-01-01", "1969-12-31", "2024-02-29", "0001-01-01", "1582-10-10", "9999-12-31"}
		if can.WideCalendar {
			days = append(days, "-0043-03-15", "0000-02-29", "+12026-01-01")
		}
		for i := range days {
			if days[i] += clock; kind == schemas.TimestampTZ {
				days[i] += "Z"
			}
		}
		if can.Infinity {
			days = append(days, "infinity", "-infinity")
		}
		return days
	}
	nines := strings.Repeat("9", 38)
	return []samples{
		{boolean, []string{"true", "false"}},
		{schemas.Type{Kind: schemas.Int, Size: 8}, []string{"-128", "127"}},
		{schemas.Type{Kind: schemas.Int, Size: 16}, []string{"-32768", "32767"}},
		{integer, []string{"-2147483648", "0", "2147483647"}},
		{bigint, []string{"-9223372036854775808", "9223372036854775807"}},
		{schemas.Type{Kind: schemas.Float, Size: 32}, []string{"1.5", "-0.25", "16777216", "NaN", "Infinity"}},
		{double, []string{"0.1", "5e-324", "1.7976931348623157e+308", "NaN", "Infinity", "-Infinity"}},
		{decimal(12, 2), []string{"0.00", "-0.01", "10000.10", "9999999999.99"}},
		{decimal(38, 0), []string{nines, "-" + nines}},
		{decimal(38, 38), []string{"0." + nines}},
		{decimal(65, 5), []string{nines + nines[:22] + ".00001"}},
		{decimal(2, -3), []string{"12000"}},
		{decimal(2, 5), []string{"0.00012"}},
		{decimal(0, 0), []string{"7.25", "-0.001", "123456789012345678901234567890", "0." + nines + "1"}},
		{schemas.Type{Kind: schemas.Decimal, Size: 6, Scale: 2, NaN: true}, []string{"NaN", "1.50"}},
		{schemas.Type{Kind: schemas.Decimal, NaN: true}, []string{"NaN", "Infinity", "-Infinity"}},
		{text, []string{"", " a ", `it's "q", \N \`, "line\r\n\tbreak", "NULL", "é😀"}},
		{varchar(3), []string{"é😀é", "a  "}},
		{binary, []string{`\x`, `\x00`, `\xff5c2780`}},
		{schemas.Type{Kind: schemas.Bytes, Size: 2}, []string{`\x0001`}},
		{schemas.Type{Kind: schemas.Bits}, []string{"", "0", "00000001", "101010101"}},
		{schemas.Type{Kind: schemas.Bits, Size: 3}, []string{"011"}},
		{schemas.Type{Kind: schemas.UUID}, []string{"00000000-0000-0000-0000-000000000000", "f47ac10b-58cc-4372-a567-0e02b2c3d479"}},
		{jsonDoc, []string{"null", `"é\\u0000"`, "[[]]", "{}", "12345678901234567890"}},
		{schemas.Type{Kind: schemas.JSON, Verbatim: true}, []string{`{"b":  1.0, "a":"\u0000"}`}},
		{date, moments(schemas.Date, "")},
		{timed(schemas.Time, 0), []string{"23:59:59"}},
		{timed(schemas.Time, 6), []string{"00:00:00", "23:59:59.999999"}},
		{timed(schemas.Time, 9), []string{"12:00:00.000000001"}},
		{timed(schemas.TimeTZ, 6), []string{"00:00:00Z", "10:30:00.25Z"}},
		{timed(schemas.Timestamp, 3), []string{"1969-12-31T23:59:59.999"}},
		{timed(schemas.Timestamp, 6), moments(schemas.Timestamp, "T23:59:59.999999")},
		{timed(schemas.Timestamp, 9), []string{"1969-12-31T23:59:59.999999999", "2024-02-29T10:30:00.000000001"}},
		{timed(schemas.TimestampTZ, 6), moments(schemas.TimestampTZ, "T00:00:00.000001")},
		{timed(schemas.TimestampTZ, 7), []string{"2024-02-29T10:30:00.0000001Z"}},
		{timed(schemas.Interval, 6), []string{"PT0S", "P1Y2M-3DT4H5M6.7S", "P-1MT-0.000001S", "PT1000H"}},
		{timed(schemas.Interval, 9), []string{"PT0.000000001S"}},
	}
}

// testTypes sends each value by every way into a table: as a fill, in a small
// batch, in a large one, and through an update that keeps other values.
func testTypes(f *fixture) {
	const large = 200
	for i, s := range typeSamples(f.config.Capabilities) {
		f.each(i, s.t.String(), func(f *fixture) {
			stored := f.dialect.Store(s.t)
			require.True(f, stored.Holds(s.t) || stored == text, "%s does not hold %s", stored, s.t)
			f.create(1, f.column("id", integer), f.column("v", s.t))
			require.Equal(f, stored, f.describe().Columns[1].Type, "Store and Describe must agree")
			require.NotEmpty(f, f.describe().Columns[1].Native)

			cells := append(slices.Clone(s.cells), null)
			var want []string
			rows := func(op sinks.Op, first, count int) (all []row) {
				for n := range count {
					id, cell := strconv.Itoa(first+n), cells[n%len(cells)]
					all = append(all, row{op, []string{id, cell}})
					if cell != null {
						cell = f.canonical(stored, cell)
					}
					want = append(want, id+"|"+cell)
				}
				return all
			}
			f.write(1, rows(sinks.Insert, 0, large)...)
			f.write(1, rows(sinks.Insert, large, len(cells))...)
			f.write(1, append(rows(sinks.Upsert, 2*large, len(cells)), upsert("0", absent))...)
			f.expect(want...)
			testFilledValues(f.sibling(f.T, f.lease.Table+"_filled"), s)
		})
	}
}

func testFilledValues(f *fixture, s samples) {
	f.createItems(insert("1", "a"))
	var steps []sinks.Step
	want := "1|a"
	for i, cell := range s.cells {
		column := f.column(fmt.Sprint("v", i), s.t)
		steps = append(steps, sinks.Step{Kind: sinks.AddColumn, Column: column}, sinks.Step{Kind: sinks.FillColumn, Column: column, Value: cell})
		want += "|" + f.canonical(f.dialect.Store(s.t), cell)
	}
	f.alter(steps...)
	f.expect(want)
}

func extremeSamples() []samples {
	return []samples{
		{text, []string{"secret\x00"}},
		{jsonDoc, []string{`"\u0000"`, "1e200000"}},
		{schemas.Type{Kind: schemas.Decimal, Size: 6, Scale: 2, NaN: true}, []string{"Infinity"}},
		{decimal(0, 0), []string{"0." + strings.Repeat("1", 16_383), "0." + strings.Repeat("1", 16_384)}},
		{date, []string{"-4713-11-24", "-4713-11-23", "+5874897-12-31", "+5874898-01-01", "infinity"}},
		{timed(schemas.Timestamp, 6), []string{"-4713-11-24T00:00:00", "-4713-11-23T23:59:59", "+294246-01-01T00:00:00", "-infinity"}},
		{timed(schemas.Timestamp, 9), []string{"1677-09-22T00:00:00", "1677-09-21T12:00:00", "2262-04-11T00:00:00", "9999-12-31T23:59:59.999999999", "infinity", "-infinity"}},
		{timed(schemas.Time, 6), []string{"24:00:00"}},
		{timed(schemas.TimeTZ, 6), []string{"24:00:00Z"}},
	}
}

// testExtremes has values that some warehouse cannot hold. Each must be refused
// by Check, which may not quote it, or else be stored exactly.
func testExtremes(f *fixture) {
	for i, s := range extremeSamples() {
		f.each(i, s.t.String(), func(f *fixture) {
			f.create(1, f.column("id", integer), f.column("v", s.t))
			column := f.describe().Columns[1]
			check := f.dialect.Check(column)
			var rows []row
			var want []string
			for n, cell := range s.cells {
				if check != nil {
					if err := check(f.value(column.Type, cell)); err != nil {
						require.NotContains(f, err.Error(), cell)
						continue
					}
				}
				rows, want = append(rows, insert(strconv.Itoa(n), cell)), append(want, fmt.Sprint(n, "|", f.canonical(column.Type, cell)))
			}
			f.write(1, rows...)
			f.expect(want...)
		})
	}
}
