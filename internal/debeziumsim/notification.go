package debeziumsim

import (
	"context"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

const notificationSchema = `{"type":"record","name":"Notification","namespace":"io.debezium.connector.common","fields":[` +
	`{"name":"id","type":"string"},{"name":"type","type":"string"},{"name":"aggregate_type","type":"string"},` +
	`{"name":"additional_data","type":{"type":"map","values":"string"}},{"name":"timestamp","type":"long"}],` +
	`"connect.version":1,"connect.name":"io.debezium.connector.common.Notification"}`

// ScanCompleted returns the notification that the incremental snapshot which a signal asked for has read so many rows of the writer's table.
func (w *Writer) ScanCompleted(ctx context.Context, topic, signal string, rows int) (*kgo.Record, error) {
	id, err := w.connector.register(ctx, topic+"-value", notificationSchema)
	if err != nil {
		return nil, err
	}
	b := appendText(appendText(appendText(appendFrame(nil, id), signal), "TABLE_SCAN_COMPLETED"), "Incremental Snapshot")
	data := []string{"scanned_collection", w.Topic[len(w.connector.prefix)+1:], "total_rows_scanned", strconv.Itoa(rows), "status", "SUCCEEDED"}
	b = appendLong(b, int64(len(data)/2))
	for _, text := range data {
		b = appendText(b, text)
	}
	now := w.connector.Now()
	return &kgo.Record{Topic: topic, Value: appendLong(appendLong(b, 0), now.UnixMilli()), Timestamp: now}, nil
}
