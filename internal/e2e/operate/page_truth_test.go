package operate

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

// stopAtRename sends a row, and then one in which city is called town.
func stopAtRename(r *rig.Rig, table debeziumsim.Table) {
	before := r.Writer(table).Insert(row{1, "Lyon"})
	after := r.Writer(table.Rename("city", "town")).Insert(row{2, "Oslo"})
	r.Send(0, before, after)
}

// run runs statements in the page.
func (b browser) run(statements string) {
	b.T.Helper()
	eval[bool](b, "{"+statements+"}; true")
}

// awaitRefresh returns once the page shows a later time.
func (b browser) awaitRefresh() {
	b.T.Helper()
	b.await(fmt.Sprintf(`document.querySelector(".top p").textContent != %q`, b.texts(".top p")[0]))
}

func TestStatusPageUpdatesAroundASelection(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	b := newBrowser(t, r)
	configure(r, "")
	r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}))
	m := r.Start()
	r.Flows()
	b.do(chromedp.Navigate(urlOf(m)))
	b.run(`getSelection().selectAllChildren(document.querySelector(".name"))`)

	r.Command(0, "pipeline", "pause", rig.Pipeline)
	b.await(`document.querySelector(".pill.paused") && document.title == "main paused · driftgate"`)
	assert.Equal(t, "public.people", eval[string](b, `getSelection().toString()`))

	r.Resume()
	b.await(`document.querySelector(".pill.running") && !document.querySelector(".stop")`)
	assert.Equal(t, "public.people", eval[string](b, `getSelection().toString()`))
}

func TestTitleOfABackgroundTabTellsOfAPauseAndOfTheMembersEnd(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	b := newBrowser(t, r)
	configure(r, "")
	b.do(chromedp.Navigate(urlOf(r.Start())))
	b.run(`Object.defineProperty(document, "hidden", {value: true})`)

	r.Command(0, "pipeline", "pause", rig.Pipeline)
	b.await(`document.title == "main paused · driftgate"`)
	r.Stop()
	b.await(`document.title == "no answer · driftgate"`)
}

func TestFocusFollowsItsCommandOrGoes(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	b := newBrowser(t, r)
	configure(r, "", "pause_scope: table")
	for _, name := range []string{"a", "b", "c"} {
		stopAtRename(r, rig.Table(name, rig.Column("city", debeziumsim.Text)))
	}
	m := r.Start()
	stops := r.Settle()
	b.do(chromedp.Navigate(urlOf(m)))
	b.run(`document.querySelectorAll(".stop")[1].querySelector("button").focus()`)

	r.Resume("--table", stops[0].Table, "--accept")
	b.await(`document.querySelectorAll(".stop").length == 2`)
	assert.Equal(t, stops[1].Choices[0].Command, eval[string](b, `document.activeElement.previousElementSibling.textContent`))

	r.Resume("--table", stops[1].Table, "--accept")
	b.await(`document.querySelectorAll(".stop").length == 1`)
	assert.Equal(t, "BODY", eval[string](b, `document.activeElement.tagName`))
}

// cutBroker makes the broker hang up on every request, until restore.
func cutBroker(r *rig.Rig) (restore func()) {
	var restored atomic.Bool
	r.Broker.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		r.Broker.KeepControl()
		if restored.Load() {
			return nil, nil, false
		}
		return nil, errors.New("the broker is down"), true
	})
	return func() { restored.Store(true) }
}

func TestLagIsKeptAndMarkedAsOldWhileTheBrokerIsDown(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	b := newBrowser(t, r)
	configure(r, "")
	w := r.Writer(people)
	m := r.Start()
	r.Flows()
	r.Command(0, "pipeline", "pause", rig.Pipeline)
	for id := range 40 {
		r.Send(0, w.Insert(row{id, "Lyon"}))
	}
	b.use(1100, "light")
	b.do(chromedp.Navigate(urlOf(m)))
	// A lag of 40 on a scale of 50 is a fifth of the way down the plot.
	const plotted = `[...document.querySelectorAll(".lag polyline")].flatMap(line => [...line.points].map(p => p.y))`
	b.await(`document.querySelector(".lag b").textContent == "40" && ` + plotted + `.at(-1) == 20`)
	assert.False(t, gjson.Get(get(t, urlOf(m)+"/status"), "0.lag_stale").Exists())

	restore := cutBroker(r)
	defer restore()
	// The plot gains a point every 2 seconds, so these outlast the member's session of 10.
	b.await(`document.querySelector(".lag polyline.old")?.points.length > 7`)
	b.capture("outage")
	assert.Contains(t, b.texts(".lag figcaption")[0], "Last known lag 40 records")
	assert.Equal(t, []string{"40"}, b.texts(".table .old"))
	assert.True(t, eval[bool](b, plotted+`.every((y, i, all) => i == 0 || y <= all[i - 1])`), "the plot does not fall")
	reported := gjson.Get(get(t, urlOf(m)+"/status"), "0")
	assert.EqualValues(t, 40, reported.Get("lag").Int())
	assert.True(t, reported.Get("lag_stale").Bool())

	restore()
	b.await(`document.querySelector(".lag figcaption").textContent.startsWith("Lag 40 records")`)
}

func TestHistoryShowsHowEachDriftWasResolvedAfterARestart(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	b := newBrowser(t, r)
	configure(r, "")
	stopAtRename(r, people)
	r.Stops(control.ReasonSchemaDrift)
	r.Resume("--rename", "city=town")
	renamed := people.Rename("city", "town")
	r.Send(0, r.Writer(renamed.Rename("town", "place")).Insert(row{3, "Rome"}))
	r.Stops(control.ReasonSchemaDrift)
	r.Resume("--drop", "town")
	r.Send(0, r.Writer(renamed.Drop("town")).Insert(row{4}))
	r.Stops(control.ReasonSchemaDrift)
	r.Resume("--keep", "place")
	r.Flows()

	r.Stop()
	m := r.Start()
	r.Flows()
	b.use(1100, "light")
	b.do(chromedp.Navigate(urlOf(m)))
	b.run(`document.getElementById("main/public.people").open = true`)
	b.awaitRefresh()
	b.capture("history")
	changes := []string{"− place text", "− town text", "+ place text", "city → town text", "first seen, with 2 columns"}
	assert.Equal(t, changes, b.texts(".history code"))
	assert.Equal(t, []string{"kept", "dropped", "added", "renamed"}, b.texts(".history .action"))
	assert.Subset(t, b.texts(".history .rule"), []string{"resume --keep", "resume --drop", "resume --rename"})
}
