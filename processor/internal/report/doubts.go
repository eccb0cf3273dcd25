package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
)

// doubt words a doubt with its ways out, the likeliest first.
func (t Table) doubt(state *catalog.State, d catalog.Doubt) control.Doubt {
	worded := control.Doubt{Summary: d.Text}
	if last := state.Audit.Last; d.Text == catalog.Diverged.Text && last != nil {
		worded.Summary += ": " + last.String()
	}
	if d.Advice != "" {
		worded.Summary += "; " + d.Advice
	}
	accept := fmt.Sprintf("driftgate table accept %s %s", control.Quote(t.Pipeline), control.Quote(t.Route.ID))
	offer := func(effect string, flags ...string) {
		worded.Choices = append(worded.Choices, control.Choice{Command: strings.Join(append([]string{accept}, flags...), " "), Effect: effect})
	}
	if t.CanRepair && !d.Standing {
		worded.Choices = append(worded.Choices, t.offerRepair())
	}
	switch {
	case d.Guess.Prune && strings.Contains(d.Text, "snapshot"):
		offer("remove them, once a snapshot of the whole table has ended", "--prune")
	case d.Guess.Prune:
		offer("remove them", "--prune")
	case len(d.Guess.Rename) > 0:
		offer("carry the values over, if that is so", flagsOf("--rename", d.Guess.Rename)...)
	case len(d.Guess.Fill) > 0:
		offer("give them the value that they have there", flagsOf("--fill", d.Guess.Fill)...)
	}
	worded.Choices = append(worded.Choices, t.offerSnapshot(state))
	offer("take the table as it is")
	return worded
}

func flagsOf(flag string, pairs map[string]string) (flags []string) {
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		flags = append(flags, flag+" "+control.Quote(key+"="+pairs[key]))
	}
	return flags
}

// offerSnapshot is how any table gets the source's rows again. A rebuild that would lose history must be forced.
func (t Table) offerSnapshot(state *catalog.State) control.Choice {
	if lost := state.LostBySnapshot(); lost != "" {
		return control.Choice{Command: t.RebuildCommand() + " --from-snapshot --force", Effect: "fill it afresh, giving up " + lost}
	}
	return control.Choice{Command: t.RebuildCommand() + " --from-snapshot", Effect: "fill it afresh"}
}

// Mending is a clause with that offer.
func (t Table) Mending(state *catalog.State) string { return clause(t.offerSnapshot(state)) }

func clause(c control.Choice) string { return fmt.Sprintf("to %s, run: %s", c.Effect, c.Command) }

// line is a doubt with its ways out, as one sentence.
func line(d control.Doubt) string {
	parts := []string{d.Summary}
	for _, choice := range d.Choices {
		parts = append(parts, clause(choice))
	}
	return strings.Join(parts, "; ")
}
