// Package schemas is driftgate's model of source tables: column types, the
// difference between two shapes of a table, and the decoding of Avro and
// Connect JSON records into typed values. It does no I/O.
//
// To decode, parse a topic's schemas with [ParseAvro] or [ParseConnect], and
// [Compile] them into a [Plan]. The plan gives the table's [Shape], and turns
// each record into an [Event] with a [Value] for each column. [Diff] lists what
// changed between two shapes, and [Converter] carries a value to another [Type].
package schemas

// The work is done under internal. Each package imports only those listed before it:
//
//	scalar    one value: how it is held, written as text, parsed and converted
//	avro      a schema as a tree of types, and Avro's binary encoding
//	connect   Connect's JSON schemas and payloads, rewritten as Avro's
//	debezium  what Debezium's names, parameters and metadata mean
//	codec     one column: its type, and how to read its values
//	plan      one table: its columns, and how to read its records
//
// The public types are declared here and not as aliases, which would hide their
// fields and methods from the documentation. So scalar, debezium and plan repeat
// those that they need, and mirror_test.go checks that the two sides agree.
