package console

import (
	"fmt"
	"slices"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/millrace/millrace/agent/internal/shown"
)

func (d topicsData) draw() g.Node {
	none := "There are no topics yet."
	if len(d.Cluster.Topics) > 0 {
		none = "No topic matches the filter."
	}
	columns := g.Group{
		headings("Topic"),
		h.Th(g.If(d.Sort == "state", sorted("descending")), sortLink(d.Query, "", "State")),
		numericHeadings("Partitions", "Copies"), headings("Leaders"), offsetsHeading(),
		h.Th(numeric, g.If(d.Sort == "size", sorted("descending")), sortLink(d.Query, "size", "Size", h.Title("Of one copy"))),
		h.Th(),
	}
	return g.Group{
		titleBar(keyed("title"), h.H1(g.Text("Topics")), aside(g.Text(count(len(d.Cluster.Topics)))), h.Form(filterFields(d.Query))),
		tiles(d.Cluster.healthTiles()),
		table(columns, orNone(g.Map(d.Rows, topicRow.row), 8, none), keyed("topics")),
		d.Pager.links(),
	}
}

func (t topicRow) row() g.Node {
	return h.Tr(keyed(t.Name), h.Class(string(t.Badge().Tone)),
		h.Td(h.Class("name"), spaced(anchor(topicLink(t.Name), t.Name), g.If(t.Internal, badge{quiet, "internal"}.mark()))),
		h.Td(t.Badge().mark()),
		countCell("Partitions", len(t.Partitions)),
		cell("Copies", numeric, digits(t.Copies)),
		cell("Leaders", either(len(t.Leaders) > 0, g.Map(t.Leaders, replica), g.Text(unknown))),
		countCell("Messages", t.Offsets),
		sizeCell(t.Bytes),
		h.Td(numeric, anchor(link("messages", "topic", t.Name), "Browse")),
	)
}

func topicLink(name string) string { return link("topic", "name", name) }

func offsetsHeading() g.Node {
	return h.Th(numeric, h.Title("The offsets that are kept. Transaction markers and compacted records count too."), g.Text("Messages"))
}

func replica(id int32) g.Node { return h.Span(h.Class("replica"), digits(id)) }

func (d topicData) draw() g.Node {
	columns := g.Group{
		headings("Partition", "State", "Leader", "Replicas", "ISR"),
		numericHeadings("First offset", "End offset"), offsetsHeading(), numericHeadings("Size"), h.Th(),
	}
	return g.Group{
		titleBar(keyed("title"), spaced(
			trail(anchor("topics", "Topics"), g.Text(d.Name)),
			d.Badge().mark(),
			aside(g.Textf("%s, %s", plural(len(d.Partitions), "partition"), size(d.Bytes))),
			h.A(h.Class("button"), h.Href(link("messages", "topic", d.Name)), g.Text("Browse messages")),
		)),
		h.Section(keyed("partitions"), table(columns, g.Map(d.Rows, d.partition)), d.Pager.links()),
		g.Iff(len(d.Readers) > 0, d.readers),
		h.Section(keyed("configs"),
			titleBar(h.H2(g.Text("Configs")), aside(g.Text("the topic's own are first, in bold"))),
			failure(warning, "They can't be read just now", d.ConfigsError),
			g.If(len(d.Configs) > 0, h.Dl(h.Class("facts"), g.Map(d.Configs, config.fact))),
		),
	}
}

func (d topicData) partition(p partitionRow) g.Node {
	replicas := g.Map(p.Replicas, func(id int32) g.Node {
		return either(slices.Contains(p.ISR, id), replica(id), h.S(h.Class("replica"), h.Title("Out of sync"), digits(id)))
	})
	return h.Tr(keyed(fmt.Sprint(p.Number)), h.Class(string(p.Badge().Tone)),
		cell("Partition", h.Strong(digits(p.Number))),
		h.Td(p.Badge().mark()),
		cell("Leader", either(p.Leader < 0, h.Span(h.Class("lost"), g.Text("none")), h.Span(h.Class("replica leader"), digits(p.Leader)))),
		cell("Replicas", h.Class("whole"), replicas),
		cell("ISR", h.Class("whole"), g.Map(p.ISR, replica)),
		countCell("First offset", p.Start),
		countCell("End offset", p.End),
		countCell("Messages", p.Offsets()),
		sizeCell(p.Bytes()),
		h.Td(numeric, anchor(link("messages", "topic", d.Name, "partition", p.Number), "Browse")),
	)
}

func (d topicData) readers() g.Node {
	rows := g.Map(d.Readers, func(r reader) g.Node {
		return h.Tr(keyed(shown.Line(r.Group)), groupCell(r.Group), countCell("Lag", r.Lag))
	})
	return h.Section(keyed("groups"),
		titleBar(h.H2(g.Text("Groups that read it"))),
		table(g.Group{headings("Group"), numericHeadings("Lag in this topic")}, rows),
		d.ReadersPager.links(),
	)
}

func (c config) fact() g.Node {
	meaning := c.Meaning()
	return h.Div(keyed(c.Name), g.If(c.Own, h.Class("own")),
		h.Dt(userText(c.Name)), h.Dd(g.If(meaning != "", aside(g.Text(meaning+" · "))), userText(c.Value)),
	)
}
