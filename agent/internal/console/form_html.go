package console

import (
	"fmt"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

func hiddenField(name string, value any) g.Node {
	return h.Input(h.Type("hidden"), h.Name(name), h.Value(fmt.Sprint(value)))
}

// carried keeps a parameter of the address, if it is there, when a form is sent.
func carried(q *query, name string) g.Node {
	return g.If(q.Get(name) != "", hiddenField(name, q.Get(name)))
}

func filterFields(q *query) g.Node {
	return g.Group{
		carried(q, "sort"),
		h.Input(h.Type("search"), h.Name("filter"), h.Value(q.Get("filter")), h.Placeholder("Part of a name"), h.Aria("label", "Filter")),
		h.Button(g.Text("Filter")),
	}
}

func labelled(label string, field g.Node) g.Node { return h.Label(spaced(g.Text(label), field)) }

// charsetFields end a form.
func charsetFields(chosen string) g.Node {
	options := g.Map(charsetNames(), func(name string) g.Node { return h.Option(g.If(name == chosen, h.Selected()), g.Text(name)) })
	return spaced(labelled("Charset", h.Select(h.Name("charset"), options)), h.Button(g.Text("Show")))
}
