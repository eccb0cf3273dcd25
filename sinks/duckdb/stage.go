//go:build cgo

package duckdb

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	driver "github.com/duckdb/duckdb-go/v2"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// stageFunction is the table function through which a statement reads a batch.
// Unlike the appender it needs no table, and takes values without boxing them.
const stageFunction = "_dg_stage"

// stages holds, by number, the stages that statements are reading.
type stages struct {
	last atomic.Int64
	live sync.Map
}

func (s *stages) register(conn *sql.Conn) error {
	number, err := driver.NewTypeInfo(driver.TYPE_BIGINT)
	if err != nil {
		return err
	}
	return driver.RegisterTableUDF(conn, stageFunction, driver.ChunkTableFunction{
		Config: driver.TableFunctionConfig{Arguments: []driver.TypeInfo{number}},
		BindArguments: func(_ map[string]any, args ...any) (driver.ChunkTableSource, error) {
			stage, ok := s.live.Load(args[0])
			if !ok {
				return nil, errors.New("there is no such batch")
			}
			return newScan(stage.(*sqlgen.Stage))
		},
	})
}

// offer lets statements read the stage, until withdraw is called.
func (s *stages) offer(stage *sqlgen.Stage) (load sqlgen.Load, withdraw func()) {
	number := s.last.Add(1)
	s.live.Store(number, stage)
	selected := make([]string, len(stage.Fields))
	for i, f := range stage.Fields {
		selected[i] = f.Name()
		if f.Role == sqlgen.Data {
			selected[i] = fromStaged(f.Name(), f.Type, nativeName(stage.Rows, f.Column)) + " AS " + f.Name()
		}
	}
	from := fmt.Sprintf("(SELECT %s FROM %s(%d))", strings.Join(selected, ", "), stageFunction, number)
	return sqlgen.Load{Stage: stage, From: from}, func() { s.live.Delete(number) }
}

func nativeName(rows *sinks.Rows, column int) string {
	wanted := rows.Columns[column]
	if at := slices.IndexFunc(rows.Table.Columns, func(c sinks.Column) bool { return build.SameName(c.Name, wanted.Name) }); at >= 0 {
		return rows.Table.Columns[at].Native
	}
	return build.Native(wanted.Type)
}

// stagedType is the primitive that carries a kind. The driver's own conversions wrap and round.
func stagedType(kind schemas.Kind) driver.Type {
	switch kind {
	case schemas.Bool, schemas.Int, schemas.Date, schemas.Timestamp, schemas.TimestampTZ:
		return driver.TYPE_BIGINT
	case schemas.Float:
		return driver.TYPE_DOUBLE
	case schemas.Bytes:
		return driver.TYPE_BLOB
	case schemas.Interval:
		return driver.TYPE_INTERVAL
	}
	return driver.TYPE_VARCHAR
}

// stagedInt is the BIGINT that carries v: for TIMESTAMP_NS, nanoseconds.
func stagedInt(t schemas.Type, v schemas.Value) int64 {
	if n := v.Int(); t.Scale > microDigits && n != schemas.Infinity && n != schemas.NegativeInfinity {
		return n*1000 + int64(v.Nanos())
	}
	return v.Int()
}

// fromStaged turns an expression of the staged type into one of the column's.
func fromStaged(expr string, t schemas.Type, native string) string {
	var finite string
	switch {
	case t.Of != "":
		return fromStagedArray(expr, native)
	case t.Kind == schemas.Date:
		finite = "DATE '1970-01-01' + " + sqlgen.Cast(expr, "INTEGER")
	case t.Kind == schemas.Timestamp && t.Scale > microDigits:
		finite = "make_timestamp_ns(" + expr + ")"
	case t.Kind == schemas.Timestamp:
		finite = "make_timestamp(" + expr + ")"
	case t.Kind == schemas.TimestampTZ:
		finite = "make_timestamptz(" + expr + ")"
	default:
		return sqlgen.Cast(expr, native)
	}
	return fmt.Sprintf("CASE %s WHEN %d THEN %s WHEN %d THEN %s ELSE %s END", expr,
		schemas.Infinity, sqlgen.Cast("'infinity'", native),
		schemas.NegativeInfinity, sqlgen.Cast("'-infinity'", native), sqlgen.Cast(finite, native))
}

// scan feeds a stage to one statement.
type scan struct {
	stage   *sqlgen.Stage
	columns []driver.ColumnInfo
	left    []int32
	scratch []byte
}

func newScan(stage *sqlgen.Stage) (*scan, error) {
	s := &scan{stage: stage}
	for _, f := range stage.Fields {
		info, err := driver.NewTypeInfo(stagedType(f.Type.Kind))
		if err != nil {
			return nil, err
		}
		s.columns = append(s.columns, driver.ColumnInfo{Name: f.Name(), T: info})
	}
	return s, nil
}

func (s *scan) ColumnInfos() []driver.ColumnInfo { return s.columns }
func (s *scan) Init()                            { s.left = s.stage.Picked }

func (s *scan) Cardinality() *driver.CardinalityInfo {
	return &driver.CardinalityInfo{Cardinality: uint(len(s.stage.Picked)), Exact: true}
}

func (s *scan) FillChunk(chunk driver.DataChunk) error {
	picked := s.left[:min(len(s.left), driver.GetDataChunkCapacity())]
	s.left = s.left[len(picked):]
	for column := range s.stage.Fields {
		if _, unread := chunk.GetVector(column); unread != nil {
			continue // the driver would ignore its values too, but only after making an error for each
		}
		if err := s.fillColumn(chunk, column, picked); err != nil {
			return err
		}
	}
	return chunk.SetSize(len(picked))
}

func (s *scan) fillColumn(chunk driver.DataChunk, column int, picked []int32) (err error) {
	f := &s.stage.Fields[column]
	staged, clock := stagedType(f.Type.Kind), f.Type.Kind == schemas.Time || f.Type.Kind == schemas.TimeTZ
	for row, i := range picked {
		switch v := s.stage.Value(f, i); {
		case v.State() != schemas.Present:
			err = chunk.SetValue(column, row, nil)
		case staged == driver.TYPE_BIGINT:
			err = driver.SetChunkValue(chunk, column, row, stagedInt(f.Type, v))
		case staged == driver.TYPE_DOUBLE:
			err = driver.SetChunkValue(chunk, column, row, v.Float())
		case staged == driver.TYPE_INTERVAL:
			err = driver.SetChunkValue(chunk, column, row, driver.Interval{Months: v.Months(), Days: v.Days(), Micros: v.Int()})
		case f.Type.Of != "":
			err = driver.SetChunkValue(chunk, column, row, stagedArray(f.Type, v))
		case clock:
			s.scratch = appendClock(s.scratch[:0], v)
			err = driver.SetChunkValue(chunk, column, row, s.scratch)
		default:
			err = driver.SetChunkValue(chunk, column, row, v.Bytes())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// appendClock writes no zone: DuckDB reads no Z in a time, and the session's is UTC.
func appendClock(b []byte, v schemas.Value) []byte {
	return schemas.AppendFormat(b, schemas.Type{Kind: schemas.Time}, v)
}
