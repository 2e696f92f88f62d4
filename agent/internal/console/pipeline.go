package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/live"
)

// maxAlerts is how many troubles stand above the graph.
const maxAlerts = 8

// alert is something that an operator should know of now.
type alert struct {
	Tone          tone
	Subject, Link string
	What, Detail  string
}

type pipelineData struct {
	Snapshot   live.Snapshot
	Alerts     []alert
	MoreAlerts int
	In, Out    live.Flow
	// UnreadBytes wait in the sources' input, and HeldBytes in channels.
	UnreadBytes, HeldBytes    int64
	LetterBytes, LetterEvents int64
	Graph                     graph
	Files                     fileTable
	HasBroker                 bool
	// Cluster is nil until the bundled broker has answered.
	Cluster *clusterSummary
}

func (c *Console) pipelinePage(r *request) (page, error) {
	s := r.snapshot
	d := pipelineData{Snapshot: s, Alerts: pipelineAlerts(s), Graph: drawGraph(s.Blocks), Files: c.fileTable(r.query, s.Blocks)}
	for _, b := range s.Blocks {
		switch {
		case b.Kind == "source":
			d.In, d.UnreadBytes = addFlows(d.In, b.Flow), d.UnreadBytes+b.LagBytes
		case b.Kind == "sink":
			d.Out = addFlows(d.Out, b.Flow)
		case b.Kind == "channel" && b.Fill != nil:
			d.HeldBytes += b.Fill.Bytes
		case b.Kind == "dead_letter" && b.Fill != nil:
			d.LetterBytes, d.LetterEvents = b.Fill.Bytes, b.Flow.Events
		case b.Kind == "broker":
			d.HasBroker = true
		}
	}
	if view := c.glance(r.ctx); view != nil {
		cluster := summarize(view)
		if d.Alerts = worstFirst(append(d.Alerts, cluster.alerts()...)); len(view.Brokers) > 0 {
			d.Cluster = &cluster
		}
	}
	d.MoreAlerts = max(0, len(d.Alerts)-maxAlerts)
	d.Alerts = d.Alerts[:len(d.Alerts)-d.MoreAlerts]
	return page{title: pipelineTab, body: d}, nil
}

func addFlows(a, b live.Flow) live.Flow {
	return live.Flow{
		Events: a.Events + b.Events, Bytes: a.Bytes + b.Bytes,
		EventsPerSecond: a.EventsPerSecond + b.EventsPerSecond, BytesPerSecond: a.BytesPerSecond + b.BytesPerSecond,
	}
}

func pipelineAlerts(s live.Snapshot) (alerts []alert) {
	if reload := s.LastReload; reload != nil && reload.Error != "" {
		what := "was refused " + span(s.Time.Sub(reload.Time)) + " ago, and the old pipeline runs on"
		alerts = append(alerts, alert{Tone: warning, Subject: "The last reload", What: what, Detail: reload.Error})
	}
	for _, b := range s.Blocks {
		alerts = append(alerts, blockAlerts(b, s.Time)...)
	}
	return worstFirst(alerts)
}

func blockAlerts(b live.Block, now time.Time) (alerts []alert) {
	add := func(t tone, what, detail string) {
		alerts = append(alerts, alert{t, b.ID(), blockLink(b), what, detail})
	}
	for _, t := range b.Troubles {
		add(bad, fmt.Sprintf("has been failing for %s while %s", span(now.Sub(t.Since)), t.Activity), t.Error)
	}
	if b.State == live.Failing && len(b.Troubles) == 0 {
		add(bad, "is failing", "")
	}
	if b.State == live.Full {
		add(warning, "is full, so what feeds it waits", "")
	}
	for _, c := range countersOf(b) {
		if c.Lost {
			add(bad, "has lost data since the agent's start", c.Name+": "+count(c.Value))
		}
	}
	return alerts
}

func worstFirst(alerts []alert) []alert {
	slices.SortStableFunc(alerts, func(a, b alert) int { return cmp.Compare(severity(b.Tone), severity(a.Tone)) })
	return alerts
}

// worstTone is empty without alerts. It takes them with the worst first.
func worstTone(alerts []alert) tone {
	if len(alerts) == 0 {
		return ""
	}
	return alerts[0].Tone
}

func severity(t tone) int { return slices.Index([]tone{warning, bad}, t) }

func findBlock(s live.Snapshot, id string) *live.Block {
	if at := slices.IndexFunc(s.Blocks, func(b live.Block) bool { return b.ID() == id }); at >= 0 {
		return &s.Blocks[at]
	}
	return nil
}

func blockLink(b live.Block) string { return link("block", "id", b.ID()) }

type counter struct {
	Name  string
	Value int64
	Lost  bool
}

func countersOf(b live.Block) (counters []counter) {
	for _, name := range slices.Sorted(maps.Keys(b.Counters)) {
		counters = append(counters, counter{name, b.Counters[name], strings.HasPrefix(name, "lost_") && b.Counters[name] > 0})
	}
	return counters
}

type blockData struct {
	node
	Alerts   []alert
	Counters []counter
	Files    fileTable
}

func (c *Console) blockPage(r *request) (page, error) {
	id := r.query.required("id")
	b := findBlock(r.snapshot, id)
	if b == nil {
		return page{}, notFound("The pipeline has no block %q.", id)
	}
	d := blockData{node{*b}, blockAlerts(*b, r.snapshot.Time), countersOf(*b), c.fileTable(r.query, []live.Block{*b})}
	return page{title: id, body: d}, nil
}
