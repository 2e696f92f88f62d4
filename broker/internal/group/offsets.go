package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const consumerProtocolType = "consumer"

// Subscriptions returns the topics that the members consume. It cannot tell for members that are no
// consumers, or whose subscription it cannot read.
func (g *Group) Subscriptions() (topics map[string]bool, known bool) {
	topics = map[string]bool{}
	for _, m := range g.members {
		in := kbin.Reader{Src: m.protocols[max(m.offer(g.protocol), 0)].Metadata}
		in.Int16() // every version begins with the topics
		for range in.ArrayLen() {
			topics[in.String()] = true
		}
		if !in.Ok() || g.protocolType != consumerProtocolType {
			return nil, false
		}
	}
	return topics, true
}

// Expiry returns a test for the group's offsets. One expires when it is older than retention, and
// either the group has been empty for as long, or is stable and no longer consumes its topic.
func (g *Group) Expiry(retention time.Duration, now time.Time) func(topic string, offset kmsg.OffsetCommitValue) bool {
	subscribed, known := g.Subscriptions()
	return func(topic string, offset kmsg.OffsetCommitValue) bool {
		switch {
		case !known || subscribed[topic] || g.state != Empty && g.state != Stable:
			return false
		case offset.ExpireTimestamp > 0: // an old client has chosen its own retention
			return now.UnixMilli() >= offset.ExpireTimestamp
		}
		return now.Sub(time.UnixMilli(offset.CommitTimestamp)) >= retention && (g.state == Stable || now.Sub(g.since) >= retention)
	}
}
