package memsink

import (
	"fmt"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// dialect holds every name and value as it is, which keeps a test's model plain.
type dialect struct{}

func (dialect) Identifier(name string) string                { return name }
func (dialect) SameName(a, b string) bool                    { return a == b }
func (dialect) Check(sinks.Column) func(schemas.Value) error { return nil }

// Store changes only a decimal with a scale above its digits, whose values schemas.Parse does not read.
func (dialect) Store(t schemas.Type) schemas.Type {
	if t.Kind == schemas.Decimal && t.Size > 0 {
		t.Size = max(t.Size, t.Scale)
	}
	return t
}

// Statements describes each step in words, as the warehouse has no SQL.
func (dialect) Statements(steps []sinks.Step) []string {
	var all []string
	for _, step := range steps {
		statement := describeStep(step)
		if step.NewName != "" {
			statement += " to " + step.NewName
		}
		all = append(all, statement)
	}
	return all
}

func describeStep(step sinks.Step) string {
	if step.Column.Name == "" {
		return fmt.Sprintf("%s %s", step.Kind, step.Table)
	}
	return fmt.Sprintf("%s %s.%s", step.Kind, step.Table, step.Column.Name)
}
