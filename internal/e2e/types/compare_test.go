package types

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/csv"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/schemas"
)

// assertEqualsSource compares a destination with a source table: its columns, and each value of each row.
func assertEqualsSource(r *rig.Rig, source capture.Table) {
	r.T.Helper()
	var names, selected []string
	for _, column := range source.Columns {
		names = append(names, column.Name)
		expression := quote(column.Name)
		if isBinary(column.Type) {
			expression = fmt.Sprintf(bySink(r, "encode(%s, 'hex')", "hex(%s)"), expression)
		}
		selected = append(selected, expression+" AS "+quote(column.Name))
	}
	require.ElementsMatch(r.T, names, r.Columns(source.Name), source.Name)
	stored := r.Query("SELECT " + strings.Join(selected, ", ") + " FROM " + source.Name).Rows
	if r.Sink == rig.Iceberg {
		respellTimes(r, source.Columns, stored)
	}
	want, got := spell(r, source.Columns, source.Rows, fromSource), spell(r, source.Columns, stored, fromWarehouse)
	if assert.Len(r.T, got, len(want), source.Name) {
		for i := range want {
			for j, name := range names {
				assert.Equal(r.T, want[i][j], got[i][j], "%s.%s of row %s", source.Name, name, want[i][0])
			}
		}
	}
}

// respellTimes has DuckDB print the times and intervals that Iceberg holds as ISO 8601.
func respellTimes(r *rig.Rig, columns capture.Columns, rows [][]*string) {
	for _, row := range rows {
		for i, cell := range row {
			if kind := columns[i].Type; cell == nil || kind != "interval" && !strings.HasPrefix(kind, "time") || strings.HasSuffix(kind, "[]") {
				continue
			}
			if v, err := schemas.Parse(schemas.Type{Kind: schemas.Interval, Scale: 6}, *cell); err == nil {
				*cell = r.Select(fmt.Sprintf("SELECT to_months(%d) + to_days(%d) + to_microseconds(%d)", v.Months(), v.Days(), v.Int()))[0]
			}
			*cell = strings.Replace(*cell, "Z", "+00", 1)
		}
	}
}

// spell gives each value one spelling, whichever database printed it, and sorts the rows.
func spell(r *rig.Rig, columns capture.Columns, rows [][]*string, read func(sqlType, text string) (string, error)) [][]string {
	spelled := make([][]string, len(rows))
	for i, values := range rows {
		for j, value := range values {
			cell := "NULL"
			if value != nil {
				text, err := read(columns[j].Type, *value)
				require.NoError(r.T, err, "%s: %s", columns[j].Name, *value)
				cell = strconv.Quote(text)
			}
			spelled[i] = append(spelled[i], cell)
		}
	}
	slices.SortFunc(spelled, slices.Compare)
	return spelled
}

func isBinary(sqlType string) bool {
	return sqlType == "bytea" || sqlType == "blob" || strings.Contains(sqlType, "binary")
}

var (
	trailingZeros = regexp.MustCompile(`(:\d\d)\.0+$`)
	beforeChrist  = regexp.MustCompile(`^(.*) \(BC\)(.*)$`)
)

// fromSource rewrites the forms that only a source prints.
func fromSource(sqlType, text string) (string, error) {
	switch {
	case strings.HasSuffix(sqlType, "[]"):
		return arrayAsJSON(strings.TrimSuffix(sqlType, "[]"), text)
	case sqlType == "money":
		text = strings.Replace(text, "$", "", 1)
	case sqlType == "character(4)": // A cast to text drops the padding.
		text = fmt.Sprintf("%-4s", text)
	case sqlType == "inet": // A cast to text adds a host's mask.
		text = strings.TrimSuffix(text, "/128")
	case sqlType == "hstore":
		text = "{" + strings.ReplaceAll(strings.ReplaceAll(text, `"=>`, `":`), ":NULL", ":null") + "}"
	case sqlType == "bit(12)" && len(text) < 12: // MySQL's, in hex
		bits, err := strconv.ParseUint(text, 16, 12)
		return fmt.Sprintf("%012b", bits), err
	case sqlType == "point":
		return pointAsText(text)
	}
	return fromWarehouse(sqlType, text)
}

// fromWarehouse removes only differences of spelling: nothing here rounds or cuts a value.
func fromWarehouse(sqlType, text string) (string, error) {
	switch {
	case strings.HasSuffix(sqlType, "[]"), sqlType == "jsonb", sqlType == "hstore":
		return compactJSON(text)
	case isBinary(sqlType):
		return strings.ToLower(strings.TrimPrefix(text, `\x`)), nil
	case sqlType == "point":
		return storedPoint(text)
	case sqlType == "real", sqlType == "float", strings.HasPrefix(sqlType, "double"):
		f, err := strconv.ParseFloat(text, 64)
		return fmt.Sprint(f), err
	case sqlType == "boolean", sqlType == "bit(1)", sqlType == "tinyint(1)":
		b, err := strconv.ParseBool(text)
		return fmt.Sprint(b), err
	case sqlType == "interval":
		return strings.NewReplacer("months", "mons", "+", "").Replace(text), nil
	case sqlType == "timestamp(6)": // MySQL's, an instant
		text = strings.TrimSuffix(text, "+00")
		fallthrough
	case strings.HasPrefix(sqlType, "time"), strings.HasPrefix(sqlType, "date"):
		return beforeChrist.ReplaceAllString(trailingZeros.ReplaceAllString(text, "$1"), "$1$2 BC"), nil
	}
	return text, nil
}

// compactJSON sorts keys and drops spacing, and keeps every digit.
func compactJSON(text string) (string, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return "", err
	}
	compact, err := json.Marshal(value)
	return string(compact), err
}

func arrayAsJSON(element, literal string) (string, error) {
	if literal == "{}" {
		return "[]", nil
	}
	const null = "\x00" // CSV does not say which of NULL and "NULL" it met.
	items, err := csv.NewReader(strings.NewReader(strings.ReplaceAll(literal[1:len(literal)-1], ",NULL", ","+null))).Read()
	if err != nil {
		return "", err
	}
	for i, item := range items {
		switch element {
		case "integer", "bigint", "numeric(6,2)", "double precision":
		case "boolean":
			items[i] = fmt.Sprint(item == "t")
		case "timestamp with time zone":
			items[i] = strconv.Quote(strings.NewReplacer(" ", "T", "+00", "Z").Replace(item))
		default:
			items[i] = strconv.Quote(item)
		}
		if item == null {
			items[i] = "null"
		}
	}
	return compactJSON("[" + strings.Join(items, ",") + "]")
}

// pointAsText reads PostgreSQL's "(x,y)", or MySQL's SRID and well-known binary in hex.
func pointAsText(text string) (string, error) {
	if strings.HasPrefix(text, "(") {
		return text, nil
	}
	wkb, err := hex.DecodeString(strings.TrimPrefix(text, "00000000"))
	if err != nil {
		return "", err
	}
	return wkbPoint(wkb)
}

func storedPoint(text string) (string, error) {
	var point struct {
		X, Y float64
		WKB  string
	}
	if err := json.Unmarshal([]byte(text), &point); err != nil {
		return "", err
	}
	wkb, err := base64.StdEncoding.DecodeString(point.WKB)
	if err != nil {
		return "", err
	}
	spelled, err := wkbPoint(wkb)
	if err == nil && spelled != fmt.Sprintf("(%v,%v)", point.X, point.Y) {
		err = fmt.Errorf("x and y are not %s", spelled)
	}
	return spelled, err
}

func wkbPoint(wkb []byte) (string, error) {
	var point struct {
		Order uint8
		Kind  uint32
		X, Y  float64
	}
	_, err := binary.Decode(wkb, binary.LittleEndian, &point)
	return fmt.Sprintf("(%v,%v)", point.X, point.Y), err
}
