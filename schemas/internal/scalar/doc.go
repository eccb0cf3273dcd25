// Package scalar handles one value: how it is held, written as text, parsed,
// checked against a type and converted to another. It knows no encoding of records.
//
// No function rounds, cuts or wraps a value. It fails instead, and its error never
// quotes the value. A Value may point into its input or into an Arena, and lasts
// only as long as they do.
package scalar
