// Package statuspage is the read-only page that a member serves. It is rendered
// by html/template, and the browser's scripts only refresh it and copy commands.
package statuspage

import (
	"bytes"
	"context"
	"embed"
	"html/template"
	"net/http"
	"time"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
)

//go:embed page.html assets
var files embed.FS

var pageTemplate = template.Must(template.New("page.html").
	Funcs(template.FuncMap{"count": count[int64], "rate": count[float64], "ago": ago, "span": span, "clock": clock}).ParseFS(files, "page.html"))

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// Source is the member behind a page. Only Status may do I/O.
type Source interface {
	// Status reports on the pipelines, in the configuration's order.
	Status(context.Context) []status.Pipeline
	// Histories has the schema history of the tables that the member holds, by ID.
	Histories(pipeline string) map[string][]processor.Revision
	// Progress says how far the member has got with those tables.
	Progress(pipeline string) Progress
}

// Progress is what the plots show of one pipeline at one moment.
type Progress struct {
	// Lag is that of the member's tables, and Events counts all that it has ever written.
	Lag, Events int64
	// LagStale is set while the member cannot reach the brokers.
	LagStale bool
}

// Page is one member's status page.
type Page struct {
	member    string
	pipelines []config.Pipeline
	source    Source
	trends    []trend
	lastLags  []status.LastLag
	verdicts  *verdicts
}

// New returns a page, whose plots fill while Run runs.
func New(member string, pipelines []config.Pipeline, source Source) *Page {
	return &Page{
		member:    member,
		pipelines: pipelines,
		source:    source,
		trends:    make([]trend, len(pipelines)),
		lastLags:  make([]status.LastLag, len(pipelines)),
		verdicts:  newVerdicts(),
	}
}

// Observe takes each control message, old ones too, to learn how drift was resolved. It does not block.
func (p *Page) Observe(m control.Message) { p.verdicts.observe(m) }

// Status is the source's, with the last known lag wherever an outage hides the present one.
func (p *Page) Status(ctx context.Context) []status.Pipeline {
	statuses := p.source.Status(ctx)
	for i := range statuses {
		s := &statuses[i]
		p.lastLags[i].Complete(s)
		if s.LagStale {
			s.Lag = max(s.Lag, p.trends[i].lastLag()) // the plot is sampled even while nobody asks for a status
		}
	}
	return statuses
}

// Run samples the pipelines until ctx ends.
func (p *Page) Run(ctx context.Context) {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		for i := range p.pipelines {
			p.trends[i].add(sample{time.Now(), p.source.Progress(p.pipelines[i].Name)})
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// Mount serves the page at the root. Its links are relative, so a proxy may put it anywhere.
func (p *Page) Mount(mux *http.ServeMux) {
	mux.Handle("GET /{$}", guarded(http.HandlerFunc(p.render)))
	mux.Handle("GET /assets/{file}", guarded(http.FileServerFS(files)))
}

func guarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func (p *Page) render(w http.ResponseWriter, r *http.Request) {
	var page bytes.Buffer
	if err := pageTemplate.Execute(&page, p.view(r.Context())); err != nil {
		http.Error(w, "render the status page: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = page.WriteTo(w) // the client has gone
}
