// Package debezium knows Debezium's conventions: the names of its types, the
// parameters of type propagation, the metadata and log positions of each
// connector, its placeholders, and the records that hold no row.
//
// It reads no record. It is given a schema's nodes, or fields that have been read
// already, and says what they mean. It keeps no state.
package debezium
