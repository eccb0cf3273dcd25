package statuspage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// shownChoices is how many of a stop's ways out are shown unfolded, unless only one would be left.
const shownChoices = 2

// urgency is the order of pipelines and tables on the page.
var urgency = []status.State{status.Failed, status.Paused, status.Stopped, status.Retrying, status.Silent, status.Diverged, status.Degraded, status.Incomplete, status.Running}

func byUrgency(a, b status.State) int {
	return cmp.Compare(slices.Index(urgency, a), slices.Index(urgency, b))
}

type pageView struct {
	Member    string
	Now       time.Time
	Pipelines []pipelineView
}

type pipelineView struct {
	status.Pipeline
	// LagUnknown is set if the brokers are out of reach, and the member has seen no lag at all.
	LagUnknown        bool
	LagPlot, RatePlot plot
	Open              []stopView
	Rows              []tableView
}

type stopView struct {
	control.Message
	// Key is unique on the page, where a stop shows in each pipeline that it holds.
	Key  string
	Diff []diffRow
	// Others are folded away, so that the plots and the tables stay in sight.
	Likeliest, Others []control.Choice
}

type tableView struct {
	status.Table
	LagStale bool
	Policy   policy.Table
	// History is newest first, and empty unless this member holds the table. Columns are those of its first entry.
	History []revisionView
	Columns []schemas.Column
}

func (p *Page) view(ctx context.Context) pageView {
	page := pageView{Member: p.member, Now: time.Now()}
	for i, s := range p.Status(ctx) {
		v := p.pipelineView(&p.pipelines[i], s)
		v.LagPlot, v.RatePlot = p.trends[i].plots()
		page.Pipelines = append(page.Pipelines, v)
	}
	slices.SortStableFunc(page.Pipelines, func(a, b pipelineView) int { return byUrgency(a.Status, b.Status) })
	return page
}

func (p *Page) pipelineView(settings *config.Pipeline, s status.Pipeline) pipelineView {
	histories := p.source.Histories(s.Name)
	lagSeen := slices.ContainsFunc(s.Tables, func(t status.Table) bool { return !t.LagUnknown })
	v := pipelineView{Pipeline: s, LagUnknown: s.LagStale && s.Lag == 0 && !lagSeen}
	for _, stop := range s.Stops {
		var accepted schemas.Shape
		for _, revision := range histories[stop.TableKey()] {
			if stop.Pipeline == s.Name && stop.Record != nil && revision.Record.Topic == stop.Record.Topic {
				accepted = revision.Shape
			}
		}
		open := stopView{Message: stop, Key: s.Name + "/" + stop.ID, Diff: diffOf(accepted, stop.Changes), Likeliest: stop.Choices}
		if len(stop.Choices) > shownChoices+1 {
			open.Likeliest, open.Others = stop.Choices[:shownChoices], stop.Choices[shownChoices:]
		}
		v.Open = append(v.Open, open)
	}
	for _, t := range s.Tables {
		row := tableView{Table: t, LagStale: s.LagStale, Policy: settings.For(t.Name)}
		row.History = historyOf(histories[t.ID], p.verdicts.of(s.Name, t.ID))
		if len(row.History) > 0 {
			row.Columns = row.History[0].Shape.Columns
		}
		v.Rows = append(v.Rows, row)
	}
	slices.SortStableFunc(v.Rows, func(a, b tableView) int { return byUrgency(a.Status, b.Status) })
	return v
}

func count[T int64 | float64](n T) string {
	return message.NewPrinter(language.English).Sprintf("%d", int64(n))
}

func clock(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func ago(t time.Time) string { return span(max(time.Since(t), 0)) + " ago" }

func span(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h", d/time.Hour)
	default:
		return fmt.Sprintf("%d days", d/(24*time.Hour))
	}
}
