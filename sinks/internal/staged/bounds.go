package staged

import (
	"bytes"
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// A join prunes nothing in a warehouse that bills by the bytes scanned. Only literals do, so each statement names the ranges of its keys.

const (
	// mostRanges are named of a key's first column, and one of each other.
	mostRanges = 64
	// longestLiteral keeps a statement far below the limit on its text.
	longestLiteral = 256
)

// bounds returns conditions that every stored row with a staged key meets. A collated column has another order than its bytes, and gets none.
func (g generator) bounds(stage *sqlgen.Stage, table *Table) (conditions []string) {
	rows := stage.Rows
	for c, most := 0, mostRanges; c < rows.Keys; c, most = c+1, 1 {
		column := table.Columns[g.index(table.Columns, rows.Columns[c].Name)]
		compare := orderOf(column.Type)
		if compare == nil || slices.Contains(table.Collated, column.Name) {
			continue
		}
		var values []schemas.Value
		for _, i := range stage.Picked {
			if v := rows.Row(int(i))[c]; v.State() == schemas.Present {
				values = append(values, v)
			}
		}
		slices.SortFunc(values, compare)
		values = slices.CompactFunc(values, func(a, b schemas.Value) bool { return compare(a, b) == 0 })
		if condition := g.among(column, ranges(values, most, column.Type)); condition != "" {
			conditions = append(conditions, condition)
		}
	}
	return conditions
}

func isCounted(t schemas.Type) bool {
	return slices.Contains([]schemas.Kind{schemas.Int, schemas.Date, schemas.Timestamp, schemas.TimestampTZ}, t.Kind)
}

func orderOf(t schemas.Type) func(a, b schemas.Value) int {
	switch {
	case isCounted(t):
		return func(a, b schemas.Value) int { return cmp.Compare(a.Int(), b.Int()) }
	case t.Kind == schemas.Text:
		return func(a, b schemas.Value) int { return bytes.Compare(a.Bytes(), b.Bytes()) }
	case t.Kind == schemas.Decimal:
		number := func(v schemas.Value) *big.Rat {
			n, _ := new(big.Rat).SetString(string(v.Bytes())) // Check admits only finite ones.
			return n
		}
		return func(a, b schemas.Value) int { return number(a).Cmp(number(b)) }
	}
	return nil
}

// ranges parts sorted values at the widest gaps or, where there is no distance, evenly.
func ranges(values []schemas.Value, most int, t schemas.Type) (parts [][]schemas.Value) {
	if len(values) == 0 || !isCounted(t) {
		return slices.Collect(slices.Chunk(values, max((len(values)+most-1)/most, 1)))
	}
	gap := func(at int) uint64 { return uint64(values[at].Int()) - uint64(values[at-1].Int()) }
	var cuts []int
	for at := 1; at < len(values); at++ {
		if gap(at) > 1 {
			cuts = append(cuts, at)
		}
	}
	slices.SortStableFunc(cuts, func(a, b int) int { return cmp.Compare(gap(b), gap(a)) })
	from := 0
	for _, cut := range slices.Sorted(slices.Values(cuts[:min(len(cuts), most-1)])) {
		parts, from = append(parts, values[from:cut]), cut
	}
	return append(parts, values[from:])
}

func (g generator) among(column sinks.Column, parts [][]schemas.Value) string {
	var terms []string
	for _, part := range parts {
		var ends [2]string
		for i, v := range [...]schemas.Value{part[0], part[len(part)-1]} {
			if ends[i] = schemas.Format(column.Type, v); len(ends[i]) > longestLiteral {
				return ""
			} else if column.Type.Kind != schemas.Int {
				ends[i] = g.dialect.Parse(g.Text(ends[i]), column)
			}
		}
		terms = append(terms, fmt.Sprintf("t.%s BETWEEN %s AND %s", g.Quote(column.Name), ends[0], ends[1]))
	}
	if len(terms) == 0 {
		return ""
	}
	return "(" + strings.Join(terms, " OR ") + ")"
}
