package doctor

import (
	"regexp"
	"slices"

	"github.com/driftgate/driftgate/schemas"
)

// partitionName matches the usual names of a partition, such as visits_2024, visits_p3 and visits_y2024m01, and captures the parent's.
var partitionName = regexp.MustCompile(`^(.+?)_[a-z]?\d[\d_a-z]*$`)

// checkPartitions finds PostgreSQL tables that look like partitions. No record says that a table is one.
func (d *doctor) checkPartitions(tables []table) {
	families := map[string][]table{}
	for _, t := range tables {
		if t.source != schemas.PostgresPosition {
			continue
		}
		parent := t.origin
		if parts := partitionName.FindStringSubmatch(t.origin); parts != nil {
			parent = parts[1]
		}
		families[parent] = append(families[parent], t)
	}
	var topics []string
	for parent, family := range families {
		for _, t := range family {
			routed := t.origin != parent && t.policy.Name == parent
			if routed || slices.ContainsFunc(family, func(other table) bool { return other.origin != t.origin && sameColumns(t, other) }) {
				topics = append(topics, t.topic)
			}
		}
	}
	slices.Sort(topics)
	d.addFor(topics, Note, "partitions",
		"these look like the partitions of a table: dropping, detaching or attaching one sends no event, and a topic of the parent's own gets only its snapshot",
		"if they are, publish them as one table, with ALTER PUBLICATION ... SET (publish_via_partition_root = true), "+
			"and DELETE a partition's rows before you truncate, drop or detach it")
}

func sameColumns(a, b table) bool {
	return slices.EqualFunc(a.shape.Columns, b.shape.Columns, func(x, y schemas.Column) bool { return x.Name == y.Name && x.Type == y.Type })
}
