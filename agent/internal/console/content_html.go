package console

import (
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

// userText shows a name or an error, which may hold any bytes.
func userText(s string) g.Node { return utf8Charset.show([]byte(s), maxNameBytes).isolated() }

// isolated keeps right-to-left text from reordering what is around it.
func (t text) isolated() g.Node {
	runs := g.Map(t.Runs, func(r run) g.Node { return either(r.Escapes, escapes(r.Text), g.Text(r.Text)) })
	return g.Group{g.El("bdi", runs), g.If(t.Omitted != 0, h.Span(h.Class("omitted"), g.Textf("… %s more", size(t.Omitted))))}
}

func escapes(s string) g.Node { return h.Span(h.Class("escapes"), g.Text(s)) }

func charsetHint(charset string) g.Node {
	return hint(keyed("undecodable"), g.Textf("Bytes that are not %s are shown as ", charset), escapes(`\xNN`), g.Text(". Another charset may fit."))
}

func (c content) valueAndHeaders() g.Node { return g.Group{c.value(), c.headerList()} }

func (c content) value() g.Node {
	switch {
	case c.Value == nil:
		return h.Div(h.Class("none"), g.Text("null"))
	case c.Bytes == 0:
		return h.Div(h.Class("none"), g.Text("empty"))
	}
	return h.Div(h.Class("value"), c.Value.isolated())
}

func (c content) headerList() g.Node {
	var items g.Group
	if c.Key != nil {
		items = append(items, h.Li(h.Class("key"), spaced(h.B(g.Text("key")), c.Key.isolated())))
	}
	for _, header := range c.Headers {
		items = append(items, h.Li(spaced(h.B(header.Name.isolated()), header.Value.isolated())))
	}
	if c.OmittedHeaders != 0 {
		items = append(items, h.Li(g.Text("and "+plural(c.OmittedHeaders, "more header"))))
	}
	return g.If(len(items) > 0, h.Ul(h.Class("headers"), items))
}

func timeCell(t time.Time) g.Node { return h.Td(h.Class("whole aside"), g.Text(instant(t, unknown))) }

func contentSizeCell(c content) g.Node { return h.Td(h.Class("n aside"), g.Text(size(c.Bytes))) }
