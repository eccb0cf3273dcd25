// Package connect turns what Kafka Connect's JSON converter writes into Avro, so
// that one decoder serves both. Parse gives the tree that an Avro converter would
// have given, and a Transcoder rewrites each payload in Avro's binary encoding.
//
// It checks that a payload has the form of its schema, and leaves the meaning of
// the values to the decoder. A Transcoder serves one goroutine.
package connect
