package main

import (
	"fmt"
	"html"
	"slices"
)

const (
	chartSVG = `<svg xmlns="http://www.w3.org/2000/svg" width="780" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
%s</svg>
`
	headingSVG = `<text x="10" y="%d" font-weight="bold">%s</text>
`
	barSVG = `<g transform="translate(340 %d)"><text x="-8" text-anchor="end">%s</text><rect y="-12" width="%.0f" height="15" fill="#4c8bc9"/>` +
		`<path d="M%.0f -15v21" stroke="#b33"/><text x="430" text-anchor="end">%.2f</text></g>
`
)

// A panel is one kind of ratio to a peer, as bars.
type panel struct {
	title  string
	labels []string
	ratios []float64
}

// plot adds a bar to the chart's panel of that title.
func (r *report) plot(title, label string, ratio float64) {
	i := slices.IndexFunc(r.panels, func(p *panel) bool { return p.title == title })
	if i < 0 {
		i, r.panels = len(r.panels), append(r.panels, &panel{title: title})
	}
	p := r.panels[i]
	p.labels, p.ratios = append(p.labels, label), append(p.ratios, ratio)
}

// plotCPU adds each shipper's CPU per line.
func (r *report) plotCPU(job string, results []result, baseline result) {
	for _, each := range results {
		r.plot(fmt.Sprintf("%s: CPU per line ÷ that of %s (less is better)", job, baseline.name), each.name, each.cpuOver(baseline))
	}
}

// drawChart returns the panels as SVG, each to a scale of its own, with a line at the ratio 1.
func drawChart(panels []*panel) []byte {
	const rowHeight, longestBar = 21, 380
	var shapes []byte
	y := 0
	for _, p := range panels {
		y += rowHeight * 3 / 2
		shapes = fmt.Appendf(shapes, headingSVG, y, html.EscapeString(p.title))
		unit := longestBar / max(1, slices.Max(p.ratios))
		for i, ratio := range p.ratios {
			y += rowHeight
			shapes = fmt.Appendf(shapes, barSVG, y, html.EscapeString(p.labels[i]), ratio*unit, unit, ratio)
		}
	}
	return fmt.Appendf(nil, chartSVG, y+rowHeight, shapes)
}
