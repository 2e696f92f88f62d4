// Package matrix puts a Kafka client through what an application does with it: create and describe a
// topic, produce with each codec, and consume in a group. franz-go checks what the broker then holds.
//
// The broker's tests run it with the Go clients. This package's own, under the build tag "interop", run
// it with clients in other languages. docs/clients.md has the results.
package matrix

import (
	"context"
	"fmt"
	"strings"
	"testing"
)

// Retention is the retention.ms of a topic that a client creates.
const Retention = "3600000"

// Codecs are all of Kafka's, in the order of their numbers.
var Codecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

// Client is a library or a program under test. Each call connects anew, knowing one broker's address.
type Client interface {
	// Create makes a topic with retention.ms set to Retention.
	Create(ctx context.Context, addr, topic string, partitions, replicas int) error
	// Describe returns, in any order, a PartitionLine for each partition and, if the client is an
	// Admin, "retention.ms=VALUE".
	Describe(ctx context.Context, addr, topic string) ([]string, error)
	// Produce sends the records, each with the header codec=CODEC, to the partitions that it chooses
	// for their keys. It returns once all replicas have acknowledged them.
	Produce(ctx context.Context, addr, topic, codec string, records []Record) error
	// Consume reads as a member of a group, from the earliest offset if none is committed, and commits
	// as it goes. When ctx ends it leaves the group and returns nil. Any goroutine may call deliver.
	Consume(ctx context.Context, as Membership, deliver func(Delivery)) error
}

// Abilities are what differs between clients.
type Abilities struct {
	Codecs      []string
	Admin       bool // it creates topics and reads their properties
	Cooperative bool
}

// Record is what a client sends. Its key holds no space, and neither part a line break.
type Record struct{ Key, Value string }

// Delivery is a record as a consumer got it.
type Delivery struct {
	Partition int32
	Offset    int64
	Record
}

// Membership says what to consume. Its assignor is "cooperative-sticky", or else the client's usual eager one.
type Membership struct {
	Addr, Topic, Group string
	Cooperative        bool
}

// PartitionLine describes a partition, as in "0 leader=2 replicas=2,3,1 isr=2,3,1".
func PartitionLine[ID int | int32](partition, leader ID, replicas, isr []ID) string {
	list := func(ids []ID) string { return strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ",") }
	return fmt.Sprintf("%d leader=%d replicas=%s isr=%s", partition, leader, list(replicas), list(isr))
}

// Run tests the client against new brokers, of which it is given the last.
func Run(t *testing.T, addrs []string, client Client, can Abilities) {
	run := func(name string, scenario func(*trial)) {
		t.Run(name, func(t *testing.T) { scenario(newTrial(t, addrs, name, client, can)) })
	}
	run("topic", (*trial).createAndDescribe)
	for _, codec := range can.Codecs {
		run(codec, func(tr *trial) { tr.produce(codec) })
	}
	run("eager", func(tr *trial) { tr.rebalanceAndResume(false) })
	if can.Cooperative {
		run("cooperative", func(tr *trial) { tr.rebalanceAndResume(true) })
	}
}
