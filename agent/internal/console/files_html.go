package console

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/millrace/millrace/agent/internal/shown"
)

// section is nil without files.
func (t fileTable) section() g.Node {
	if t.All == 0 {
		return nil
	}
	columns := g.Group{
		headings("File"), g.If(t.Block == "", headings("Source")),
		numericHeadings("Written", "Read", "Acknowledged"), h.Th(), numericHeadings("Lost"),
	}
	return h.Section(keyed("files"),
		titleBar(h.H2(g.Text("Files")), aside(g.Text(count(t.All))), h.Form(g.If(t.Block != "", hiddenField("id", t.Block)), filterFields(t.Query))),
		table(columns, orNone(g.Map(t.Rows, t.row), 7, "No file matches the filter.")),
		t.Pager.links(),
	)
}

func (t fileTable) row(f fileRow) g.Node {
	acknowledged := 100
	if f.Written != 0 {
		acknowledged = percent(f.Acknowledged, f.Written)
	}
	return h.Tr(keyed(f.Source+" "+shown.Line(f.Path)), g.If(f.Lost != 0, h.Class("bad")),
		h.Td(h.Class("name"), spaced(userText(f.Path), g.If(f.State != "", badge{quiet, f.State}.mark()))),
		g.If(t.Block == "", cell("Source", anchor(link("block", "id", "source."+f.Source), f.Source))),
		cell("Written", numeric, exactSize(f.Written)),
		cell("Read", numeric, exactSize(f.Read)),
		cell("Acknowledged", numeric, exactSize(f.Acknowledged)),
		barCell(acknowledged, "Percent acknowledged"),
		either(f.Lost != 0, cell("Lost", h.Class("n lost"), exactSize(f.Lost)), cell("Lost", h.Class("n none"), g.Text("0"))),
	)
}

// exactSize gives its element a tooltip with all the digits.
func exactSize(bytes int64) g.Node {
	return g.Group{h.Title(count(bytes) + " bytes"), g.Text(size(bytes))}
}
