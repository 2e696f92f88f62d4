package console

import (
	"strconv"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

// table scrolls sideways where it is too wide. The attributes are those of the box around it.
func table(headings, rows g.Node, attributes ...g.Node) g.Node {
	return h.Div(h.Class("table"), g.Group(attributes), h.Table(h.THead(h.Tr(headings)), h.TBody(rows)))
}

// orNone puts an explanation in place of no rows.
func orNone(rows g.Group, columns int, explanation string) g.Node {
	return either(len(rows) > 0, rows, h.Tr(h.Td(h.Class("none"), h.ColSpan(strconv.Itoa(columns)), g.Text(explanation))))
}

// numeric aligns a heading or a cell to the right.
var numeric = h.Class("n")

func headings(names ...string) g.Node {
	return g.Map(names, func(name string) g.Node { return h.Th(g.Text(name)) })
}

func numericHeadings(names ...string) g.Node {
	return g.Map(names, func(name string) g.Node { return h.Th(numeric, g.Text(name)) })
}

func sorted(direction string) g.Node { return h.Aria("sort", direction) }

// sortLink leads to the first page in another order. The empty one is the default.
func sortLink(q *query, order, label string, attributes ...g.Node) g.Node {
	return h.A(h.Href(q.With("sort", order, "page", "")), g.Group(attributes), g.Text(label))
}

// cell bears a label for narrow screens, which show no headings.
func cell(label string, children ...g.Node) g.Node {
	return h.Td(h.Data("label", label), g.Group(children))
}

func countCell[N int | int64](label string, n N) g.Node {
	return cell(label, numeric, g.Text(count(n)))
}

func sizeCell(bytes int64) g.Node { return cell("Size", numeric, g.Text(size(bytes))) }

func barCell(percentage int, label string) g.Node {
	return h.Td(h.Class("bar"), h.Progress(h.Max("100"), h.Value(strconv.Itoa(percentage)), h.Aria("label", label)))
}

// links is nil where all rows fit on one page.
func (p pager) links() g.Node {
	if p.Previous == "" && p.Next == "" {
		return nil
	}
	return pageLinks(
		h.Span(g.Textf("%s to %s of %s", count(p.From), count(p.To), count(p.Total))),
		pageLink(p.First, "First"), pageLink(p.Previous, "Previous", h.Rel("prev")),
		pageLink(p.Next, "Next", h.Rel("next")), pageLink(p.Last, "Last"),
	)
}

func pageLinks(links ...g.Node) g.Node {
	return h.Nav(h.Class("pager"), h.Aria("label", "Pages"), spaced(links...))
}

// pageLink is greyed without an address.
func pageLink(address, label string, attributes ...g.Node) g.Node {
	return h.A(g.If(address != "", h.Href(address)), g.Group(attributes), g.Text(label))
}
