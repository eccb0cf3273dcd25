// Package formats tests records that a transform or a converter has reshaped, with captures from real Debezium.
package formats
