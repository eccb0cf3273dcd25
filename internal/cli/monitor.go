package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/sources/kafka"
)

const clearScreen = "\x1b[H\x1b[2J"

func (a *app) monitorCommand() *cobra.Command {
	var watch, exitCode bool
	var interval time.Duration
	cmd := &cobra.Command{
		Use: "monitor", Short: "Show each pipeline's status, lag and rate", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if interval <= 0 {
				return usagef("--interval must be above zero")
			}
			if watch && exitCode {
				return usagef("--watch never ends, and --exit-code is for one look; give one of them")
			}
			c, err := config.Load(a.configFile)
			if err != nil {
				return err
			}
			k, err := connect(cmd.Context(), c, nil, kafka.ReadOnly())
			if err != nil {
				return err
			}
			defer k.Close()
			if watch {
				return a.watch(cmd.Context(), c, k, interval)
			}
			return a.monitor(cmd.Context(), c, k, exitCode)
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep it current; with --json, one array to a line")
	cmd.Flags().DurationVar(&interval, "interval", time.Second, "the time between two looks of --watch")
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit 3 if a pipeline is paused, and 4 if one has failed")
	return cmd
}

func statuses(ctx context.Context, c *config.Config, k *clients.Cluster) ([]status.Pipeline, error) {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	pipelines := make([]status.Pipeline, len(c.Pipelines))
	var asking errgroup.Group
	for i := range pipelines {
		asking.Go(func() (err error) {
			pipelines[i], err = k.Status(ctx, &c.Pipelines[i])
			return err
		})
	}
	return pipelines, asking.Wait()
}

func (a *app) monitor(ctx context.Context, c *config.Config, k *clients.Cluster, exitCode bool) error {
	pipelines, err := statuses(ctx, c, k)
	if err != nil {
		return err
	}
	if a.json {
		err = a.out.json(pipelines)
	} else {
		a.out.statuses(pipelines)
	}
	if err != nil || !exitCode {
		return err
	}
	worst := exitDone
	for _, p := range pipelines {
		worst = max(worst, exitCodeOf(p.Stops...))
	}
	return exitWith(worst)
}

func (a *app) watch(ctx context.Context, c *config.Config, k *clients.Cluster, interval time.Duration) error {
	for {
		// A short wait, so that an old picture never passes for the present.
		attempt, cancel := context.WithTimeout(ctx, max(5*time.Second, interval))
		pipelines, err := statuses(attempt, c, k)
		cancel()
		if ctx.Err() == nil {
			if _, err := a.out.Write(a.frame(pipelines, err)); err != nil {
				return err
			}
		}
		if !retry.Sleep(ctx, interval) {
			return nil
		}
	}
}

// frame draws one look of --watch, to be written at once.
func (a *app) frame(pipelines []status.Pipeline, failure error) []byte {
	var frame bytes.Buffer
	if a.json {
		if failure != nil {
			a.log.Warn("cannot reach Kafka", "error", failure)
		} else {
			_ = json.NewEncoder(&frame).Encode(pipelines) // a buffer takes anything
		}
		return frame.Bytes()
	}
	if a.out.terminal {
		frame.WriteString(clearScreen)
	}
	p := &printer{w: &frame, colour: a.out.colour, columns: a.out.columns}
	p.linef("%s", styled{dim, time.Now().Format(timeLayout)})
	if failure != nil {
		p.linef("%s %s", styled{red, "cannot reach Kafka:"}, failure)
	} else {
		p.statuses(pipelines)
	}
	return append(frame.Bytes(), '\n')
}

func stateCell(state status.State) styled {
	colour := yellow
	switch state {
	case status.Running:
		colour = green
	case status.Failed, status.Diverged:
		colour = red
	case status.Stopped:
		colour = dim
	}
	return styled{colour, "● " + string(state)}
}

// statuses puts each reason on its pipeline's line or, on a narrow terminal, under the table.
func (p *printer) statuses(pipelines []status.Pipeline) {
	inline := p.fits(statusRows(pipelines, true))
	p.table("", statusRows(pipelines, inline))
	var notes []row
	for _, s := range pipelines {
		if !inline && s.Reason != "" {
			notes = append(notes, row{{bold, s.Name + ":"}, {stateCell(s.Status).style, s.Reason}})
		}
		for _, note := range notesOn(s) {
			notes = append(notes, row{{bold, s.Name + ":"}, {plain, note}})
		}
	}
	if len(notes) > 0 {
		p.linef("")
		p.table("", notes)
	}
}

func statusRows(pipelines []status.Pipeline, withReasons bool) []row {
	rows := []row{cells(bold, "NAME", "SOURCE", "DESTINATION", "STATUS", "LAG", "EV/S")}
	for _, s := range pipelines {
		state := stateCell(s.Status)
		if withReasons && s.Reason != "" {
			state.text += "  " + s.Reason
		}
		r := append(cells(plain, s.Name, s.Source, s.Destination), state)
		rows = append(rows, append(r, cells(plain, strconv.FormatInt(s.Lag, 10), fmt.Sprintf("%.0f", s.EventsPerSecond))...))
	}
	return rows
}

// notesOn lists what a pipeline's line has no room for.
func notesOn(s status.Pipeline) (notes []string) {
	add := func(note string) {
		if note != s.Reason {
			notes = append(notes, note)
		}
	}
	for _, stop := range s.Stops {
		add(s.Explain(stop))
	}
	for _, outage := range s.Outages {
		add(outage.Component + ": " + outage.Summary)
	}
	for _, silence := range s.Silences {
		add(silence)
	}
	if s.Throttled {
		add("Kafka is throttling it; to read faster, raise its quota")
	}
	if verified := s.Verified(); verified != "" {
		add(verified)
	}
	return append(notes, groupNotes(s)...)
}

func groupNotes(s status.Pipeline) (notes []string) {
	if len(s.Members) == 0 && s.Status != status.Stopped {
		notes = append(notes, "no member is running")
	}
	if s.QueuedCommands > 0 {
		notes = append(notes, count(s.QueuedCommands, "queued command"))
	}
	for _, g := range s.PauseGroups {
		if g.Acknowledged {
			notes = append(notes, fmt.Sprintf("group %s has acknowledged the stop", g.Group))
		} else {
			notes = append(notes, fmt.Sprintf("group %s has not acknowledged the stop", g.Group))
		}
	}
	if s.PoliciesDiffer {
		var hashes []string
		for _, m := range s.Members {
			hashes = append(hashes, m.Name+" has "+m.PolicyHash)
		}
		notes = append(notes, "the members' policies differ: "+strings.Join(hashes, ", "))
	}
	return notes
}
