package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sources/kafka"
)

var (
	eventTypes = []string{
		string(control.SchemaDrift), string(control.Stop), string(control.Answer), string(control.Notice), string(control.Outage),
		string(control.Pause), string(control.Resume), string(control.Allow), string(control.Revoke), string(control.Replay),
		string(control.Rebuild), string(control.Accept), string(control.Verify), string(control.Discard), string(control.Prune), string(control.Remove),
		string(control.Malformed),
	}
	bookkeepingTypes = []string{
		string(control.TableStatus), string(control.Joined), string(control.Ack), string(control.Checkpoint), string(control.Alerted),
	}
)

type eventFilter struct {
	pipeline, table string
	types           []string
	since           time.Duration
	// from is fixed at the start, so that --follow drops no event for arriving late.
	from time.Time
}

func (f *eventFilter) prepare() error {
	if f.since < 0 {
		return usagef("--since takes how far to look back, as in 24h")
	}
	if f.since > 0 {
		f.from = time.Now().Add(-f.since)
	}
	if _, err := path.Match(f.table, ""); err != nil {
		return usagef("--table %q is not a valid glob; put a backslash before a bracket that is part of a name", f.table)
	}
	if len(f.types) == 0 {
		f.types = eventTypes
		return nil
	}
	valid := slices.Concat(eventTypes, bookkeepingTypes)
	for i, word := range f.types {
		if f.types[i] = strings.ToLower(word); !slices.Contains(valid, f.types[i]) {
			return usagef("%q is not a type of event%s", word, config.Suggest(word, valid))
		}
	}
	return nil
}

func (f *eventFilter) matches(m control.Message) bool {
	return slices.Contains(f.types, string(m.Type)) &&
		(f.pipeline == "" || f.pipeline == m.Pipeline) &&
		(f.table == "" || policy.Match(f.table, m.Table) || f.table == m.TableID) &&
		!m.Time.Before(f.from)
}

// inbox passes messages from the follower, which must not wait, to a terminal or pipe, which may.
type inbox struct {
	mu       sync.Mutex
	messages []control.Message
	arrived  chan struct{}
}

func (b *inbox) put(m control.Message) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.messages = append(b.messages, m)
	select {
	case b.arrived <- struct{}{}:
	default:
	}
}

func (b *inbox) take() (messages []control.Message) {
	b.mu.Lock()
	defer b.mu.Unlock()
	messages, b.messages = b.messages, nil
	return messages
}

func (a *app) eventsCommand() *cobra.Command {
	var filter eventFilter
	var follow bool
	cmd := &cobra.Command{
		Use: "events", Short: "Print the event log: drift, stops, commands and their answers", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.events(cmd.Context(), filter, follow) },
	}
	f := cmd.Flags()
	f.StringVar(&filter.pipeline, "pipeline", "", "only this pipeline")
	f.StringVar(&filter.table, "table", "", "only the tables that match this `GLOB`")
	f.StringSliceVar(&filter.types, "type", nil, "only these `TYPES`, such as schema_drift")
	f.DurationVar(&filter.since, "since", 0, "only those of the last `DURATION`, such as 24h")
	f.BoolVarP(&follow, "follow", "f", false, "keep printing new events; with --json, one object to a line")
	_ = cmd.RegisterFlagCompletionFunc("type", cobra.FixedCompletions(slices.Concat(eventTypes, bookkeepingTypes), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (a *app) events(ctx context.Context, filter eventFilter, follow bool) error {
	if err := filter.prepare(); err != nil {
		return err
	}
	c, err := config.Load(a.configFile)
	if err != nil {
		return err
	}
	box := inbox{arrived: make(chan struct{}, 1)}
	k, err := connect(ctx, c, func(m control.Message) {
		if filter.matches(m) {
			box.put(m)
		}
	}, kafka.ReadOnly())
	if err != nil {
		return err
	}
	defer k.Close()
	if _, err := c.Pipeline(filter.pipeline); err != nil && filter.pipeline != "" && !isLogged(k.Control, filter.pipeline) {
		return err
	}
	if !follow {
		k.Close() // which waits until the last message that was read has been observed
		messages := box.take()
		if a.json {
			return a.out.json(orEmpty(messages))
		}
		return a.printEvents(messages)
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-box.arrived:
			if err := a.printEvents(box.take()); err != nil {
				return err
			}
		}
	}
}

// isLogged reports whether a pipeline has ever run or been sent a command, perhaps from another file.
func isLogged(log *control.Follower, pipeline string) (logged bool) {
	log.View(func(s *control.State) {
		p := s.Pipeline(pipeline)
		logged = len(p.Members)+len(p.Tasks)+len(p.Stops) > 0
	})
	return logged
}

func (a *app) printEvents(messages []control.Message) error {
	for _, m := range messages {
		if a.json {
			if err := json.NewEncoder(a.out).Encode(m); err != nil {
				return err
			}
			continue
		}
		colour := map[control.Type]style{control.SchemaDrift: cyan, control.Stop: yellow, control.Outage: red, control.Malformed: red}[m.Type]
		a.out.linef("%s  %s  %s  %s", styled{dim, m.Time.Format(timeLayout)}, m.Pipeline, styled{colour, fmt.Sprintf("%-12s", m.Type)}, describe(m))
		if m.Type == control.SchemaDrift {
			a.out.changes("    ", m.Changes)
		}
	}
	return nil
}

// describe says in one line what a message means.
func describe(m control.Message) string {
	switch {
	case m.Type.IsCommand():
		return describeCommand(m)
	case m.Type == control.Answer:
		return fmt.Sprintf("command %d %s: %s", *m.Command, m.Outcome, strings.TrimPrefix(m.Table+": "+m.Summary, ": "))
	case m.Type == control.Stop || m.Type == control.Notice:
		return stopLine(m)
	case m.Type == control.Outage && m.Summary == "":
		return fmt.Sprintf("%s reaches the %s again", m.By, m.Component)
	case m.Type == control.Outage:
		return fmt.Sprintf("%s cannot reach the %s: %s", m.By, m.Component, m.Summary)
	case m.Type == control.Joined:
		return fmt.Sprintf("%s, with policy %s", m.By, m.PolicyHash)
	case m.Type == control.Ack:
		return fmt.Sprintf("group %s obeys %s", m.Group, m.Stop)
	case m.Type == control.TableStatus:
		return fmt.Sprintf("%s: %s, %s", m.Table, count(m.Health.DeadLetters, "dead letter"), count(len(m.Health.Incomplete), "gap"))
	}
	return cmp.Or(m.Summary, m.Table, m.ID)
}

func describeCommand(m control.Message) string {
	words := append([]string{m.Table, m.Decision, m.Summary, describeRules(m)}, m.Flags()...)
	for flag, set := range map[string]bool{"--all": m.All, "--from-snapshot": m.FromSnapshot, "--finish": m.Finish, "--prune": m.Prune} {
		if set {
			words = append(words, flag)
		}
	}
	for _, column := range slices.Sorted(maps.Keys(m.Fill)) {
		words = append(words, "--fill "+control.Quote(column+"="+m.Fill[column]))
	}
	words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
	return strings.TrimSuffix(fmt.Sprintf("command %d by %s: %s", m.Offset, cmp.Or(m.By, "an operator"), strings.Join(words, " ")), ": ")
}

func describeRules(allow control.Message) string {
	if len(allow.Rules)+len(allow.Approved) == 0 {
		return ""
	}
	var words []string
	if len(allow.Approved) > 0 {
		words = append(words, count(len(allow.Approved), "change"))
	}
	for _, kind := range slices.Sorted(maps.Keys(allow.Rules)) {
		words = append(words, fmt.Sprintf("%s=%s", kind, allow.Rules[kind]))
	}
	return strings.Join(words, " ") + " until " + allow.Until.Local().Format(timeLayout)
}
