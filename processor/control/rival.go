package control

import (
	"fmt"
	"slices"
	"strings"
)

// ending is how a stop that offered choices was resolved.
type ending struct {
	Command int64
	// Choices are the command's, as Resolution.choices writes them, and Summary is its answer's.
	Choices string
	Summary string
}

// choices writes what r decides, so that equal decisions give equal text. It is empty if r decides nothing.
func (r Resolution) choices() string {
	r.DryRun = false
	flags := slices.Sorted(slices.Values(r.Flags()))
	if len(flags) > 1 { // Alone, it stands for the choice that destroys no data.
		flags = slices.DeleteFunc(flags, func(flag string) bool { return flag == "--force" })
	}
	return strings.Join(slices.Compact(flags), " ")
}

// contradicts reports whether r asks for something else than the choices of another resume.
func (r Resolution) contradicts(choices string) bool {
	own := r.choices()
	return own != "" && own != choices
}

// refusal tells the sender of a contradicting resume what was done instead.
func (e ending) refusal() string {
	choices := e.Choices
	if choices == "" {
		choices = "no choice"
	}
	return fmt.Sprintf("command %d had already resolved this stop with %s (%s); this command changed nothing", e.Command, choices, e.Summary)
}

// refuseIfRivalled refuses a new task whose stop an earlier resume is yet to resolve with other choices.
// It does not wait for that one's outcome, since with no member running the sender would never hear of it.
func (p *Pipeline) refuseIfRivalled(task *Task) {
	if !task.awaitsOwner() {
		return
	}
	for _, earlier := range p.Tasks {
		if earlier.Stop.ID != task.Stop.ID || !earlier.awaitsOwner() {
			continue
		}
		choices := earlier.Command.choices()
		if choices != "" && task.Command.contradicts(choices) {
			task.Outcome = Refused
			task.Summary = fmt.Sprintf("command %d came first, and is to resolve this stop with %s; if that is refused, send this one again",
				earlier.Command.Offset, choices)
			return
		}
	}
}

// awaitsOwner reports whether the table's owner is yet to carry the task out in earnest.
func (t Task) awaitsOwner() bool { return t.Outcome == "" && !t.Command.DryRun }

// overtake settles the other tasks of a stop that an answer has just lifted.
func (p *Pipeline) overtake(stop, answer Message) {
	end := ending{Command: *answer.Command, Choices: p.Choices[*answer.Command], Summary: answer.Summary}
	// A stop with no owner ends in one way only, so no choice can contradict that.
	offeredChoices := !isOwnerless(stop)
	if offeredChoices {
		p.Endings[stop.ID] = end
	}
	for i := range p.Tasks {
		task := &p.Tasks[i]
		switch {
		case task.Stop.ID != stop.ID:
		case offeredChoices && task.Command.contradicts(end.Choices):
			task.Outcome = Refused
			task.Summary = end.refusal()
		case task.Outcome != Refused:
			task.Outcome = Done
			task.Summary = fmt.Sprintf("command %d had already resolved this stop", end.Command)
		}
	}
}

// settleLate gives the outcome of a resume that finds no open stop. Those that it
// names may have been resolved between the sender's look at them and its message.
func (p *Pipeline) settleLate(resume Message) []Task {
	for _, id := range resume.Stops {
		end, resolved := p.Endings[id]
		if resolved && resume.contradicts(end.Choices) {
			return settled(resume, Refused, end.refusal())
		}
	}
	return settled(resume, Done, "nothing to resume")
}
