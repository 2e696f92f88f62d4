package console

import (
	"fmt"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/millrace/millrace/agent/internal/shown"
)

func (d groupsData) draw() g.Node {
	none := "No group has members or offsets yet."
	if d.All != 0 {
		none = "No group matches the filter."
	}
	columns := g.Group{
		nameHeading(d.Query, d.Sort, "Group"), lagHeading(d.Query, d.Sort),
		h.Th(h.Title("Up to an hour, each on its own scale"), g.Text("Lag over time")),
		headings("State"), numericHeadings("Members"), headings("Topics"),
	}
	return g.Group{
		titleBar(keyed("title"), h.H1(g.Text("Groups")), aside(g.Text(count(d.All))), h.Form(filterFields(d.Query))),
		table(columns, orNone(g.Map(d.Rows, groupRow.row), 6, none), keyed("groups")),
		d.Pager.links(),
	}
}

func (r groupRow) row() g.Node {
	topics := r.Topics()
	return h.Tr(keyed(shown.Line(r.Name)),
		groupCell(r.Name),
		lagCell(r.TotalLag),
		h.Td(h.Class("spark"), r.Chart.plot()),
		h.Td(r.Badge().mark()),
		countCell("Members", len(r.Members)),
		cell("Topics", h.Class("name"), joined(", ", g.Map(topics.Names, topicAnchor)...), g.If(topics.More != 0, g.Textf(" and %s more", count(topics.More)))),
	)
}

func nameHeading(q *query, order, label string) g.Node {
	return h.Th(g.If(order == "name", sorted("ascending")), sortLink(q, "", label))
}

func lagHeading(q *query, order string) g.Node {
	return h.Th(numeric, g.If(order == "lag", sorted("descending")), sortLink(q, "lag", "Lag"))
}

func groupCell(name string) g.Node {
	return h.Td(h.Class("name"), h.A(h.Href(link("group", "name", name)), userText(name)))
}

func lagCell(lag int64) g.Node { return cell("Lag", numeric, h.Strong(g.Text(count(lag)))) }

// topicAnchor takes a name from a group's assignment, which its clients wrote.
func topicAnchor(name string) g.Node { return h.A(h.Href(topicLink(name)), userText(name)) }

func (d groupData) draw() g.Node {
	columns := g.Group{
		nameHeading(d.Query, d.Sort, "Topic"), numericHeadings("Partition"), lagHeading(d.Query, d.Sort), h.Th(),
		numericHeadings("Committed", "End offset"), headings("Client"),
	}
	return g.Group{
		titleBar(keyed("title"), trail(anchor("groups", "Groups"), userText(d.Name)), d.Badge().mark()),
		tiles(
			term("Lag", amount(count(d.TotalLag), "messages"), description("in "+plural(len(d.Offsets), "partition"))),
			term("Members", description(count(len(d.Members))), h.Dd(joined(", ", userText(d.ProtocolType), g.If(d.Strategy != "", userText(d.Strategy))))),
			term("Coordinator", brokerDescription(d.Coordinator)),
		),
		h.Section(keyed("chart"), d.lagOverTime()),
		h.Section(keyed("partitions"),
			titleBar(h.H2(g.Text("Partitions"))),
			table(columns, orNone(g.Map(d.Rows, d.partition), 7, "The group has no offsets, and reads no partition.")),
			d.Pager.links(),
		),
		g.Iff(len(d.MemberRows) > 0, d.members),
	}
}

func (d groupData) lagOverTime() g.Node {
	if d.SinkState {
		return hint(g.Text("An exactly-once sink keeps its place in a channel here. These are not offsets of the topic, so there is no lag."))
	}
	heading, current := h.H2(g.Text("Lag over time")), h.Aria("current", "true")
	ranges := h.Nav(h.Class("switch"), h.Aria("label", "Range"), spaced(
		h.A(h.Href(d.Query.With("range", "")), g.If(d.Range == "hour", current), g.Text("Last hour")),
		h.A(h.Href(d.Query.With("range", "day")), g.If(d.Range == "day", current), g.Text("Last day")),
	))
	if d.Chart == nil {
		return g.Group{
			titleBar(heading, ranges),
			hint(g.Textf("Lag is kept for %s groups, those with members first. This one is not among them.", count(d.MaxSampled))),
		}
	}
	return g.Group{titleBar(heading, aside(g.Text("peak "+d.Chart.Peak)), ranges), d.Chart.figure()}
}

func (d groupData) partition(o offsetRow) g.Node {
	committed := g.Text(count(o.Committed))
	if o.Lag > 0 {
		next := link("messages", "topic", o.Topic, "partition", o.Partition, "offset", o.Committed)
		committed = h.A(h.Href(next), h.Title("What the group reads next"), committed)
	}
	return h.Tr(keyed(fmt.Sprintf("%s %d", shown.Line(o.Topic), o.Partition)),
		h.Td(h.Class("name"), topicAnchor(o.Topic)),
		cell("Partition", numeric, digits(o.Partition)),
		lagCell(o.Lag),
		barCell(percent(o.Lag, d.WorstLag), "Percent of the worst lag"),
		cell("Committed", numeric, committed),
		countCell("End offset", o.End),
		cell("Client", h.Class("name"), either(o.Client != "", userText(o.Client), g.Text(unknown))),
	)
}

func (d groupData) members() g.Node {
	return h.Section(keyed("members"),
		titleBar(h.H2(g.Text("Members"))),
		table(g.Group{headings("Client", "Host", "Member id"), numericHeadings("Partitions", "Lag")}, g.Map(d.MemberRows, memberRow.row)),
		d.MembersPager.links(),
	)
}

func (m memberRow) row() g.Node {
	return h.Tr(keyed(shown.Line(m.ID)),
		h.Td(h.Class("name"), userText(m.ClientID), g.If(m.InstanceID != "", subline(g.Text("instance "), userText(m.InstanceID)))),
		cell("Host", h.Class("whole"), userText(m.Host)),
		h.Td(h.Class("name aside"), userText(m.ID)),
		countCell("Partitions", m.Partitions),
		countCell("Lag", m.Lag),
	)
}
