package controller

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/millrace/millrace/broker/internal/metadata"
)

// namedPartitions is how many partitions one line of the log names.
const namedPartitions = 5

// observe learns the brokers' addresses and, once the history is replayed, logs what changes.
func (c *Controller) observe(before, after *metadata.Image, live bool) {
	for id, b := range after.Brokers {
		was := before.Brokers[id]
		if b.ClusterAddr != "" && (b.ClusterAddr != was.ClusterAddr || b.Epoch != was.Epoch) {
			c.node.Learn(id, b.ClusterAddr)
		}
		if addr := movedTo(was, b.ClusterAddr); live && addr != "" {
			c.node.Redirect(id, addr)
		}
		switch {
		case !live:
		case b.Active() && (!was.Active() || b.Epoch != was.Epoch):
			c.logger.Info("a broker is up", "broker", id)
		case b.Stopping && was.Active():
			c.logger.Info("a broker has handed over and stops", "broker", id)
		case b.Fenced && was.Active():
			c.logger.Warn("a broker is down", "broker", id)
		}
	}
	if live && after.Protocol != before.Protocol {
		c.logger.Info("every member speaks a later protocol; releases that do not can no longer join", "protocol", after.Protocol)
	}
	if live {
		c.reportPartitions(before, after)
	}
}

// compareWithOthers warns of settings that are wrong only beside another broker's.
func (c *Controller) compareWithOthers() {
	image := c.Image()
	self := image.Brokers[c.id]
	for _, id := range image.BrokerIDs() {
		other := image.Brokers[id]
		if id == c.id || !other.Active() {
			continue
		}
		if other.Host == self.Host && other.Port == self.Port {
			c.logger.Error("another broker sends clients to the same address, so they cannot reach both; set advertise on each", "broker", id, "host", self.Host, "port", self.Port)
		}
		for name, on := range self.Listeners {
			if other.Listeners[name] == on {
				c.logger.Error("another broker's listener sends clients to the same address, so they cannot reach both; set advertise on each", "broker", id, "listener", name, "host", on.Host, "port", on.Port)
			}
		}
		if (other.Rack == "") != (self.Rack == "") {
			c.logger.Warn("only one of this broker and another has a broker.rack; those without count as one rack", "broker", id)
		}
	}
}

// event is something that may happen to a partition.
type event struct {
	level    slog.Level
	message  string
	happened func(was, is metadata.Partition) bool
}

var events = []event{
	{slog.LevelInfo, "partitions have a new leader", func(was, is metadata.Partition) bool {
		return is.Leader != was.Leader && is.Leader != metadata.NoLeader
	}},
	{slog.LevelError, "partitions have a leader that was not in sync; acknowledged records may be lost", func(was, is metadata.Partition) bool {
		return is.Leader != was.Leader && is.Leader != metadata.NoLeader && is.Epoch == was.Epoch+1 && !slices.Contains(was.Eligible(), is.Leader)
	}},
	{slog.LevelError, "partitions are offline until a replica that has all their records returns", func(was, is metadata.Partition) bool {
		return is.Leader != was.Leader && is.Leader == metadata.NoLeader
	}},
	{slog.LevelWarn, "partitions have fewer replicas in sync than min.insync.replicas, and commit nothing", func(was, is metadata.Partition) bool {
		return len(is.ISR) < is.MinISR && len(was.ISR) >= was.MinISR && is.Leader != metadata.NoLeader
	}},
	{slog.LevelInfo, "replicas have left the ISR", func(was, is metadata.Partition) bool { return len(is.ISR) < len(was.ISR) }},
	{slog.LevelInfo, "replicas have joined the ISR", func(was, is metadata.Partition) bool { return len(is.ISR) > len(was.ISR) }},
}

func (c *Controller) reportPartitions(before, after *metadata.Image) {
	affected := make([][]string, len(events))
	for name, topic := range after.Topics {
		old := before.Topics[name]
		if old == topic || old == nil || old.ID != topic.ID {
			continue
		}
		for i, was := range old.Partitions {
			for e, event := range events {
				if is := topic.Partitions[i]; event.happened(was, is) {
					affected[e] = append(affected[e], fmt.Sprintf("%s-%d (leader %d, ISR %v)", name, i, is.Leader, is.ISR))
				}
			}
		}
	}
	for e, names := range affected {
		if slices.Sort(names); len(names) > 0 {
			c.logger.Log(c.closing, events[e].level, events[e].message, "count", len(names), "first", names[:min(len(names), namedPartitions)])
		}
	}
}
