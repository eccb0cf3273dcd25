//go:build stack

package bench

import (
	"bytes"
	"encoding/binary"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"
)

const (
	bareBatch = 50_000
	bareTable = `(id bigint, seq int, quantity int, status text, email text, note text, total numeric(12,2), score float8, active boolean, placed timestamp)`
)

// encodedBatch is the input of two binary COPYs.
type encodedBatch struct{ fresh, changed []byte }

// barePostgres loads rows that are already folded, sorted and encoded. It copies new keys straight in, and updates the others from a stage.
func (s *site) barePostgres(b *testing.B, w *workload, batches []encodedBatch) float64 {
	db, drop := s.newWarehouse(b)
	defer drop()
	var updates []string
	for _, f := range fields {
		updates = append(updates, f.name+" = stage."+f.name)
	}
	copyInto := func(table string, data []byte) {
		_, err := db.conn.PgConn().CopyFrom(b.Context(), bytes.NewReader(data), "COPY "+table+" FROM STDIN (FORMAT binary)")
		require.NoError(b, err)
	}
	began := time.Now()
	db.exec("CREATE TABLE t0 " + strings.Replace(bareTable, "bigint", "bigint PRIMARY KEY", 1) + " WITH (fillfactor = 80)")
	db.exec("CREATE TEMPORARY TABLE stage " + bareTable + " ON COMMIT DELETE ROWS")
	db.exec("SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off")
	for _, batch := range batches {
		db.exec("BEGIN")
		copyInto("t0", batch.fresh)
		copyInto("stage", batch.changed)
		db.exec("UPDATE t0 SET " + strings.Join(updates, ", ") + " FROM stage WHERE t0.id = stage.id")
		db.exec("COMMIT")
	}
	rate := float64(w.events) / time.Since(began).Seconds()
	w.verify(b, db.query)
	return rate
}

func encodeForCopy(b *testing.B, w *workload, size int) (batches []encodedBatch) {
	types := pgtype.NewMap()
	oids := []uint32{
		pgtype.Int8OID, pgtype.Int4OID, pgtype.Int4OID, pgtype.TextOID, pgtype.TextOID, pgtype.TextOID,
		pgtype.NumericOID, pgtype.Float8OID, pgtype.BoolOID, pgtype.TimestampOID,
	}
	encode := func(rows []folded) []byte {
		data := []byte("PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00")
		for _, row := range rows {
			data = binary.BigEndian.AppendUint16(data, baseWidth)
			for i, value := range rowOf(row.id, row.seq, baseWidth) {
				if oids[i] == pgtype.NumericOID {
					value = pgtype.Numeric{Int: big.NewInt(int64(row.seq)), Exp: -2, Valid: true}
				}
				at := len(data)
				var err error
				if data, err = types.Encode(oids[i], pgtype.BinaryFormatCode, value, append(data, 0, 0, 0, 0)); err != nil {
					b.Fatal(err)
				}
				binary.BigEndian.PutUint32(data[at:], uint32(len(data)-at-4))
			}
		}
		return append(data, 0xff, 0xff)
	}
	for _, batch := range w.foldedBatches(size) {
		firstNew := slices.IndexFunc(batch, func(row folded) bool { return row.isNew })
		batches = append(batches, encodedBatch{encode(batch[firstNew:]), encode(batch[:firstNew])})
	}
	return batches
}
