package sidetopics

import (
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Scan is Debezium's word that a snapshot has read a table to its end.
type Scan struct {
	// Signal is the id of the signal that asked for the snapshot.
	Signal string
	// Rows counts those that were read. One that changed meanwhile is sent as that change, and not as a row of the snapshot.
	Rows int64
	// Ended is the notification's time in Kafka, and Seen when this member read it.
	Ended, Seen time.Time
}

// parseScan reads a notification, and names its table as schema.table. It reports false for any other news.
func parseScan(document []byte) (table string, scan Scan, ok bool) {
	notification := gjson.ParseBytes(document)
	data := notification.Get("additional_data")
	if status := data.Get("status").Str; notification.Get("type").Str != "TABLE_SCAN_COMPLETED" || status != "SUCCEEDED" && status != "EMPTY" {
		return "", Scan{}, false
	}
	parts := strings.Split(data.Get("scanned_collection").Str, ".")
	scan = Scan{Signal: notification.Get("id").Str, Rows: data.Get("total_rows_scanned").Int()}
	return strings.Join(parts[max(len(parts)-2, 0):], "."), scan, true
}
