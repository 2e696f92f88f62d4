package kafkaclient

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"
)

// franz-go's default partitioner is another implementation of Java's. 'make interop' asks Java itself.
func TestKeysGoWhereFranzGoSendsThem(t *testing.T) {
	other := kgo.StickyKeyPartitioner(nil).ForTopic("t")
	rapid.Check(t, func(t *rapid.T) {
		key := append([]byte{}, rapid.SliceOf(rapid.Byte()).Draw(t, "key")...)
		count := rapid.IntRange(1, 100_000).Draw(t, "partitions")
		if got, want := PartitionForKey(key, count), other.Partition(&kgo.Record{Key: key}, count); got != want {
			t.Fatalf("partition %d, want %d", got, want)
		}
	})
}
