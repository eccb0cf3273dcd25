package catalog

import (
	"fmt"
	"maps"
	"slices"

	"github.com/driftgate/driftgate/processor/policy"
)

// SetupOf returns what a table that is created under a policy must remember of it.
func SetupOf(p policy.Table, source SourceName) Setup {
	setup := Setup{Template: p.Destination, WriteMode: p.WriteMode, Sharded: p.Shards != "", Origin: source}
	if p.Locked {
		setup.Lock = &p
	}
	return setup
}

// Conflict says how a policy contradicts the table's setup, or is empty.
func (s *State) Conflict(p policy.Table) string {
	differs := func(setting string, was, now string) string {
		return fmt.Sprintf("it was created with %s %s, and the configuration now has %s", setting, was, now)
	}
	switch setup := s.Setup; {
	case !s.Exists():
	case setup.WriteMode != p.WriteMode && (len(s.Key) > 0 || p.WriteMode != policy.Append): // With no key it is a log already.
		return differs("write_mode", string(setup.WriteMode), string(p.WriteMode))
	case setup.Template != p.Destination:
		return differs("destination", setup.Template, p.Destination)
	case setup.Sharded != (p.Shards != ""):
		return "shards were declared or removed since it was created"
	case setup.Lock != nil:
		was, now := lockedSettings(*setup.Lock), lockedSettings(p)
		for _, setting := range slices.Sorted(maps.Keys(was)) {
			if was[setting] != now[setting] {
				return "its policy is locked: " + differs(setting, was[setting], now[setting])
			}
		}
	}
	return s.maskConflict(p)
}

// lockedSettings spells out what decides the fate of a table's data.
func lockedSettings(p policy.Table) map[string]string {
	settings := map[string]string{
		"lock_policy":       fmt.Sprint(p.Locked),
		"schema_drift_mode": string(p.Mode),
		"on_bad_record":     string(p.OnBadRecord),
		"exclude_columns":   fmt.Sprint(slices.Sorted(slices.Values(p.Excluded))),
		"mask_columns":      fmt.Sprint(slices.Sorted(slices.Values(p.Masked))),
		"renames":           fmt.Sprint(p.Renames),
		"key":               fmt.Sprint(p.Key),
		"nested":            fmt.Sprint(p.Nested),
	}
	for kind, rule := range p.Rules {
		settings["the rule for "+string(kind)] = string(rule.Action)
	}
	return settings
}
