package decide

import (
	"fmt"
	"maps"
	"slices"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// File is the schema of a file to load.
type File struct {
	Name     string
	Shape    schemas.Shape
	Expanded map[string]bool
}

// Rejection is why files cannot be loaded.
type Rejection struct {
	// File is the index of the one that is to blame, or AllFiles.
	File  int
	Cause error
}

// AllFiles blames the files alike.
const AllFiles = -1

func (r *Rejection) Error() string { return r.Cause.Error() }

// Loadable returns what keeps any file from being loaded into the table, or nil.
func Loadable(f Facts, replace bool) error {
	f.Emptied = f.Emptied && !replace
	if p := f.ownProblem(); p != nil {
		return fmt.Errorf("%s cannot be loaded: %s; start a member, and resume the stop that it makes", f.Route.Table, p.summary)
	}
	return nil
}

// Join returns the shape that has the columns of all the files, or a *Rejection. name is
// the table or the topic that they are of. With no key, they take the table's.
func Join(f Facts, name string, key []string, files []File) (catalog.Sighting, error) {
	seen := catalog.Sighting{Record: control.Origin{Topic: catalog.FileStream}, Name: catalog.SourceName{Topic: name}, Expanded: map[string]bool{}}
	accepted := f.State.Last(f.State.AnyTopic(catalog.FileStream))
	if accepted != nil && len(key) == 0 {
		key = accepted.Shape.Key
	}
	for i, file := range files {
		seen.Shape.Key = keyWithin(key, file.Shape, f.Policy.Renames)
		if len(seen.Shape.Key) < len(key) {
			return seen, &Rejection{i, fmt.Errorf("it lacks a column of the key %q, or that is excluded", key)}
		}
		for _, c := range file.Shape.Columns {
			if at := seen.Shape.Find(c.Name); at < 0 {
				seen.Shape.Columns = append(seen.Shape.Columns, c)
			} else if earlier := seen.Shape.Columns[at].Type; !earlier.Same(c.Type) {
				return seen, &Rejection{i, fmt.Errorf("column '%s' is %s here and %s in an earlier file", c.Name, c.Type, earlier)}
			}
		}
		seen.Shape.Excluded = append(seen.Shape.Excluded, file.Shape.Excluded...)
		maps.Copy(seen.Expanded, file.Expanded)
	}
	seen.Shape.Excluded = slices.Compact(slices.Sorted(slices.Values(seen.Shape.Excluded)))
	return seen, guardSecrets(files, seen.Shape.Excluded, accepted)
}

// guardSecrets rejects a file that may have another's excluded column under a new name, which joining them would hide.
func guardSecrets(files []File, excluded []string, accepted *catalog.Entry) error {
	for _, name := range excluded {
		carrier := files[slices.IndexFunc(files, func(f File) bool { return slices.Contains(f.Shape.Excluded, name) })]
		for i, file := range files {
			for _, c := range schemas.Diff(carrier.Shape, file.Shape) {
				if c.Replaces != "" && (accepted == nil || accepted.Shape.Find(c.Column()) < 0) {
					return &Rejection{i, fmt.Errorf("column '%s' may be the excluded '%s' of %s under a new name", c.Column(), c.Replaces, carrier.Name)}
				}
			}
		}
	}
	return nil
}

// Load decides on the joined shape of some files: a Change or a Refuse, with its Verdict.
func Load(f Facts, seen catalog.Sighting) Decision {
	c := f.caseOf(seen)
	if c.Live == nil {
		return needTables(c.Names())
	}
	c.Policy.Rules[schemas.TableAdded] = policy.Rule{Action: policy.Apply, Source: "load names it"}
	v := catalog.Judge(c)
	event := f.report().Drift(c, v)
	if v.Next == nil {
		return Decision{Kind: Refuse, Verdict: &event}
	}
	v.Next.Revision++
	d := f.change(v.Next, v.Steps)
	d.Verdict = &event
	if len(v.Findings) > 0 {
		event.ID += fmt.Sprintf("-%d", v.Next.Revision)
		d.Messages = []control.Message{event}
	}
	return d
}

// LoadCaveat says what an operator would not expect of a load that has succeeded, or is empty.
func LoadCaveat(f Facts, replace bool) string {
	switch {
	case f.Policy.WriteMode == policy.Append:
	case len(f.State.Key) == 0:
		return "; they are appended, since the table has no key (--key gives a new table one)"
	case f.DeadLetters > 0 && !replace:
		return "; the table has dead letters, and a replay would put them over these rows"
	}
	return ""
}
