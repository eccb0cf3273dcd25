// Package source tests comparing, mending and the catalog's watch, on a real PostgreSQL
// source. Its connector is simulated, or is a capture of Debezium on the same script.
package source
