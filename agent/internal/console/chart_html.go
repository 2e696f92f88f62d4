package console

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

// plot is the line alone, and nil for a nil chart.
func (c *chart) plot() g.Node {
	if c == nil {
		return nil
	}
	return drawing(h.Class("plot"), h.Role("img"), h.Aria("label", "Lag over time, at most "+c.Peak),
		stroke("grid", "M0 0H100M0 50H100M0 100H100"), stroke("area", c.Area), stroke("line", c.Line),
	)
}

func (c *chart) figure() g.Node {
	label := func(s string) g.Node { return h.Span(g.Text(s)) }
	return h.Figure(h.Class("chart"), h.Div(h.Class("levels"), g.Map(c.Levels, label)), c.plot(), h.Div(h.Class("times"), g.Map(c.Times, label)))
}
