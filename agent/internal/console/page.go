package console

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	g "maragu.dev/gomponents"

	"github.com/millrace/millrace/agent/internal/brokerview"
	"github.com/millrace/millrace/internal/live"
)

// pageTimeout leaves time to say what took so long, before the server or the script gives up.
const pageTimeout = 12 * time.Second

const (
	pipelineTab = "Pipeline"
	brokersTab  = "Brokers"
	topicsTab   = "Topics"
	groupsTab   = "Groups"
	lettersTab  = "Dead letters"
)

// request is what a page is made from.
type request struct {
	ctx      context.Context
	path     string
	query    *query
	snapshot live.Snapshot
	// problems are shown above the page.
	problems []string
}

// page is what a frame surrounds.
type page struct {
	title string
	body  interface{ draw() g.Node }
	// still pages are not refreshed.
	still bool
}

// notice is a page with nothing but an explanation.
type notice struct{ Heading, Text string }

func (n notice) page() page { return page{title: n.Heading, body: n} }

// refusal is an error that is the request's fault.
type refusal struct {
	status int
	notice
}

func (r refusal) Error() string { return r.Text }

func badRequest(format string, args ...any) error {
	return refusal{http.StatusBadRequest, notice{"That can't be shown", fmt.Sprintf(format, args...)}}
}

func notFound(format string, args ...any) error {
	return refusal{http.StatusNotFound, notice{"Not found", fmt.Sprintf(format, args...)}}
}

// frame is what surrounds every page.
type frame struct {
	Title string
	// Root leads from the page's address to the console's.
	Root     string
	Tabs     []tab
	Still    bool
	Snapshot live.Snapshot
	Problems []string
}

type tab struct {
	Name, Link string
	Current    bool
	// Alert is the tone of a mark that asks for a visit, if there is one.
	Alert tone
}

func (c *Console) route(path, tab string, build func(*request) (page, error)) {
	c.routes.HandleFunc("GET "+path, func(w http.ResponseWriter, httpRequest *http.Request) {
		ctx, cancel := context.WithTimeoutCause(httpRequest.Context(), pageTimeout, fmt.Errorf("no answer in %v", pageTimeout))
		defer cancel()
		r := &request{ctx: ctx, path: httpRequest.URL.Path, query: parseQuery(httpRequest.URL.RawQuery), snapshot: c.pipeline.Snapshot()}
		p, err := build(r)
		if r.query.err != nil {
			err = r.query.err
		}
		status := http.StatusOK
		if err != nil {
			status, p = explain(err)
		}
		c.render(w, status, p, frame{
			Title: p.title, Root: "./" + strings.Repeat("../", strings.Count(httpRequest.URL.EscapedPath(), "/")-1),
			Tabs: tabs(tab, r.snapshot, c.latest.Load()), Still: p.still, Snapshot: r.snapshot, Problems: r.problems,
		})
	})
}

func explain(err error) (status int, p page) {
	refused, found := errors.AsType[refusal](err)
	if !found {
		return http.StatusServiceUnavailable, notice{"That can't be read just now", err.Error()}.page()
	}
	p = refused.page()
	p.still = refused.status == http.StatusBadRequest
	return refused.status, p
}

func (c *Console) render(w http.ResponseWriter, status int, p page, f frame) {
	var html bytes.Buffer
	if err := f.around(p.body.draw()).Render(&html); err != nil {
		c.log.Error("the console could not draw a page", "page", p.title, "error", err)
		http.Error(w, "The console could not draw this page. The agent's log says why.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = html.WriteTo(w) // the visitor may have left
}

func tabs(current string, s live.Snapshot, view *brokerview.View) []tab {
	var brokersAlert, lettersAlert tone
	if view != nil {
		brokersAlert = worstTone(summarize(view).alerts())
	}
	if store := findBlock(s, "dead_letter"); store != nil && store.Fill != nil && store.Fill.Bytes > 0 {
		lettersAlert = warning
	}
	all := []tab{
		{Name: pipelineTab, Alert: worstTone(pipelineAlerts(s))}, {Name: brokersTab, Link: "brokers", Alert: brokersAlert},
		{Name: topicsTab, Link: "topics"}, {Name: groupsTab, Link: "groups"}, {Name: lettersTab, Link: "dead-letters", Alert: lettersAlert},
	}
	for i := range all {
		all[i].Current = all[i].Name == current
	}
	return all
}

// withView is for the pages that have nothing to show without the bundled broker.
func (c *Console) withView(build func(*request, *brokerview.View) (page, error)) func(*request) (page, error) {
	return func(r *request) (page, error) {
		view := c.look(r.ctx)
		switch {
		case view == nil && findBlock(r.snapshot, "broker") == nil:
			return notice{"No bundled broker", "This agent's files have no broker block. " +
				"The console shows the bundled broker's cluster, and not a Kafka that a sink or a source names."}.page(), nil
		case view == nil:
			return notice{"The broker is not open", "The agent is " + string(r.snapshot.Phase) + "."}.page(), nil
		}
		r.problems = view.Problems
		if len(view.Brokers) == 0 {
			return notice{"The broker does not answer", "A member of a cluster turns its clients away until it has joined the others."}.page(), nil
		}
		return build(r, view)
	}
}
