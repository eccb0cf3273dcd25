// Package avro parses Avro schemas into trees of Nodes, and reads and writes the
// parts of Avro's binary encoding. It does not say what a value means.
//
// A tree never changes once it is parsed, so goroutines may share it. Schemas and
// records are untrusted: their size and depth are bounded, and the work of
// reading a record is bounded by its length. A Reader serves one goroutine.
package avro
