package agenttest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/testrig"
)

// Records are one partition's records, in order.
type Records []*sarama.ConsumerMessage

// Values returns the records' values.
func (r Records) Values() []string {
	values := make([]string, len(r))
	for i, record := range r {
		values[i] = string(record.Value)
	}
	return values
}

// ReadTopic returns all that a topic holds now, indexed by partition. It waits for the broker and
// the topic to be there, and never creates the topic.
func ReadTopic(t testing.TB, addr, topic string) []Records {
	t.Helper()
	return AwaitRecords(t, addr, topic, 0)
}

// AwaitRecords is ReadTopic, once the topic holds at least count records.
func AwaitRecords(t testing.TB, addr, topic string, count int) []Records {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	for {
		partitions, err := readAtLeast(ctx, addr, topic, count)
		if err == nil {
			return partitions
		}
		select {
		case <-ctx.Done():
			t.Fatalf("waited %s to read topic %q at %s: %v", Patience, topic, addr, err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// CountRecords returns how many records a topic holds, or 0 while that can't be told.
func CountRecords(t testing.TB, addr, topic string) int {
	topicReader, err := testrig.OpenTopic(t.Context(), addr, topic)
	if err != nil {
		return 0
	}
	defer topicReader.Close()
	return topicReader.Count()
}

// CreateTopic creates a topic, and waits until each of its partitions has a leader.
func CreateTopic(t testing.TB, addr, topic string, partitions, replicas int, configs map[string]string) {
	t.Helper()
	admin, err := sarama.NewClusterAdmin([]string{addr}, kafkaclient.Access{}.Config(t.Context()))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = admin.Close() }()
	detail := sarama.TopicDetail{
		NumPartitions:     int32(partitions),
		ReplicationFactor: int16(replicas),
		ConfigEntries:     map[string]*string{},
	}
	for name, value := range configs {
		detail.ConfigEntries[name] = &value
	}
	if err := admin.CreateTopic(topic, &detail, false); err != nil {
		t.Fatalf("create topic %q: %v", topic, err)
	}
	ReadTopic(t, addr, topic)
}

func readAtLeast(ctx context.Context, addr, name string, count int) ([]Records, error) {
	topic, err := testrig.OpenTopic(ctx, addr, name)
	if err != nil {
		return nil, err
	}
	defer topic.Close()
	if topic.Count() < count {
		return nil, fmt.Errorf("it holds %d records, want %d", topic.Count(), count)
	}
	partitions := make([]Records, topic.Partitions())
	err = topic.Read(ctx, func(record *sarama.ConsumerMessage) {
		partitions[record.Partition] = append(partitions[record.Partition], record)
	})
	return partitions, err
}
