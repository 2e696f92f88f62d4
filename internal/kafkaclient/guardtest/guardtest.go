// Package guardtest runs brokers that ask for TLS, a login or ACLs, for the tests of their clients.
package guardtest

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/componenttest"
)

// The user of SASL. Both need escapes in SCRAM, and SASLprep would drop the password's soft hyphen.
const (
	User     = "ship=per,1"
	Password = "pä\u00adss, word=1"
)

// SASL returns a listener's settings that know User.
func SASL(mechanisms ...string) *broker.SASL {
	return &broker.SASL{Users: map[string]string{User: Password}, Mechanisms: mechanisms}
}

// Broker is a broker in this process, and a client of it that has every right.
type Broker struct {
	*broker.Broker
	Insider *kgo.Client
	t       testing.TB
}

// Start fills in what config leaves out. The broker runs until the test ends.
func Start(t testing.TB, config broker.Config) *Broker {
	t.Helper()
	config.DataDir, config.Listen, config.MinFreeSpace, config.Logger = t.TempDir(), "127.0.0.1:0", new(int64), slog.New(slog.DiscardHandler)
	config.Properties = map[string]string{"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1"}
	running, err := broker.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = running.Close() })
	b := &Broker{Broker: running, t: t}
	b.Insider = b.client()
	return b
}

func (b *Broker) client(options ...kgo.Opt) *kgo.Client {
	dial := func(ctx context.Context, _, addr string) (net.Conn, error) { return b.Dial(ctx, addr) }
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.Addr()), kgo.Dialer(dial))...)
	if err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(client.Close)
	return client
}

// Create makes a topic with one copy of each partition.
func (b *Broker) Create(topic string, partitions int32) {
	b.t.Helper()
	request := &kmsg.CreateTopicsRequest{
		TimeoutMillis: 30_000, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: topic, NumPartitions: partitions, ReplicationFactor: 1}},
	}
	if response, err := request.RequestWith(componenttest.Context(b.t), b.Insider); err != nil || response.Topics[0].ErrorCode != 0 {
		b.t.Fatal(response, err)
	}
}

// CountLeaders returns how many brokers lead a partition of the topic.
func (b *Broker) CountLeaders(topic string) int {
	leaders := map[int32]bool{}
	request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
	if response, err := request.RequestWith(b.t.Context(), b.Insider); err == nil {
		for _, p := range response.Topics[0].Partitions {
			leaders[p.Leader] = true
		}
	}
	delete(leaders, -1)
	return len(leaders)
}

// Allow gives User a right such as "Write Topic logs". A final "*" makes the name a prefix.
func (b *Broker) Allow(right string) {
	b.t.Helper()
	words := strings.Fields(right)
	acl := kmsg.CreateACLsRequestCreation{
		ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral, Principal: "User:" + User, Host: "*", PermissionType: kmsg.ACLPermissionTypeAllow,
	}
	acl.Operation, _ = kmsg.ParseACLOperation(words[0]) // the broker refuses an unknown one
	acl.ResourceType, _ = kmsg.ParseACLResourceType(words[1])
	if acl.ResourceName = strings.TrimSuffix(words[2], "*"); acl.ResourceName != words[2] {
		acl.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed
	}
	request := &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{acl}}
	if response, err := request.RequestWith(componenttest.Context(b.t), b.Insider); err != nil || response.Results[0].ErrorCode != 0 {
		b.t.Fatal(response, err)
	}
}

// Read waits for at least count committed records of a topic, and returns their values, sorted.
func (b *Broker) Read(topic string, count int) (values []string) {
	b.t.Helper()
	client, ctx := b.client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted())), componenttest.Context(b.t)
	defer client.Close()
	for len(values) < count {
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { values = append(values, string(r.Value)) })
		if ctx.Err() != nil {
			b.t.Fatalf("%s holds %d records, want %d", topic, len(values), count)
		}
	}
	return slices.Sorted(slices.Values(values))
}

// StartCluster is Start for several members. It returns once the first knows them all.
func StartCluster(t testing.TB, size int32, config broker.Config) (members []*Broker) {
	t.Helper()
	config.Members, config.Secret = map[int32]string{}, "the members' own secret, which is long enough"
	for id := range size {
		config.Members[id] = agenttest.FreeAddr(t)
	}
	for id := range size {
		config.ID = id
		members = append(members, Start(t, config))
	}
	agenttest.WaitFor(t, "every member", func() bool {
		response, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), members[0].Insider)
		return err == nil && len(response.Brokers) == len(members)
	})
	return members
}
