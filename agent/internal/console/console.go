// Package console is the web console: read-only pages that are drawn on the server, and one script that
// refreshes them. Every page lies directly under the root and links relatively, so a proxy may mount it anywhere.
// Logins and host names are the business of the server around it.
//
// The files named *_html.go draw what the others gather. Gomponents escapes all text and attribute values, but takes
// an address as it is: a name goes into one only through link or query.With, and never into a style or a script.
package console

import (
	"context"
	"embed"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/millrace/millrace/agent/internal/brokerview"
	"github.com/millrace/millrace/internal/live"
)

// securityPolicy allows the console's own files, and no way to turn text into markup or code.
const securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// maxReaders is how many pages may hold batches of records or dead letters at once.
const maxReaders = 2

//go:embed assets
var embedded embed.FS

// Console is an http.Handler.
type Console struct {
	pipeline live.Pipeline
	// view is brokerview.Viewer.View, and latest the last that it finished.
	view    func(context.Context) *brokerview.View
	latest  atomic.Pointer[brokerview.View]
	log     *slog.Logger
	routes  *http.ServeMux
	lags    history
	readers *semaphore.Weighted

	stop     context.CancelFunc
	sampling sync.WaitGroup
}

// New starts to sample the groups' lag, until Close.
func New(p live.Pipeline, view *brokerview.Viewer, log *slog.Logger) *Console {
	return start(p, view.View, log)
}

func start(p live.Pipeline, view func(context.Context) *brokerview.View, log *slog.Logger) *Console {
	ctx, stop := context.WithCancel(context.Background())
	c := &Console{pipeline: p, view: view, log: log, routes: http.NewServeMux(), readers: semaphore.NewWeighted(maxReaders), stop: stop}
	c.route("/{$}", pipelineTab, c.pipelinePage)
	c.route("/block", pipelineTab, c.blockPage)
	c.route("/brokers", brokersTab, c.withView(brokersPage))
	c.route("/topics", topicsTab, c.withView(topicsPage))
	c.route("/topic", topicsTab, c.withView(c.topicPage))
	c.route("/messages", topicsTab, c.withView(c.messagesPage))
	c.route("/message", topicsTab, c.withView(c.messagePage))
	c.route("/groups", groupsTab, c.withView(c.groupsPage))
	c.route("/group", groupsTab, c.withView(c.groupPage))
	c.route("/dead-letters", lettersTab, c.lettersPage)
	c.route("/dead-letter", lettersTab, c.letterPage)
	c.route("/", "", func(r *request) (page, error) { return page{}, notFound("There is no page %s.", r.path) })
	for name, mediaType := range map[string]string{
		"console.css": "text/css; charset=utf-8", "console.js": "text/javascript; charset=utf-8", "icon.svg": "image/svg+xml",
	} {
		c.routes.HandleFunc("GET /"+name, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", mediaType) // the system's table of types may be wrong
			http.ServeFileFS(w, r, embedded, "assets/"+name)
		})
	}
	c.sampling.Go(func() { c.lags.follow(ctx, c.look) })
	return c
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", securityPolicy)
	c.routes.ServeHTTP(w, r)
}

// Close ends the sampling. It does not wait for requests.
func (c *Console) Close() {
	c.stop()
	c.sampling.Wait()
}
