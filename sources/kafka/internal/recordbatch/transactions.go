package recordbatch

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// transactions follows a response's aborted transactions from batch to batch.
type transactions struct {
	upcoming []abortedTransaction // by first offset
	aborting map[int64]bool       // the producers that are inside an aborted transaction
}

func newTransactions(aborted []abortedTransaction) transactions {
	slices.SortFunc(aborted, func(a, b abortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return transactions{upcoming: aborted}
}

// advance must be called with each batch in turn, and its decompressed body.
func (t *transactions) advance(batch *kmsg.RecordBatch, body []byte) {
	for len(t.upcoming) > 0 && t.upcoming[0].FirstOffset < endOf(batch) {
		if t.aborting == nil {
			t.aborting = map[int64]bool{}
		}
		t.aborting[t.upcoming[0].ProducerID] = true
		t.upcoming = t.upcoming[1:]
	}
	if batch.Attributes&attrControl != 0 && isAbortMarker(body) {
		delete(t.aborting, batch.ProducerID)
	}
}

// isCommittedData is false for transaction markers and for aborted batches.
func (t *transactions) isCommittedData(batch *kmsg.RecordBatch) bool {
	if batch.Attributes&attrControl != 0 {
		return false
	}
	return batch.Attributes&attrTransactional == 0 || !t.aborting[batch.ProducerID]
}

// isAbortMarker reads a control record. Its key is a version and a type, and type 0 is an abort.
func isAbortMarker(body []byte) bool {
	var marker kmsg.Record
	err := marker.ReadFrom(body)
	return err == nil && len(marker.Key) >= 4 && binary.BigEndian.Uint16(marker.Key[2:]) == 0
}
