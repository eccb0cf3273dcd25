// Package schematest builds schemas and records for the tests of schemas and its
// internal packages, and decodes them through the public API.
package schematest
