package console

import (
	"fmt"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/millrace/millrace/agent/internal/brokerview"
)

func (d brokersData) draw() g.Node {
	c := d.Cluster
	return g.Group{
		titleBar(h.H1(g.Text("Brokers")), aside(g.Text("cluster "), userText(c.ClusterID))),
		tiles(
			term("Brokers up", g.If(c.Up < len(c.Brokers), h.Class("bad")), c.brokersUp()),
			term("Controller", either(c.Controller < 0, g.Group{h.Class("bad"), description("none")}, brokerDescription(c.Controller))),
			c.healthTiles(),
		),
		table(
			g.Group{headings("Broker", "State", "Address"), numericHeadings("Leaders", "Replicas", "Out of sync", "Size"), headings("Disks")},
			g.Map(d.Rows, d.row), keyed("brokers"),
		),
	}
}

func (d brokersData) row(b *brokerRow) g.Node {
	return h.Tr(h.Class(string(b.Badge().Tone)),
		h.Td(h.Class("whole"), spaced(h.Strong(digits(b.ID)), g.If(b.ID == d.Cluster.Controller, badge{accent, "controller"}.mark()))),
		h.Td(b.Badge().mark()),
		h.Td(h.Class("whole"), userText(b.Address), g.If(b.Rack != "", subline(g.Text("rack "), userText(b.Rack)))),
		countCell("Leaders", b.Leaders),
		countCell("Replicas", b.Replicas),
		cell("Out of sync", either(b.OutOfSync != 0, h.Class("n lost"), numeric), g.Text(count(b.OutOfSync))),
		sizeCell(b.Bytes),
		h.Td(h.Class("name"), either(len(b.Dirs) > 0, g.Map(b.Dirs, disk), g.Text(unknown))),
	)
}

func disk(dir brokerview.Dir) g.Node {
	usage := spaced(
		gauge(dir.TotalBytes-dir.FreeBytes, dir.TotalBytes, "85", "95"),
		aside(g.Textf("%s free of %s", size(dir.FreeBytes), size(dir.TotalBytes))),
	)
	return h.Div(h.Class("disk"), spaced(userText(dir.Path), either(dir.Offline, badge{bad, "offline"}.mark(), usage)))
}

func brokerDescription(id int32) g.Node { return h.Dd(spaced(small("broker"), digits(id))) }

func (s clusterSummary) brokersUp() g.Node {
	return amount(fmt.Sprint(s.Up), fmt.Sprint("of ", len(s.Brokers)))
}

func (s clusterSummary) healthTiles() g.Node {
	trouble := func(name string, partitions int, t tone) g.Node {
		return term(name, g.If(partitions != 0, h.Class(string(t))), description(count(partitions)))
	}
	return g.Group{
		term("Partitions", description(count(s.Partitions)), description(size(s.Bytes)+" in all replicas")),
		trouble("Under-replicated", s.UnderReplicated, warning),
		trouble("Below min ISR", s.BelowMinimum, bad),
		trouble("Offline", s.Offline, bad),
	}
}
