package console

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/millrace/millrace/internal/live"
)

func (d pipelineData) draw() g.Node {
	more := hint(g.Textf("And %s. Each block's page has its own.", plural(d.MoreAlerts, "more trouble")))
	return g.Group{
		pipelineTitle(d.Snapshot),
		h.Div(keyed("alerts"), g.Map(d.Alerts, alert.box), g.If(d.MoreAlerts != 0, more)),
		d.overview(),
	}
}

func pipelineTitle(s live.Snapshot) g.Node {
	phase := badge{warning, string(s.Phase)}
	if s.Phase == live.Running {
		phase.Tone = good
	}
	since := "started " + span(s.Time.Sub(s.Started)) + " ago"
	if s.LastReload != nil && s.LastReload.Error == "" {
		since += ", reloaded at " + clock(s.LastReload.Time)
	}
	return titleBar(spaced(h.H1(g.Text("Pipeline")), phase.mark(), aside(g.Text(since))))
}

func (a alert) box() g.Node {
	subject := h.Strong(either(a.Link != "", anchor(a.Link, a.Subject), g.Text(a.Subject)))
	return alertBox(a.Tone, spaced(subject, userText(a.What)), g.If(a.Detail != "", detail(a.Detail)))
}

func (d pipelineData) overview() g.Node {
	if len(d.Graph.Sources)+len(d.Graph.Channels)+len(d.Graph.Sinks) > 0 {
		return g.Group{d.totals(), d.Graph.section(), d.Files.section()}
	}
	return h.Section(h.Class("empty"), keyed("empty"),
		h.H2(g.Text("No sources, channels or sinks")),
		g.If(d.HasBroker, h.P(
			g.Text("This agent is a broker alone. See its "), anchor("brokers", "cluster"), g.Text(", "),
			anchor("topics", "topics"), g.Text(" and "), anchor("groups", "groups"), g.Text("."),
		)),
	)
}

func (d pipelineData) totals() g.Node {
	return tiles(
		rateTile("In", d.In),
		rateTile("Out", d.Out),
		term("Backlog in channels", description(size(d.HeldBytes)), description(size(d.UnreadBytes)+" behind at the sources")),
		h.Div(h.Dt(anchor("dead-letters", "Dead letters")),
			either(d.LetterBytes != 0, g.Group{h.Class("warning"), description(size(d.LetterBytes))}, description("none")),
			g.If(d.LetterEvents != 0, description(count(d.LetterEvents)+" since the start")),
		),
		g.Iff(d.Cluster != nil, func() g.Node {
			c := d.Cluster
			return h.Div(h.Dt(anchor("brokers", "Brokers up")), c.brokersUp(), description(plural(len(c.Topics), "topic")+", "+size(c.Bytes)))
		}),
	)
}

func rateTile(name string, f live.Flow) g.Node {
	return term(name, amount(rounded(f.EventsPerSecond), "events/s"), description(byteRate(f.BytesPerSecond)))
}

func (d blockData) draw() g.Node {
	channels := g.Map(d.Channels, func(name string) g.Node { return anchor(link("block", "id", "channel."+name), name) })
	return g.Group{
		titleBar(spaced(
			trail(anchor("./", "Pipeline"), g.Text(d.ID())),
			d.Badge().mark(),
			aside(joined(", ", g.Text(d.Type), g.If(len(channels) > 0, d.ends(channels)))),
		)),
		h.Div(keyed("alerts"), g.Map(d.Alerts, alert.box), g.Iff(len(d.Troubles) == 0 && d.LastError != nil, d.lastError)),
		g.Iff(d.Kind != "broker", d.totals),
		d.Files.section(),
		g.If(len(d.Counters) > 0, h.Section(keyed("counters"),
			titleBar(h.H2(g.Text("Counters"))), h.Dl(h.Class("facts"), g.Map(d.Counters, counter.fact)),
		)),
	}
}

func (d blockData) lastError() g.Node {
	e := d.LastError
	return alertBox(quiet, h.Strong(g.Text("The last error")), g.Textf(" was at %s, while ", clock(e.Last)), userText(e.Activity), detail(e.Error))
}

func (d blockData) totals() g.Node {
	all := g.Group{
		rateTile("Rate", d.Flow),
		term("Since the agent's start", amount(count(d.Flow.Events), "events"), description(size(d.Flow.Bytes))),
	}
	switch lag := description(size(d.LagBytes)); {
	case d.Kind == "source":
		all = append(all, term("Behind", lag, description("known, and not yet committed")))
	case d.LagBytes != 0:
		all = append(all, term("Backlog", lag, description("kept for topics that are refused")))
	}
	if f := d.Fill; f != nil {
		all = append(all, term("Backlog", amount(size(f.Bytes), "of "+size(f.MaxBytes)), h.Dd(fillGauge(f), untilFull(f))))
	}
	return tiles(all)
}

func (c counter) fact() g.Node {
	return term(c.Name, keyed(c.Name), g.If(c.Lost, h.Class("lost")), description(count(c.Value)))
}
