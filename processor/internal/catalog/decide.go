package catalog

import (
	"fmt"
	"maps"
	"slices"

	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// decide gives each finding its action: the operator's choice, or else the
// policy's, unless the destination shows that there is nothing left to stop for.
func (j *judge) decide() Verdict {
	var v Verdict
	for i := range j.findings {
		f := &j.findings[i]
		if !f.Renamed {
			f.Rule = j.ruleFor(f)
			j.guardKey(f)
		}
	}
	j.findUnguarded()
	for _, f := range j.findings {
		v.Action = policy.Stronger(v.Action, f.Action)
	}
	if v.Action == "" && len(j.findings) > 0 {
		v.Action = policy.Log
	}
	j.refuseUnusedChoices()
	v.Findings, v.Refusal = j.findings, j.refusal
	return v
}

func (j *judge) ruleFor(f *Finding) policy.Rule {
	if rule, ok := j.chosen(f); ok {
		f.Chosen = true
		return rule
	}
	if f.Old != nil && f.Kind != schemas.DescriptionChanged {
		if id, known := j.base.SlotOf(*f.Old); known && id == 0 {
			return policy.Rule{Action: policy.Ignore, Source: "the column is ignored"}
		}
	}
	if f.Old != nil && f.RenamedTo == "" && f.Kind != schemas.DescriptionChanged && j.isMispredicted(f) {
		return policy.Rule{Action: policy.Apply, Source: "no record has had the column as the source's catalog led to expect"}
	}
	rule := j.Policy.Decide(f.Change)
	if asRename := j.Policy.Rules[schemas.ColumnRenamed]; f.Proven && asRename.Action.Blocks() {
		rule = asRename
		f.AsRename = true
	}
	if !f.InDestination && !f.Proven { // An approved rename is applied by now, and one that is not is no approved drop.
		rule = j.approved(f, rule)
	}
	resuming := j.Resolution != nil
	if !rule.Action.Blocks() || !resuming && (rule.Action == policy.Fail || j.Policy.Mode == policy.ModeStrict) {
		return rule
	}
	if mended, ok := j.mended(f); ok {
		f.Chosen = true
		return mended
	}
	if action := safeAction(f); resuming && j.Resolution.Accept && action != "" && rule.Action != policy.Reject {
		return policy.Rule{Action: action, Source: "resume --accept"}
	}
	return rule
}

// approved lets no column in that may be an excluded one.
func (j *judge) approved(f *Finding, rule policy.Rule) policy.Rule {
	over := j.Approvals.Over(rule, Approvable(f.Change, j.shape))
	if f.Replaces != "" && over.Action != policy.Ignore || f.Kind == schemas.KeyChanged && j.rekeyObstacle() != "" {
		return rule
	}
	return over
}

// isMispredicted reports whether a finding may be no change of the source's, but a wrong guess at what the connector sends.
func (j *judge) isMispredicted(f *Finding) bool {
	if !slices.Contains(j.base.Prediction.Columns, f.Old.Name) || f.InDestination {
		return false
	}
	// Unless the catalog has shown another change since, which is then the source's.
	o := j.State.Observed[j.stream]
	return o != nil && o.only(f.Old.Name) != nil && o.only(f.Old.Name).Changed <= j.base.Prediction.At
}

// chosen finds the operator's own choice for a finding.
func (j *judge) chosen(f *Finding) (policy.Rule, bool) {
	r := j.Resolution
	if r == nil {
		return policy.Rule{}, false
	}
	dropped, added, retyped := f.Kind == schemas.ColumnDropped, f.Kind == schemas.ColumnAdded, isTypeChange(f.Kind)
	for _, choice := range []struct {
		flag    string
		columns []string
		suits   bool
		action  policy.Action
	}{
		{"--keep", r.Keep, dropped || retyped, policy.Keep},
		{"--keep", r.Keep, added, policy.Apply},
		{"--empty", r.Empty, dropped, policy.Empty},
		{"--ignore", r.Ignore, added || retyped, policy.Ignore},
		{"--drop", r.Drop, dropped, policy.Apply},
		{"--retype", r.Retype, retyped, policy.Apply},
	} {
		if choice.suits && slices.Contains(choice.columns, f.Column()) {
			return policy.Rule{Action: choice.action, Source: "resume " + choice.flag}, true
		}
	}
	return policy.Rule{Action: policy.Apply, Source: "resume --rekey"}, r.Rekey && f.Kind == schemas.KeyChanged
}

// safeAction is the action that destroys no data and lets no secret through, if there is one.
func safeAction(f *Finding) policy.Action {
	switch {
	case f.Kind == schemas.KeyChanged || f.Replaces != "":
		return ""
	case f.Kind == schemas.ColumnDropped || f.Kind == schemas.TypeNarrowed:
		return policy.Keep
	case f.Kind == schemas.TypeChanged:
		return policy.Split
	}
	return policy.Apply
}

// PrintsAlike reports whether a column becomes the text that any warehouse makes of it. Converting it then loses no value, and ends equal to the source.
func PrintsAlike(c schemas.Change) bool {
	return (c.Old.Type.Kind == schemas.Int || c.Old.Type.Kind == schemas.UUID) && c.New.Type.Kind == schemas.Text
}

// mended reports whether someone has already made the destination fit a change of the source.
func (j *judge) mended(f *Finding) (policy.Rule, bool) {
	done := policy.Rule{Action: policy.Apply, Source: "the destination has this change already"}
	switch {
	case f.InDestination || f.Replaces != "" || j.Live[""] == nil:
	case f.Kind == schemas.ColumnAdded:
		return done, j.liveColumn(*f.New) != nil
	case f.Kind == schemas.ColumnDropped:
		id, known := j.base.SlotOf(*f.Old)
		if known && j.liveColumn(*f.Old) == nil && id != 0 {
			return done, true
		}
		return policy.Rule{Action: policy.Keep, Source: "the destination has its replacement"}, j.Resolution != nil && j.replaced(f)
	case isTypeChange(f.Kind):
		live := j.liveColumn(*f.New)
		if live == nil {
			break
		}
		// A warehouse that stores both types alike shows no sign of a person's consent, until a resume.
		altered := !live.Type.Same(j.Dialect.Store(f.Old.Type)) || j.Resolution != nil
		stored := j.Dialect.Store(f.New.Type)
		return done, altered && (live.Type.Same(stored) || f.Kind != schemas.TypeNarrowed && live.Type.Holds(stored))
	}
	return done, false
}

// replaced reports whether a person has added the column that takes a dropped one's place.
func (j *judge) replaced(dropped *Finding) bool {
	var adds, drops int
	var present []string
	for _, f := range j.findings {
		switch {
		case f.Renamed || f.InDestination:
		case f.Kind == schemas.ColumnDropped:
			drops++
		case f.Kind == schemas.ColumnAdded:
			if adds++; j.liveColumn(*f.New) != nil {
				present = append(present, f.New.Name)
			}
		}
	}
	return slices.Contains(present, dropped.RenamedTo) || len(present) == adds && adds >= drops
}

// guardKey stops what would leave rows with no whole key to be found by.
func (j *judge) guardKey(f *Finding) {
	inKey := f.New != nil && slices.Contains(j.shape.Key, f.New.Name)
	rekeying := j.Resolution != nil && j.Resolution.Rekey
	switch {
	case inKey && f.Kind == schemas.ColumnAdded && f.Action == policy.Ignore && rekeying:
		f.Rule = policy.Rule{Action: policy.Apply, Source: "resume --rekey"}
	case inKey && (f.Action == policy.Ignore || f.Action == policy.Split):
		f.Rule = policy.Rule{Action: policy.Pause, Source: fmt.Sprintf("%s, but %s cannot apply to a key column", f.Source, f.Action)}
	case f.Kind == schemas.KeyChanged && f.Action == policy.Apply:
		if why := j.rekeyObstacle(); why != "" {
			j.refusal = why + "; use `driftgate table rebuild --from-snapshot`"
		}
	}
}

func (j *judge) rekeyObstacle() string {
	for _, name := range j.shape.Key {
		if id, known := j.base.SlotOf(j.shape.Columns[j.shape.Find(name)]); known && id == 0 {
			return fmt.Sprintf("the new key's column '%s' is ignored", name)
		}
	}
	switch {
	case j.State.Rebuild != nil || j.Policy.WriteMode == policy.Append || !j.State.Exists():
	case len(j.shape.Key) == 0:
		return "the source's table has no key now, and the destination holds one row for each key"
	case len(j.State.Key) == 0:
		return "the destination was appended to with no key"
	case len(j.State.Tables) > 1:
		return "the child tables hold the old key"
	}
	return ""
}

// refuseUnusedChoices keeps a mistyped or misplaced choice from passing as a plain resume.
func (j *judge) refuseUnusedChoices() {
	r := j.Resolution
	if r == nil {
		return
	}
	for _, choice := range []struct {
		flag    string
		columns []string
	}{
		{"--keep", r.Keep}, {"--empty", r.Empty}, {"--ignore", r.Ignore}, {"--drop", r.Drop},
		{"--retype", r.Retype}, {"--rename", slices.Sorted(maps.Keys(r.Rename))},
	} {
		for _, column := range choice.columns {
			used := slices.ContainsFunc(j.findings, func(f Finding) bool {
				return f.Column() == column && (f.Source == "resume "+choice.flag || f.Action.Blocks() && slices.Contains(j.shape.Key, column))
			})
			if !used {
				j.refusal = fmt.Sprintf("no open change of column '%s' is resolved by %s as given", column, choice.flag)
			}
		}
	}
}
