package report

import (
	"fmt"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
)

// Verified tells of a comparison that has changed what is known of the table, and answers the task, if there is one.
func (t Table) Verified(before, after *catalog.State, v control.Verification, task *control.Task) (messages []control.Message) {
	notice := func(reason control.Reason) {
		m := t.Notice(reason, t.Route.Table+": "+v.String(), v.At.String())
		m.Verification = &v
		if reason == control.ReasonDiverged {
			m.Choices = []control.Choice{t.offerRepair()}
		}
		messages = append(messages, m)
	}
	switch was, is := before.IsOpen(catalog.Diverged.Text), after.IsOpen(catalog.Diverged.Text); {
	case is && !was:
		notice(control.ReasonDiverged)
	case v.Result == control.Mended:
		notice(control.ReasonRepaired)
	case was && !is:
		notice(control.ReasonEqual)
	}
	if task != nil {
		outcome := control.Done
		if task.Command.Verification == nil && !v.Result.IsEqual() {
			outcome = control.Refused
		}
		answer := Answer(t.Member, *task, outcome, v.String())
		answer.Verification = &v
		messages = append(messages, answer)
	}
	return messages
}

func (t Table) offerRepair() control.Choice {
	command := fmt.Sprintf("driftgate verify %s --table %s --repair", control.Quote(t.Pipeline), control.Quote(t.Route.ID))
	return control.Choice{Command: command, Effect: "mend it from the source"}
}

// addAudit completes a table's health.
func addAudit(health *control.Health, state *catalog.State) {
	health.Diverged = state.IsOpen(catalog.Diverged.Text)
	health.Verification = state.Audit.Last
	health.Unverified = state.Audit.Obstacle
	if c := state.Audit.UnderWay; c != nil {
		health.Verifying = &control.VerificationProgress{Rows: c.SoFar.Rows, Expected: c.Expected}
	}
}
