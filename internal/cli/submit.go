package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// outcome is what became of a command.
type outcome struct {
	// Command is the command's offset on the control topic. It is absent if there was nothing to send.
	Command *int64 `json:"command,omitempty"`
	// Queued is set when the command still waits for a member.
	Queued bool `json:"queued"`
	// Stops are those that the command was aimed at, and Open those that are left after it.
	Stops   []control.Message `json:"stops"`
	Answers []control.Message `json:"answers"`
	Open    []control.Message `json:"open"`
}

// sender sends one command and waits for its answers.
type sender struct {
	*app
	timeout time.Duration
}

func (a *app) sender(cmd *cobra.Command) *sender {
	s := &sender{app: a}
	cmd.Flags().DurationVar(&s.timeout, "timeout", 2*time.Minute, "how long to wait for the answer")
	return s
}

func operator() string {
	host, _ := os.Hostname()
	if u, err := user.Current(); err == nil {
		return u.Username + "@" + host
	}
	return host
}

// send logs a command, and reports what became of it.
func (s *sender) send(ctx context.Context, c *config.Config, p *config.Pipeline, command control.Message) error {
	k, err := connect(ctx, c, nil)
	if err != nil {
		return err
	}
	defer k.Close()
	var stops []control.Message
	if command.Pipeline = p.Name; command.Type == control.Resume {
		if stops, err = s.aim(ctx, k, &command); err != nil {
			return err
		} else if len(stops) == 0 {
			return s.report(p, outcome{})
		}
	}
	if command.Table != "" && slices.Contains([]control.Type{control.Pause, control.Replay, control.Discard}, command.Type) {
		if err := s.checkTable(ctx, k, command); err != nil {
			return err
		}
	}
	o, err := s.submit(ctx, k, p, command)
	if o.Stops = stops; err != nil {
		if o.Command != nil {
			s.printAnswers(o)
		}
		return err
	}
	if command.All && command.Accept && !s.json {
		defer s.offerApproval(p, o.Answers, o.Stops)
	}
	return s.report(p, o)
}

// submit logs a command, and returns once it is answered or no member is there to do so.
func (s *sender) submit(ctx context.Context, k *clients.Cluster, p *config.Pipeline, command control.Message) (o outcome, err error) {
	command.Pipeline, command.By = p.Name, operator()
	writing, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	offset, err := k.Control.Submit(writing, command)
	if err != nil {
		return o, fmt.Errorf("%w; `driftgate events` shows whether the command was logged", err)
	}
	o.Command = &offset
	waited := s.await(ctx, k, p, offset)
	k.Control.View(func(state *control.State) { o.read(state, p.Name) })
	if waited != nil && o.Queued {
		return o, fmt.Errorf("command %d is not fully answered yet (%w); it stays queued, and `driftgate events` will show its outcome", offset, waited)
	}
	return o, nil
}

// offerApproval follows a resume of a whole migration, whose other tables the pause has kept from being judged.
func (s *sender) offerApproval(p *config.Pipeline, answers, stops []control.Message) {
	var rules []string
	for _, answer := range answers {
		i := slices.IndexFunc(stops, func(stop control.Message) bool { return stop.ID == answer.Stop })
		if answer.Outcome != control.Done || i < 0 || stops[i].Scope == policy.ScopeTable {
			continue
		}
		for _, change := range stops[i].Changes {
			if change.Action.Blocks() && (change.Kind == schemas.ColumnDropped || change.Kind == schemas.TypeNarrowed) {
				rules = append(rules, string(change.Kind)+"=keep")
			}
		}
	}
	if slices.Sort(rules); len(rules) > 0 {
		s.out.linef("Tables behind the pause may stop at the same change. To approve it for them:")
		s.out.linef("  driftgate pipeline allow %s %s --for 1h", control.Quote(p.Name), strings.Join(slices.Compact(rules), " "))
	}
}

// checkTable keeps a misspelt table from passing as done. One that is yet to come may be paused.
func (s *sender) checkTable(ctx context.Context, k *clients.Cluster, command control.Message) error {
	var names []string
	if err := k.View(ctx, func(state *control.State) {
		for id, m := range state.Pipeline(command.Pipeline).Tables {
			names = append(names, id, m.Table)
		}
	}); err != nil || slices.Contains(names, command.Table) {
		return err
	}
	problem := fmt.Sprintf("%s has no table %s yet%s", command.Pipeline, command.Table,
		config.Suggest(command.Table, slices.Compact(slices.Sorted(slices.Values(names)))))
	if command.Type != control.Pause {
		return usagef("%s", problem)
	}
	s.errOut.linef("%s %s", styled{yellow, "warning:"}, problem)
	return nil
}

// aim limits a resume to the stops that are open now, so that it cannot lift one that the operator has not seen.
func (s *sender) aim(ctx context.Context, k *clients.Cluster, resume *control.Message) (targets []control.Message, err error) {
	var open int
	if waited := k.View(ctx, func(state *control.State) {
		open = len(state.Pipeline(resume.Pipeline).Stops)
		targets, err = state.Pipeline(resume.Pipeline).Targets(*resume)
	}); waited != nil {
		return nil, waited
	}
	if err != nil {
		return nil, usagef("%v", err)
	}
	if len(targets) == 0 && open > 0 {
		return nil, &exit{exitPaused, fmt.Sprintf("%s has no stop of its own; `driftgate pipeline show %s` lists the open ones", resume.Table, resume.Pipeline)}
	}
	for _, stop := range targets {
		if resume.Stops = append(resume.Stops, stop.ID); !s.json {
			s.out.linef("%s %s", styled{dim, "stop   "}, stopLine(stop))
		}
	}
	return targets, nil
}

// await returns once the command is answered, or no member is there to answer it.
func (s *sender) await(ctx context.Context, k *clients.Cluster, p *config.Pipeline, command int64) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	// A member answers before it has joined its group, so the first look is at the answers.
	for patience := 300 * time.Millisecond; ctx.Err() == nil; patience = time.Second {
		attempt, cancel := context.WithTimeout(ctx, patience)
		_, err := k.Control.Await(attempt, p.Name, command)
		cancel()
		if err == nil {
			return nil
		}
		if group, err := k.Group(ctx, p); err == nil && len(group.Members) == 0 {
			return nil
		}
	}
	return ctx.Err()
}

func (o *outcome) read(state *control.State, pipeline string) {
	o.Answers, o.Open = slices.Clone(state.Answers(*o.Command)), slices.Clone(state.Pipeline(pipeline).Stops)
	for _, task := range state.Pipeline(pipeline).Tasks {
		if task.Command.Offset != *o.Command {
			continue
		}
		o.Queued = o.Queued || task.Outcome != control.Refused
		// The log alone decides these. A stop, though, is only lifted by a member's answer.
		if task.Outcome == control.Refused || task.Outcome != "" && task.Stop.ID == "" {
			o.Answers = append(o.Answers, task.Answer(task.Outcome, task.Summary))
		}
	}
}

func (s *sender) printAnswers(o outcome) {
	if s.json {
		o.Stops, o.Answers, o.Open = orEmpty(o.Stops), orEmpty(o.Answers), orEmpty(o.Open)
		_ = s.out.json(o) // the exit code tells the outcome even if nobody reads this
		return
	}
	for _, answer := range o.Answers {
		colour := map[control.Outcome]style{control.Done: green, control.Refused: red}[answer.Outcome]
		subject := ""
		if answer.Table != "" {
			subject = answer.Table + ": "
		}
		s.out.linef("%s %s%s", styled{cmp.Or(colour, yellow), fmt.Sprintf("%-7s", answer.Outcome)}, subject, answer.Summary)
		s.out.changes("        ", answer.Changes)
		s.out.ddl("        ", answer.DDL)
	}
}

func (s *sender) report(p *config.Pipeline, o outcome) error {
	s.printAnswers(o)
	switch {
	case s.json:
	case o.Command == nil:
		s.out.linef("%s has no open stop; there is nothing to resume.", p.Name)
	case o.Queued:
		s.out.linef("No member of %s is running, so the command is queued (offset %d) for the next `driftgate run`.", p.Name, *o.Command)
	case len(o.Stops) > 0 && len(o.Open) > 0:
		s.out.linef("%s still has %s; `driftgate pipeline show %s` lists the ways out.", p.Name, count(len(o.Open), "open stop"), p.Name)
	}
	return exitWith(o.exitCode())
}

func (o *outcome) exitCode() int {
	code := exitDone
	for _, answer := range o.Answers {
		if answer.Outcome != control.Refused {
			continue
		}
		code = max(code, exitPaused)
		if i := slices.IndexFunc(o.Stops, func(stop control.Message) bool { return stop.ID == answer.Stop }); i >= 0 {
			code = max(code, exitCodeOf(o.Stops[i]))
		}
	}
	return code
}
