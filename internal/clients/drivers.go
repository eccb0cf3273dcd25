package clients

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/sinks"
)

// driver is one type of sink.
type driver struct {
	// open fails for a wrong setting, and never for a warehouse that is out of reach.
	open func(context.Context, config.Sink) (sinks.Sink, error)
	// batchBytes, if not 0, is the size of a full batch, for a warehouse whose transactions cost much.
	batchBytes int
	dialect    sinks.Dialect
	// errLocked is set for a sink that is a file, which one process holds at a time. It is open's error while another does.
	errLocked error
}

// drivers has the sinks of this build, by type. Each adds itself, in a file that build tags can leave out.
var drivers = map[string]driver{}

// HasSink reports whether this build has a type of sink.
func HasSink(sinkType string) bool { return drivers[sinkType].open != nil }

func driverOf(p *config.Pipeline) (driver, error) {
	if p.Sink.Type == config.NoSink {
		return driver{}, fmt.Errorf("pipeline %s has no sink, since a program of your own runs it; keep it in a configuration of its own, for monitor, events and pipeline", p.Name)
	}
	if !HasSink(p.Sink.Type) {
		return driver{}, fmt.Errorf("pipeline %s: this build has no %s sink; use one made with CGO_ENABLED=1 and no build tags", p.Name, p.Sink.Type)
	}
	return drivers[p.Sink.Type], nil
}

// OtherEngine tells how to query a sink that runs no SQL, which only Iceberg's does not.
func OtherEngine(s config.Sink) string {
	const advice = "Iceberg has no engine of its own, so query the tables with "
	if s.Path == "" {
		return advice + "one that reads a REST catalog, such as Spark, Trino, DuckDB or PyIceberg, and give it the sink's catalog and warehouse"
	}
	return fmt.Sprintf(advice+`Spark or PyIceberg, as in: load_catalog("driftgate", uri=%q).load_table("public.orders").scan().to_arrow()`, "sqlite:///"+filepath.Join(s.Path, "catalog.db"))
}

// SinkTraits is what a pipeline must know of its type of sink to read Kafka for it.
type SinkTraits struct {
	// BatchBytes is the size of a full batch, or 0 for the subscriber's default.
	BatchBytes int
	// IsFile marks a sink that one process holds at a time.
	IsFile bool
}

// TraitsOf describes a pipeline's type of sink. It fails if this build lacks that type.
func TraitsOf(p *config.Pipeline) (SinkTraits, error) {
	d, err := driverOf(p)
	return SinkTraits{BatchBytes: d.batchBytes, IsFile: d.errLocked != nil}, err
}
