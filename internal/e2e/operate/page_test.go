package operate

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

var screenshots = flag.String("screenshots", "", "a `folder` for pictures of the status page, after a minute of traffic")

// browser is one tab of a headless Chromium.
type browser struct {
	*rig.Rig
	ctx context.Context
}

func newBrowser(t *testing.T, r *rig.Rig) browser {
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program(t, "chromium", "chromium", "chromium-browser", "google-chrome")),
		chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		// Chromium calls home despite the flags below, and tests talk to loopback only.
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	}
	for _, name := range []string{"quic", "background-networking", "component-update", "sync", "dev-shm-usage"} {
		options = append(options, chromedp.Flag("disable-"+name, true))
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return browser{r, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.T.Helper()
	require.NoError(b.T, chromedp.Do(b.ctx, steps...))
}

func eval[T any](b browser, script string) T {
	b.T.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	require.NoError(b.T, err)
	return result
}

// texts gives the text of each element that a selector finds.
func (b browser) texts(selector string) []string {
	return eval[[]string](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent.trim())`, selector))
}

func (b browser) await(script string) {
	b.T.Helper()
	b.Await(script, func() bool { return eval[bool](b, "Boolean("+script+")") })
}

func (b browser) use(width int64, scheme string) {
	b.do(chromedp.EmulateViewport(width, 700, chromedp.EmulateScale(1.5)))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	require.NoError(b.T, err)
}

func (b browser) capture(name string) {
	if *screenshots != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		require.NoError(b.T, err)
		require.NoError(b.T, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
}

// playShop sends traffic to three tables, and then a migration that renames one column and narrows another.
func playShop(r *rig.Rig) {
	orders := rig.Table("orders", rig.Column("customer_id", debeziumsim.Int64), rig.Column("total", debeziumsim.Decimal(12, 2)), rig.Column("city", debeziumsim.Text))
	r.Send(0, r.Writer(orders).Insert(row{0, 1, 1999, "Lyon"}))
	orders = orders.Add(rig.Column("coupon", debeziumsim.Text))
	w := r.Writer(orders)
	payments := r.Writer(rig.Table("payments", rig.Column("amount", debeziumsim.Decimal(12, 2))))
	customers := r.Writer(rig.Table("customers", rig.Column("name", debeziumsim.Text)))
	rounds, beat := 4, time.Duration(0)
	if *screenshots != "" {
		rounds, beat = 220, 250*time.Millisecond
	}
	began := time.Now()
	for round := range rounds {
		if round == rounds*3/4 {
			r.Flows()
			w = r.Writer(orders.Rename("city", "town").Retype("total", debeziumsim.Decimal(10, 2)))
		}
		for i := range 40 + round%50/2 {
			r.Send(0, w.Insert(row{round*100 + i, i, 1999, "Oslo", nil}), payments.Insert(row{round*100 + i, 1999}))
		}
		r.Send(0, customers.Insert(row{round, "Ada"}))
		// The pictures need a chart of a minute's traffic. Without them no round waits.
		r.Await("the next round to be due", func() bool { return time.Since(began) >= time.Duration(round+1)*beat })
	}
}

func TestStatusPageFromDriftToResume(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	b := newBrowser(t, r)
	configure(r, "", `topic_pattern: 'shop\.public\..*'`, "tables: {public.payments: {schema_drift_mode: strict}}")
	for _, table := range []string{"orders", "payments", "customers"} {
		r.CreateTopic("shop.public." + table)
	}
	m := r.Start()
	playShop(r)
	stop := r.Stops(control.ReasonSchemaDrift)

	b.use(1100, "light")
	b.do(chromedp.Navigate(urlOf(m)))
	b.await(`document.querySelector(".lag polyline")?.points.length > 1`)
	assert.Equal(t, []string{"paused"}, b.texts(".pill"))
	assert.Equal(t, []string{"total decimal(12,2)", "city text"}, b.texts(".changed .before"))
	assert.Equal(t, []string{"total decimal(10,2)", "town text"}, b.texts(".changed .after"))
	assert.Equal(t, stop.Choices[0].Command, b.texts(".command code")[0])
	assert.Len(t, b.texts(".command"), len(stop.Choices))
	assert.Len(t, b.texts(".others:not([open]) .command"), len(stop.Choices)-2)
	assert.Equal(t, []string{"+ coupon text", "first seen, with 4 columns"}, b.texts(`[id="main/public.orders"] .history code`))
	assert.Contains(t, b.texts(`[id="main/public.payments"] summary span`), "strict")
	assert.True(t, eval[bool](b, `performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin))`))
	b.capture("light")

	const background = `getComputedStyle(document.body).backgroundColor`
	light := eval[string](b, background)
	eval[bool](b, `document.getElementById("main/public.orders").open = true`)
	eval[bool](b, `document.querySelector(".others").open = true`)
	b.use(1100, "dark")
	assert.NotEqual(t, light, eval[string](b, background))
	b.capture("dark")
	b.use(360, "light")
	assert.Empty(t, eval[[]string](b, `[...document.querySelectorAll("main *")].filter(e => e.getBoundingClientRect().right > 360).map(e => e.tagName)`))
	b.capture("phone")

	b.Await("the command to be copied", func() bool {
		if b.texts(".command button")[0] == "Copied" {
			return true
		}
		ctx, cancel := context.WithTimeout(b.ctx, 5*time.Second)
		defer cancel()
		// A refresh may take the button away just before the click. The next round then tries again.
		_ = chromedp.Do(ctx, chromedp.Click(chromedp.CSS(".command button")))
		return false
	})

	r.Resume("--rename", "city=town", "--accept")
	b.await(`document.querySelector(".pill.running") && !document.querySelector(".stop")`)
	assert.True(t, eval[bool](b, `document.getElementById("main/public.orders").open`), "a refresh keeps what is open")
	r.Stop()
	b.await(`!document.getElementById("stale").hidden`)
}

func TestStatusPageIsReadOnlyAndLockedDown(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	configure(r, "")
	page := urlOf(r.Start())
	assert.Contains(t, get(t, page), "No topic matches yet")
	response, err := http.Head(page)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Contains(t, response.Header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';")
	refused, err := http.Post(page, "text/plain", nil)
	require.NoError(t, err)
	defer refused.Body.Close()
	assert.Equal(t, http.StatusMethodNotAllowed, refused.StatusCode)
}

func TestNamesWithMarkupAndQuotesStayText(t *testing.T) {
	t.Parallel()
	const table, column = `public.<b>o'clock</b> & "co"`, "<img src=x> <!channel> *it's* `a` $HOME"
	slack := newWebhook(t)
	r := rig.New(t, rig.Postgres)
	b := newBrowser(t, r)
	configure(r, slack.setting("slack"), fmt.Sprintf(`tables: {%q: {shards: 'shop\.public\.odd'}}`, table))
	odd := rig.Table("odd", rig.Column(column, debeziumsim.Text))
	r.Send(0, r.Writer(odd).Insert(row{1, "a"}), r.Writer(odd.Drop(column)).Insert(row{2}))
	m := r.Start()
	r.Stops(control.ReasonSchemaDrift)

	b.do(chromedp.Navigate(urlOf(m)))
	assert.Equal(t, []string{table}, b.texts(".name"))
	assert.Equal(t, []string{column + " text"}, b.texts(".changed .before"))
	assert.Empty(t, b.texts(".pipeline img, .name b, h3 *"))
	assert.Contains(t, get(t, urlOf(m)+"/metrics"), "table="+strconv.Quote(table))

	r.Await("Slack's message", func() bool { return len(slack.received()) > 0 })
	assert.Contains(t, gjson.Get(slack.received()[0], "text").Str, "&lt;!channel&gt;")
	command := b.texts(".command code")[0]
	assert.Equal(t, command, gjson.Get(slack.received()[0], `blocks.0.elements.#(type=="rich_text_preformatted").elements.0.text`).Str)

	// A real shell splits the command, and its words resolve the stop.
	out, err := exec.CommandContext(t.Context(), "sh", "-c", `driftgate() { printf '%s\n' "$@"; }; `+command).Output()
	require.NoError(t, err)
	words := strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
	assert.Subset(t, words, []string{table, column})
	r.Command(0, words...)
	r.Flows()
}
