package console

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/agent/internal/brokerview"
)

// glanceTimeout is how long a troubled cluster may hold up a page that is about something else.
const glanceTimeout = 500 * time.Millisecond

// look returns the cluster as it is now, or nil while no broker is open.
func (c *Console) look(ctx context.Context) *brokerview.View {
	view := c.view(ctx)
	if ctx.Err() == nil {
		c.latest.Store(view)
	}
	return view
}

// glance is look, but makes do with the view before if this one takes long, as it does when a member is silent.
func (c *Console) glance(ctx context.Context) *brokerview.View {
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.look(context.WithoutCancel(ctx)) // a view has a time limit of its own
	}()
	select {
	case <-done:
	case <-time.After(glanceTimeout):
	}
	return c.latest.Load()
}

// health counts partitions, each under the worst that holds for it.
type health struct{ Offline, BelowMinimum, UnderReplicated int }

func (h *health) add(p brokerview.Partition) {
	switch {
	case p.Leader == brokerview.Unknown:
		h.Offline++
	case p.BelowMinimum:
		h.BelowMinimum++
	case p.UnderReplicated:
		h.UnderReplicated++
	}
}

func (h health) Badge() badge {
	switch {
	case h.Offline > 0:
		return badge{bad, "offline"}
	case h.BelowMinimum > 0:
		return badge{bad, "below min ISR"}
	case h.UnderReplicated > 0:
		return badge{warning, "under-replicated"}
	}
	return badge{good, "in sync"}
}

type clusterSummary struct {
	*brokerview.View
	health
	Up, Silent, Partitions, OfflineDirs int
	// Bytes are those of all replicas.
	Bytes int64
}

func summarize(view *brokerview.View) clusterSummary {
	s := clusterSummary{View: view}
	for _, b := range view.Brokers {
		if b.Up {
			s.Up++
		}
		if b.Up && !b.Answered {
			s.Silent++
		}
		for _, dir := range b.Dirs {
			if dir.Offline {
				s.OfflineDirs++
			}
		}
	}
	for _, t := range view.Topics {
		s.Partitions += len(t.Partitions)
		for _, p := range t.Partitions {
			s.add(p)
			for _, bytes := range p.Sizes {
				s.Bytes += bytes
			}
		}
	}
	return s
}

// alerts has the worst first.
func (s clusterSummary) alerts() (alerts []alert) {
	if len(s.Brokers) == 0 {
		return []alert{{Tone: bad, Subject: "The broker", Link: "brokers", What: "does not answer", Detail: strings.Join(s.Problems, "\n")}}
	}
	if s.Controller == brokerview.Unknown {
		alerts = append(alerts, alert{Tone: bad, Subject: "The cluster", Link: "brokers", What: "has no controller, so no leader can change"})
	}
	add := func(t tone, n int, noun, link, what string) {
		if n > 0 {
			alerts = append(alerts, alert{Tone: t, Subject: plural(n, noun), Link: link, What: what})
		}
	}
	add(bad, len(s.Brokers)-s.Up, "broker", "brokers", "down")
	add(bad, s.OfflineDirs, "log folder", "brokers", "offline")
	add(bad, s.Offline, "partition", "topics", "offline, with no leader to read from or write to")
	add(bad, s.BelowMinimum, "partition", "topics", "below min.insync.replicas, where acks=all is refused")
	add(warning, s.Silent, "broker", "brokers", "not answering")
	add(warning, s.UnderReplicated, "partition", "topics", "under-replicated")
	return alerts
}

type brokerRow struct {
	brokerview.Broker
	Leaders, Replicas, OutOfSync int
	Bytes                        int64
}

func (b brokerRow) Badge() badge {
	switch {
	case !b.Up:
		return badge{bad, "down"}
	case !b.Answered:
		return badge{warning, "not answering"}
	}
	return badge{good, "up"}
}

type brokersData struct {
	Cluster clusterSummary
	Rows    []*brokerRow
}

func brokersPage(_ *request, view *brokerview.View) (page, error) {
	d := brokersData{Cluster: summarize(view)}
	byID := map[int32]*brokerRow{}
	for _, b := range view.Brokers {
		row := &brokerRow{Broker: b}
		if !b.Answered {
			row.Bytes = brokerview.Unknown
		}
		byID[b.ID], d.Rows = row, append(d.Rows, row)
	}
	for _, t := range view.Topics {
		for _, p := range t.Partitions {
			for _, id := range p.Replicas {
				if row := byID[id]; row != nil {
					row.hold(p)
				}
			}
		}
	}
	return page{title: brokersTab, body: d}, nil
}

func (b *brokerRow) hold(p brokerview.Partition) {
	b.Replicas++
	if p.Leader == b.ID {
		b.Leaders++
	}
	if !slices.Contains(p.ISR, b.ID) {
		b.OutOfSync++
	}
	if bytes, known := p.Sizes[b.ID]; known {
		b.Bytes = addKnown(b.Bytes, bytes)
	}
}
