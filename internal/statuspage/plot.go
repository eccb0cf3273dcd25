package statuspage

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	sampleEvery = 2 * time.Second
	// A plot spans all that was sampled, within these bounds.
	minSpan, maxSpan = time.Minute, 15 * time.Minute
	// The size of a plot's viewBox in page.html.
	plotWidth, plotHeight = 600, 100
)

type sample struct {
	at time.Time
	Progress
}

// trend is a pipeline's recent samples.
type trend struct {
	mu      sync.Mutex
	samples []sample
}

func (t *trend) lastLag() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.samples) == 0 {
		return 0
	}
	return t.samples[len(t.samples)-1].Lag
}

func (t *trend) add(s sample) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Nothing can be measured in an outage, and tables that the member loses to one would look caught up.
	if s.LagStale && len(t.samples) > 0 {
		s.Lag = max(s.Lag, t.samples[len(t.samples)-1].Lag)
	}
	t.samples = append(slices.DeleteFunc(t.samples, func(old sample) bool { return s.at.Sub(old.at) > maxSpan }), s)
}

func (t *trend) plots() (lag, rate plot) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var lags, rates []point
	for i := 1; i < len(t.samples); i++ {
		before, s := t.samples[i-1], t.samples[i]
		age := t.samples[len(t.samples)-1].at.Sub(s.at)
		lags = append(lags, point{age, float64(s.Lag), s.LagStale})
		rates = append(rates, point{age, float64(s.Events-before.Events) / max(s.at.Sub(before.at), time.Millisecond).Seconds(), false})
	}
	return plotOf(lags), plotOf(rates)
}

type point struct {
	age   time.Duration
	value float64
	// old marks a value that is carried over from before an outage.
	old bool
}

// stretch has the points of an SVG polyline, whose values are all old or all measured.
type stretch struct {
	Points string
	Old    bool
}

// plot has a line, the points of the polygon under it, and the labels of its axes.
type plot struct {
	Line []stretch
	Area string
	Top  float64
	Span time.Duration
}

// plotOf draws points, which are oldest first.
func plotOf(points []point) plot {
	if len(points) == 0 {
		return plot{Top: roundUp(0), Span: minSpan}
	}
	oldest := max(minSpan, points[0].age)
	var top float64
	for _, p := range points {
		top = max(top, roundUp(p.value))
	}
	x := func(p point) float64 { return plotWidth * (1 - p.age.Seconds()/oldest.Seconds()) }
	places := make([]string, len(points))
	for i, p := range points {
		places[i] = fmt.Sprintf("%.1f,%.1f", x(p), plotHeight*(1-p.value/top))
	}
	area := fmt.Sprintf("%s %d,%d %.1f,%d", strings.Join(places, " "), plotWidth, plotHeight, x(points[0]), plotHeight)
	return plot{Line: stretchesOf(points, places), Area: area, Top: top, Span: oldest}
}

// stretchesOf cuts a line where its values turn old or fresh. Each stretch begins where the last one ends.
func stretchesOf(points []point, places []string) (line []stretch) {
	first := 0
	for i, p := range points {
		if i+1 < len(points) && points[i+1].old == p.old {
			continue
		}
		line = append(line, stretch{Points: strings.Join(places[first:i+1], " "), Old: p.old})
		first = i
	}
	return line
}

// roundUp gives the next number such as 10, 20, 50 or 100.
func roundUp(value float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(max(value, 10))))
	for _, factor := range []float64{1, 2, 5} {
		if value <= factor*unit {
			return factor * unit
		}
	}
	return 10 * unit
}
