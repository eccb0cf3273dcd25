// Package plan decodes the records of one table. Compile walks a key schema and a
// value schema once. It finds the row, in an envelope or flattened, names its
// columns, and lists the steps that read them. Decode runs those steps on each record.
//
// Compile refuses what no record could get right, such as two columns of one name.
// Decode's errors name a column or a field and never a value, and they leave the
// Plan fit for the next record. Decoding Avro allocates nothing once the event and
// the arena have grown. A Plan serves one goroutine.
package plan
