package doctor

import (
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/processor/policy"
)

// checkNames finds settings that apply to nothing. A misspelt exclusion lets a secret through.
func (d *doctor) checkNames(p *config.Pipeline, topics []string, tables []table) {
	if len(topics) == 0 {
		return
	}
	var names []string
	for _, topic := range topics {
		route, _ := p.Route(topic)
		names = append(names, route.Table)
	}
	unmatched := p.Unmatched(names)
	met := map[string]bool{}
	for _, t := range tables {
		look := func(what string, patterns, names []string) {
			for _, pattern := range patterns {
				met[what+pattern] = met[what+pattern] || slices.ContainsFunc(names, policy.Table{Excluded: []string{pattern}}.Excludes)
			}
		}
		sent := slices.Concat(t.shape.Excluded, t.arrays)
		for _, c := range t.shape.Columns {
			sent = append(sent, c.Name, strings.ReplaceAll(c.Name, "_", "."))
		}
		look("excluded column ", t.policy.Excluded, t.shape.Excluded)
		look("masked column ", t.policy.Masked, sent)
	}
	for setting, found := range met {
		if !found {
			unmatched = append(unmatched, setting)
		}
	}
	slices.Sort(unmatched)
	d.addFor(unmatched, Warning, "names", "some settings match no table or column that the pipeline reads",
		"check their spelling; for a table or column that is yet to come, do nothing")
}
