package console

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/millrace/millrace/agent/internal/shown"
)

func (f frame) around(body g.Node) g.Node {
	return h.Doctype(h.HTML(h.Lang("en"),
		h.Head(
			h.Meta(h.Charset("utf-8")),
			h.Meta(h.Name("viewport"), h.Content("width=device-width, initial-scale=1")),
			h.TitleEl(g.Text(shown.Line(f.Title)+" · Millrace")),
			h.Link(h.Rel("icon"), h.Href(f.Root+"icon.svg")),
			h.Link(h.Rel("stylesheet"), h.Href(f.Root+"console.css")),
			h.Script(h.Type("module"), h.Src(f.Root+"console.js")),
		),
		h.Body(
			h.Header(f.bar(), h.P(h.ID("silence"), h.Role("alert"), g.Attr("hidden"))),
			h.Main(h.ID("main"), refreshed, g.If(len(f.Problems) > 0, f.problems()), body),
			h.Footer(h.ID("footer"), refreshed, g.Textf("As of %s. Times are the agent's, %s.", clock(f.Snapshot.Time), zone(f.Snapshot.Time))),
		),
	))
}

func (f frame) bar() g.Node {
	return h.Div(h.Class("bar"),
		h.A(h.Class("brand"), h.Href(f.Root), h.Img(h.Src(f.Root+"icon.svg"), h.Alt(""), h.Width("22"), h.Height("22")), g.Text("Millrace")),
		h.Nav(h.ID("tabs"), refreshed, spaced(g.Map(f.Tabs, f.tab)...)),
		g.If(!f.Still, h.Button(h.ID("pause"), h.Type("button"), h.Title("Pause or resume updates"), g.Attr("hidden"))),
	)
}

func (f frame) tab(t tab) g.Node {
	return h.A(h.Href(f.Root+t.Link), g.If(t.Current, h.Aria("current", "page")), g.Text(t.Name),
		g.If(t.Alert != "", h.Span(toned("dot", t.Alert), h.Role("img"), h.Aria("label", "needs attention"))),
	)
}

func (f frame) problems() g.Node {
	return alertBox(warning, keyed("problems"), h.Strong(g.Text("Some of this is missing or out of date")), g.Map(f.Problems, detail))
}

func (n notice) draw() g.Node {
	return h.Section(h.Class("empty"), keyed("notice"), h.H1(g.Text(n.Heading)), h.P(userText(n.Text)))
}
