package console

import (
	"fmt"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/millrace/millrace/agent/internal/brokerview"
)

// shortTableRows is how many messages need no second pager below them.
const shortTableRows = 10

func (d *messagesData) draw() g.Node {
	extent := either(d.Start < d.End, g.Textf("has offsets %d to %d", d.Start, d.LastOffset()), g.Text("is empty"))
	pages := pageLinks(anchor(d.Newest, "Newest"), pageLink(d.Newer, "Newer"), pageLink(d.Older, "Older"), pageLink(d.Oldest, "Oldest"))
	columns := g.Group{
		h.Th(numeric, either(d.NewestFirst, sorted("descending"), sorted("ascending")), g.Text("Offset")),
		headings("Time", "Value, key and headers"), numericHeadings("Size"),
	}
	return g.Group{
		titleBar(keyed("title"), d.heading(g.Text("Messages")), aside(g.Textf("partition %d ", d.Partition), extent)),
		d.search(),
		g.If(d.Note != "", h.P(toned("alert", quiet), keyed("note"), g.Text(d.Note))),
		g.If(d.Undecodable, charsetHint(d.Charset)),
		pages,
		table(columns, orNone(g.Map(d.Rows, d.row), 4, "There are no messages here."), keyed("messages")),
		g.If(len(d.Rows) > shortTableRows, pages),
	}
}

func (d *messagesData) heading(steps ...g.Node) g.Node {
	return trail(anchor("topics", "Topics"), anchor(topicLink(d.Topic.Name), d.Topic.Name), joined(" / ", steps...))
}

func (d *messagesData) search() g.Node {
	partitions := g.Map(d.Topic.Partitions, func(p brokerview.Partition) g.Node {
		return h.Option(g.If(p.Number == d.Partition, h.Selected()), digits(p.Number))
	})
	field := func(name, width, placeholder string, attributes ...g.Node) g.Node {
		return h.Input(h.Name(name), h.Value(d.Query.Get(name)), g.Attr("size", width), h.Placeholder(placeholder), g.Group(attributes))
	}
	return h.Form(h.Class("search"), h.Action("messages"), keyed(fmt.Sprint("search ", d.Partition)), spaced(
		hiddenField("topic", d.Topic.Name),
		labelled("Partition", h.Select(h.Name("partition"), partitions)),
		labelled("From offset", field("offset", "12", "newest", h.InputMode("numeric"))),
		labelled("or from time", field("time", "24", "2026-01-31 14:05, or 15m")),
		charsetFields(d.Charset),
	))
}

// linkAt leads to a page about one offset of the partition.
func (d *messagesData) linkAt(page string, offset int64) string {
	return link(page, "topic", d.Topic.Name, "partition", d.Partition, "offset", offset, "charset", d.Charset)
}

func (d *messagesData) row(m messageRow) g.Node {
	key, offset := keyed(fmt.Sprint(m.Offset)), digits(m.Offset)
	switch {
	case m.Missing != 0:
		gap := either(m.Missing == 1, g.Text("This offset holds no record"), g.Textf("No records up to offset %d", m.Last()))
		return h.Tr(h.Class("between"), key, h.Td(numeric, offset), h.Td(h.ColSpan("3"), gap, g.Text(", as after compaction")))
	case m.Marker != "":
		return h.Tr(h.Class("between"), key, h.Td(numeric, offset), timeCell(m.Time), h.Td(h.ColSpan("2"), m.marker()))
	}
	return h.Tr(key, g.If(m.Aborted, h.Class("aborted")),
		h.Td(numeric, h.A(h.Href(d.linkAt("message", m.Offset)), offset)),
		timeCell(m.Time),
		h.Td(h.Class("content"), m.fate(), m.valueAndHeaders()),
		contentSizeCell(m.content),
	)
}

func (e entry) marker() g.Node { return g.Textf("A transaction's %s marker", e.Marker) }

// fate is nil for a record that every consumer gets.
func (e entry) fate() g.Node {
	switch {
	case e.Aborted:
		return badge{bad, "aborted"}.mark(h.Title("A read_committed consumer never gets it"))
	case e.Unstable:
		return badge{warning, "held back by an open transaction"}.mark(h.Title("A read_committed consumer does not get it yet"))
	}
	return nil
}

func (d messageData) draw() g.Node {
	m := d.Rows[0]
	return g.Group{
		titleBar(d.heading(anchor(d.linkAt("messages", m.Offset), "Messages"), digits(m.Offset)), m.fate(),
			h.Form(h.Action("message"),
				hiddenField("topic", d.Topic.Name), hiddenField("partition", d.Partition), hiddenField("offset", m.Offset), charsetFields(d.Charset),
			),
		),
		h.Dl(h.Class("facts"),
			term("Partition", h.Dd(digits(d.Partition))),
			term("Time", description(instant(m.Time, "none"))),
			term("Bytes in the value", description(count(m.Bytes))),
			term("Compression of its batch", description(m.Compression)),
		),
		g.If(d.Undecodable, charsetHint(d.Charset)),
		panel(either(m.Marker != "", m.marker(), m.valueAndHeaders())),
	}
}
