// Package codec gives one column its type, and the function that reads its values.
// A Chooser picks the Codec from the field's Avro type, its logical type and what
// Debezium says of the source's column. Anything nested becomes JSON.
//
// Every type gets a codec: one that is unknown is read as it is on the wire, with
// a notice. Read takes exactly one value from the Cursor, and reports a bad one in
// the Cursor's Err. It never rounds a value. It does not check the declared length
// of text or bytes, which is the sink's to do.
package codec
