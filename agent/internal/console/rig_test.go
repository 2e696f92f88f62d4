package console

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"

	"github.com/millrace/millrace/agent/internal/brokerview"
	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/internal/optional"
)

const markup = `"'><img src=x onerror=alert(1)></td><script>alert(2)</script>&amp;中`

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.Local)

// rig is a console over a pipeline and a view that the test writes.
type rig struct {
	live.Pipeline
	t        *testing.T
	console  *Console
	snapshot live.Snapshot
	files    map[string][]optional.FileProgress
	view     *brokerview.View
	dial     func(context.Context, string) (net.Conn, error)
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, snapshot: live.Snapshot{Time: now, Started: now.Add(-time.Hour), Phase: live.Running, DataDir: t.TempDir()}}
	r.console = start(r, func(context.Context) *brokerview.View { return r.view }, slog.Default())
	r.console.Close() // the test takes the samples
	return r
}

func (r *rig) Snapshot() live.Snapshot                     { return r.snapshot }
func (r *rig) Files(source string) []optional.FileProgress { return r.files[source] }

func (r *rig) DialBroker(ctx context.Context, addr string) (net.Conn, error) {
	if r.dial != nil {
		return r.dial(ctx, addr)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

// document is a page, or a part of one.
type document struct {
	*html.Node
	rig     *rig
	address *url.URL
}

func (r *rig) get(address string) document { r.t.Helper(); return r.getWith(http.StatusOK, address) }

// getWith also holds every page to the rules that all share.
func (r *rig) getWith(status int, address string) document {
	r.t.Helper()
	request, response := httptest.NewRequest(http.MethodGet, address, nil), httptest.NewRecorder()
	r.console.ServeHTTP(response, request)
	root, err := html.Parse(response.Body)
	d := document{root, r, request.URL}
	if err != nil || response.Code != status {
		r.t.Fatalf("%s: status %d, want %d: %v: %s", address, response.Code, status, err, d.text())
	}
	equal(r.t, response.Header().Get("Content-Security-Policy"), securityPolicy)
	if len(d.all("script")) != 1 || len(d.all("img")) != 1 {
		r.t.Errorf("%s: text has become markup", address)
	}
	for n := range root.Descendants() {
		for _, a := range n.Attr {
			refers := slices.Contains([]string{"href", "src", "action"}, a.Key)
			if target, err := url.Parse(a.Val); refers && (err != nil || target.IsAbs() || strings.HasPrefix(a.Val, "/")) ||
				a.Key == "style" || strings.HasPrefix(a.Key, "on") || strings.Contains(a.Val, "ZgotmplZ") {
				r.t.Errorf("%s: <%s %s=%q>", address, n.Data, a.Key, a.Val)
			}
		}
	}
	return d
}

func (d document) attribute(name string) string {
	for _, a := range d.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

// all takes a path of tags, ".class" and "@data-key".
func (d document) all(path string) (found []document) {
	step, rest, deeper := strings.Cut(path, " ")
	for n := range d.Descendants() {
		e := document{n, d.rig, d.address}
		if n.Type != html.ElementNode || step != n.Data && step != "@"+e.attribute("data-key") &&
			(step[0] != '.' || !slices.Contains(strings.Fields(e.attribute("class")), step[1:])) {
			continue
		}
		if deeper {
			found = append(found, e.all(rest)...)
		} else {
			found = append(found, e)
		}
	}
	return found
}

func (d document) text() string {
	var text strings.Builder
	for n := range d.Descendants() {
		if n.Type == html.TextNode {
			text.WriteString(n.Data)
		} else if slices.Contains([]string{"td", "div", "p", "li", "dd"}, n.Data) {
			text.WriteString(" ")
		}
	}
	return strings.Join(strings.Fields(text.String()), " ")
}

func (d document) texts(path string) (texts []string) {
	for _, e := range d.all(path) {
		texts = append(texts, e.text())
	}
	return texts
}

// column returns a cell of each row of a table's body.
func (d document) column(table string, at int) (cells []string) {
	for _, row := range d.all(table + " tbody tr") {
		cells = append(cells, row.texts("td")[at])
	}
	return cells
}

// click follows the first link with a text, if there is one.
func (d document) click(text string) (next document, found bool) {
	d.rig.t.Helper()
	for _, a := range d.all("main a") {
		if target, _ := d.address.Parse(a.attribute("href")); a.text() == text && a.attribute("href") != "" {
			return d.rig.get(target.String()), true
		}
	}
	return d, false
}

func (d document) follow(text string) document {
	d.rig.t.Helper()
	next, found := d.click(text)
	if !found {
		d.rig.t.Fatalf("%s has no link %q: %s", d.address, text, d.text())
	}
	return next
}

func (d document) says(texts ...string) {
	d.rig.t.Helper()
	for _, text := range texts {
		if !strings.Contains(d.text(), text) {
			d.rig.t.Errorf("%s does not say %q: %.3000s", d.address, text, d.text())
		}
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}
