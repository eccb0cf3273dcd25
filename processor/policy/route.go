package policy

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Route says which table a topic feeds.
type Route struct {
	// Table is the table's name in the policy: the last two parts of the topic's
	// name, or the name under which the topic is declared a shard.
	Table string
	// ID tells the table from others in the bookkeeping. It is Table, or the
	// topic where the destination template keeps tables of one name apart.
	ID string
}

// Route finds the table that a topic feeds. It reports false for an excluded table.
func (p Policy) Route(topic string) (Route, bool) {
	parts := strings.Split(topic, ".")
	table := strings.Join(parts[max(0, len(parts)-2):], ".")
	if p.excludesTable(table) {
		return Route{}, false
	}
	for _, name := range slices.Sorted(maps.Keys(p.Tables)) {
		if pattern := p.Tables[name].Shards; pattern != "" {
			if matched, _ := regexp.MatchString(anchored(pattern), topic); matched {
				return Route{Table: name, ID: name}, !p.excludesTable(name)
			}
		}
	}
	if template := p.For(table).Destination; strings.Contains(template, "{topic}") || strings.Contains(template, "{db}") {
		return Route{Table: table, ID: topic}, true
	}
	return Route{Table: table, ID: table}, true
}

// Lists reports whether a topic is one that the table's shards pattern names, or the table has no such pattern.
func (t Table) Lists(topic string) bool {
	matched, _ := regexp.MatchString(anchored(t.Shards), topic)
	return matched || t.Shards == ""
}

func (p Policy) excludesTable(table string) bool {
	return slices.ContainsFunc(p.ExcludeTables, func(pattern string) bool { return Match(pattern, table) })
}

func anchored(pattern string) string { return "^(?:" + pattern + ")$" }
