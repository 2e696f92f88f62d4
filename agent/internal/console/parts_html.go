package console

import (
	"fmt"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

// refreshed marks an element, which needs an id, as one that the script keeps up to date.
var refreshed = g.Attr("data-live")

// keyed tells the script which element of a fresh page this one is.
func keyed(key string) g.Node { return h.Data("key", key) }

func toned(class string, t tone) g.Node { return h.Class(class + " " + string(t)) }

// digits shows an id or an offset, whose digits are not grouped.
func digits[N int | int32 | int64](n N) g.Node { return g.Text(fmt.Sprint(n)) }

// joined puts a separator between the nodes that are not nil. None may be an attribute.
func joined(separator string, nodes ...g.Node) g.Node {
	var all g.Group
	for _, n := range nodes {
		if n == nil {
			continue
		}
		if len(all) > 0 {
			all = append(all, g.Text(separator))
		}
		all = append(all, n)
	}
	return all
}

func spaced(nodes ...g.Node) g.Node { return joined(" ", nodes...) }

// either is a choice between two nodes, both of which are built.
func either(condition bool, then, otherwise g.Node) g.Node {
	if condition {
		return then
	}
	return otherwise
}

func anchor(address, label string) g.Node { return h.A(h.Href(address), g.Text(label)) }

// trail is the heading of a page below another.
func trail(steps ...g.Node) g.Node { return h.H1(joined(" / ", steps...)) }

func titleBar(children ...g.Node) g.Node { return h.Div(h.Class("title"), g.Group(children)) }

func aside(children ...g.Node) g.Node { return h.Span(h.Class("aside"), g.Group(children)) }

// subline is an aside on a line of its own.
func subline(children ...g.Node) g.Node { return h.Div(h.Class("aside"), g.Group(children)) }

func hint(children ...g.Node) g.Node { return h.P(h.Class("hint"), g.Group(children)) }

func small(words string) g.Node { return h.Small(g.Text(words)) }

func (b badge) mark(attributes ...g.Node) g.Node {
	return h.Span(toned("badge", b.Tone), g.Group(attributes), g.Text(b.Text))
}

func alertBox(t tone, children ...g.Node) g.Node { return h.Div(toned("alert", t), g.Group(children)) }

func detail(s string) g.Node { return h.P(h.Class("detail"), userText(s)) }

// failure is nil without an error.
func failure(t tone, heading string, err error) g.Node {
	if err == nil {
		return nil
	}
	return alertBox(t, h.Strong(g.Text(heading)), detail(err.Error()))
}

func tiles(children ...g.Node) g.Node {
	return h.Dl(h.Class("tiles"), keyed("tiles"), g.Group(children))
}

// term is one tile or fact. Its children are descriptions and attributes.
func term(name string, children ...g.Node) g.Node {
	return h.Div(h.Dt(g.Text(name)), g.Group(children))
}

func description(words string) g.Node { return h.Dd(g.Text(words)) }

// amount is a description with a remark in small print, such as its unit.
func amount(figure, remark string) g.Node { return h.Dd(spaced(g.Text(figure), small(remark))) }

// gauge changes colour at the percentages low and high.
func gauge(part, whole int64, low, high string) g.Node {
	return h.Meter(h.Max("100"), g.Attr("low", low), g.Attr("high", high), g.Attr("optimum", "0"),
		h.Value(fmt.Sprint(percent(part, whole))), h.Aria("label", "Percent full"))
}

// drawing is a square of 100, which the browser stretches.
func drawing(children ...g.Node) g.Node {
	return h.SVG(g.Attr("viewBox", "0 0 100 100"), g.Attr("preserveAspectRatio", "none"), g.Group(children))
}

func stroke(class, path string) g.Node { return g.El("path", h.Class(class), g.Attr("d", path)) }

func panel(children ...g.Node) g.Node { return h.Div(h.Class("panel"), g.Group(children)) }
