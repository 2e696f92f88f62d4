package console

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/millrace/millrace/internal/live"
)

func (gr graph) section() g.Node {
	return h.Section(h.Class("graph"), keyed("graph"),
		cards("Sources", gr.Sources), wires(gr.Inward), cards("Channels", gr.Channels), wires(gr.Outward), cards("Sinks", gr.Sinks),
	)
}

func cards(heading string, column []node) g.Node {
	return g.Group{h.H2(g.Text(heading)), h.Div(h.Class("column"), spaced(g.Map(column, node.card)...))}
}

func wires(all []wire) g.Node {
	return h.Div(h.Class("wires"), h.Aria("hidden", "true"), drawing(g.Map(all, func(w wire) g.Node { return stroke(w.Class, w.Path) })))
}

func (n node) card() g.Node {
	return h.A(toned("node", n.Badge().Tone), h.Href(n.Link()), keyed(n.ID()), spaced(
		h.Span(h.Class("head"), h.Strong(h.Title(n.Name), g.Text(n.Name)), h.Span(h.Class("type"), g.Text(n.Type)), n.Badge().mark()),
		pair(h.Span(h.B(g.Text(rounded(n.Flow.EventsPerSecond))), g.Text(" events/s")), h.Span(g.Text(byteRate(n.Flow.BytesPerSecond)))),
		n.backlog(),
		g.If(len(n.Channels) > 0, h.Span(h.Class("ends"), n.ends(g.Map(n.Channels, g.Text)))),
	))
}

func pair(left, right g.Node) g.Node { return h.Span(h.Class("pair"), left, right) }

func (n node) backlog() g.Node {
	f := n.Fill
	if f == nil {
		return pair(h.Span(g.Text(count(n.Flow.Events)+" in all")), g.If(n.LagBytes != 0, h.Span(g.Text(size(n.LagBytes)+" behind"))))
	}
	return spaced(fillGauge(f), pair(
		h.Span(g.Textf("%s of %s", size(f.Bytes), size(f.MaxBytes))),
		g.If(f.SecondsUntilFull != nil, h.Span(g.If(n.FullSoon(), h.Class("soon")), untilFull(f))),
	))
}

// ends says which way events go between a block and its channels.
func (n node) ends(channels g.Group) g.Node {
	return spaced(either(n.Kind == "source", g.Text("to"), g.Text("from")), joined(", ", channels...))
}

func fillGauge(f *live.Fill) g.Node { return gauge(f.Bytes, f.MaxBytes, "75", "90") }

// untilFull is nil for a store that is not filling.
func untilFull(f *live.Fill) g.Node {
	if f.SecondsUntilFull == nil {
		return nil
	}
	return g.Text("full in " + seconds(*f.SecondsUntilFull))
}
