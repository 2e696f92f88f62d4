package console

import (
	"fmt"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/millrace/millrace/agent/internal/shown"
)

func (d lettersData) draw() g.Node {
	heading := h.H1(g.Text("Dead letters"))
	if len(d.Rows) == 0 {
		return g.Group{
			titleBar(keyed("title"), heading),
			h.Section(h.Class("empty"), keyed("empty"),
				h.H2(g.Text("There are none")),
				h.P(g.Text("An event that can never be delivered is kept here, with its reason, until it is replayed or purged.")),
			),
		}
	}
	summary := fmt.Sprintf("%s held, %s queued for replay", count(d.Held), count(d.Queued))
	if d.Fill != nil {
		summary += fmt.Sprintf("; %s of %s", size(d.Fill.Bytes), size(d.Fill.MaxBytes))
	}
	return g.Group{
		titleBar(keyed("title"), heading, aside(g.Text(summary))),
		g.If(d.Held != 0, panel(keyed("replay"), g.Text("Mend the cause, then send them all again:"), command(d.Replay))),
		table(
			g.Group{headings("Letter", "State", "From", "Reason, and the first event"), numericHeadings("Events", "Size")},
			g.Map(d.Rows, letterRow.row), keyed("letters"),
		),
		d.Pager.links(),
	}
}

func command(line string) g.Node { return h.Code(h.Class("command"), g.Text(line)) }

func (l letterRow) row() g.Node {
	return h.Tr(keyed(shown.Line(l.ID)),
		h.Td(h.Class("whole"), h.A(h.Href(link("dead-letter", "id", l.ID)), userText(l.ID)), g.If(l.Unreadable == nil, subline(g.Text(clock(l.Time))))),
		h.Td(l.Badge().mark()),
		l.contentCells(),
	)
}

func (l letterRow) contentCells() g.Node {
	if l.Unreadable != nil {
		return h.Td(h.ColSpan("4"), h.Class("name lost"), userText(l.Unreadable.Error()))
	}
	return g.Group{
		h.Td(h.Class("whole"), userText(l.Origin)),
		h.Td(h.Class("content"), userText(l.Reason), g.Map(l.Events, eventRow.sample)),
		countCell("Events", l.Count),
		h.Td(numeric, g.Text(size(l.Bytes))),
	}
}

func (e eventRow) sample() g.Node {
	return h.Div(h.Class("value aside"), g.Iff(e.Value != nil, func() g.Node { return e.Value.isolated() }))
}

func (d letterData) draw() g.Node {
	place := userText(d.ID)
	if d.Single {
		place = joined(" / ", h.A(h.Href(d.Query.With("event", "")), place), g.Text(d.Query.Get("event")))
	}
	title := titleBar(trail(anchor("dead-letters", "Dead letters"), place), d.Badge().mark())
	if d.Unreadable != nil {
		return g.Group{title, failure(bad, "It can't be read", d.Unreadable)}
	}
	return g.Group{
		title,
		alertBox(warning, h.Strong(userText(d.Origin)), g.Textf(" gave up %s at %s", plural(d.Count, "event"), clock(d.Time)), detail(d.Reason)),
		panel(either(d.Queued,
			g.Text("It waits for the agent to send it again."),
			g.Group{g.Text("Mend the cause, then send it again:"), command(d.Replay)},
		)),
		titleBar(h.H2(g.Text("Events")), aside(g.Text(size(d.Bytes))),
			h.Form(h.Action("dead-letter"), hiddenField("id", d.ID), carried(d.Query, "page"), carried(d.Query, "event"), charsetFields(d.Charset)),
		),
		g.If(d.Undecodable, charsetHint(d.Charset)),
		table(g.Group{numericHeadings("Event"), headings("Time", "Body and headers"), numericHeadings("Size")}, g.Map(d.Events, d.event)),
		d.Pager.links(),
	}
}

func (d letterData) event(e eventRow) g.Node {
	return h.Tr(
		h.Td(numeric, h.A(h.Href(d.Query.With("event", e.Number)), digits(e.Number))),
		timeCell(e.Time),
		h.Td(h.Class("content"), e.valueAndHeaders()),
		contentSizeCell(e.content),
	)
}
