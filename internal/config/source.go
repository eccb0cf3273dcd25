package config

import (
	"time"
)

// Database names the one that a pipeline's connector reads.
type Database struct {
	Type string `yaml:"type" required:"true" enum:"postgres,mysql" doc:"The kind of database."`
	DSN  Secret `yaml:"dsn" required:"true" doc:"A connection URL, for a role that only reads. A replica will do."`
}

// Verify says when a pipeline's tables are compared with their source, besides whenever one is in doubt.
type Verify struct {
	Every         time.Duration `yaml:"every" doc:"How often to compare each table, such as 24h. Default: only when it is in doubt."`
	Repair        bool          `yaml:"repair" doc:"Write the rows that differ, with nobody asking."`
	RowsPerSecond int           `yaml:"rows_per_second" doc:"The most rows that a member or a command reads from the source in a second. Default: 50000."`
}

const defaultRowsPerSecond = 50_000

func (v *validator) verify(at []string, p *Pipeline) {
	_, given := v.lines[pathKey(under(at, "verify"))]
	v.check(!given || p.Database != nil, under(at, "verify"), "there is nothing to compare with; add `source` to the pipeline")
	v.check(p.Verify.RowsPerSecond > 0, under(at, "verify", "rows_per_second"), "give a number above 0")
}

// NeedSource fails if a pipeline has none, or a variable of it is unset.
func (c *Config) NeedSource(p *Pipeline) error {
	at := c.pathOf(p)
	if p.Database == nil {
		return Faults{c.source.fault(at, "there is nothing to compare with; add to the pipeline: source: {type: postgres, dsn: \"${SOURCE_DSN}\"}")}
	}
	return c.need(under(at, "source")...)
}
