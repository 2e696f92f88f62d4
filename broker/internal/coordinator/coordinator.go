// Package coordinator runs the consumer groups whose partitions of __consumer_offsets this broker
// leads. Package group makes the decisions on membership.
package coordinator

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/time/rate"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/settings"
	"github.com/millrace/millrace/broker/internal/statetopic"
)

// Coordinator is safe for concurrent use. Its errors are those of Kafka's group APIs.
type Coordinator struct {
	*statetopic.Topic
	Settings settings.Groups
	shards   *statetopic.Shards[*shard]

	heldBytes  atomic.Int64 // by all shards
	complaints rate.Sometimes
}

// Start returns at once.
func Start(host statetopic.Host, s settings.Groups) *Coordinator {
	c := &Coordinator{Settings: s, complaints: rate.Sometimes{Interval: 10 * time.Second}, Topic: &statetopic.Topic{
		Host: host, Name: metadata.OffsetsTopic, Feature: "consumer groups", Protocol: metadata.GroupsProtocol,
		Partitions: s.Partitions, Copies: s.Copies, SegmentBytes: s.SegmentBytes,
	}}
	c.shards = statetopic.Follow(c.Topic, c.newShard)
	return c
}

// Close follows the last request. It never fails.
func (c *Coordinator) Close() error {
	c.shards.Close()
	return nil
}

// shardOf returns the loaded shard of a group that this broker coordinates.
func (c *Coordinator) shardOf(group string) (*shard, error) {
	if len(group) > math.MaxInt16 {
		return nil, kerr.InvalidGroupID
	}
	return c.shards.Of(group)
}
