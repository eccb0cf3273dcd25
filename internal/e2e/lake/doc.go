// Package lake runs the daemon and the commands against Iceberg's own REST catalog and MinIO.
// PyIceberg and Iceberg's Java library read what it wrote. `make test-iceberg` runs it.
package lake
