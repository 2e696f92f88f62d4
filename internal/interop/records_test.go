//go:build interop

package interop

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/kafkaclient"
)

// newTopic creates a topic, with a name that no other test uses.
func newTopic(t *testing.T, addr string, partitions int, configs map[string]string) string {
	t.Helper()
	topic := newTopicName()
	agenttest.CreateTopic(t, addr, topic, partitions, 1, configs)
	return topic
}

func newTopicName() string { return fmt.Sprintf("topic-%x", rand.Uint64()) }

func numberedLines(first, count int) []string {
	lines := make([]string, count)
	for i := range lines {
		lines[i] = fmt.Sprintf("line %08d, with enough words after its number to compress well", first+i)
	}
	return lines
}

func joinLines(lines []string) string { return strings.Join(lines, "\n") + "\n" }

// splitLines takes LF and CRLF for the end of a line, and keeps a last line that has neither.
func splitLines(text string) (lines []string) {
	for line := range strings.Lines(strings.ReplaceAll(text, "\r\n", "\n")) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines
}

// expectLines reports only the first difference.
func expectLines(t *testing.T, what string, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Errorf("%s: line %d is\n%.400q, want\n%.400q", what, i+1, got[i], want[i])
			return
		}
	}
	if len(got) != len(want) {
		t.Errorf("%s: %d lines, want %d", what, len(got), len(want))
	}
}

// expectTopic checks, with Sarama, a topic of one partition.
func expectTopic(t *testing.T, addr, topic string, want []string) {
	t.Helper()
	expectLines(t, "read with Sarama", agenttest.AwaitRecords(t, addr, topic, len(want))[0].Values(), want)
}

// expectCodec checks that most records of partition 0 are stored with the codec. A client may leave
// a batch that is too small to shrink uncompressed.
func expectCodec(t *testing.T, addr, topic, codec string) {
	t.Helper()
	records := map[string]int{}
	total := 0
	for _, batch := range storedBatches(t, addr, topic) {
		records[batch.Codec.String()] += len(batch.Records)
		total += len(batch.Records)
	}
	if 2*records[codec] <= total {
		t.Errorf("records stored with each codec: %v, want %s", records, codec)
	}
}

// storedBatches returns the batches of one fetch from the start of partition 0.
func storedBatches(t *testing.T, addr, topic string) (batches []*sarama.RecordBatch) {
	t.Helper()
	const maxBytes = 8 << 20
	broker := sarama.NewBroker(addr)
	must(t, broker.Open(kafkaclient.Access{}.Config(t.Context())))
	defer broker.Close()
	request := &sarama.FetchRequest{Version: 11, MaxBytes: maxBytes, SessionEpoch: -1}
	request.AddBlock(topic, 0, 0, maxBytes, -1)
	response, err := broker.Fetch(request)
	must(t, err)
	for _, set := range response.GetBlock(topic, 0).RecordsSet {
		batches = append(batches, set.RecordBatch)
	}
	return batches
}

// expectOutput checks what a consumer printed, to the byte: a CR that was left in would show.
func expectOutput(t *testing.T, consumer, got string, want []string) {
	t.Helper()
	expectLines(t, "printed by "+consumer, strings.Split(got, "\n"), strings.Split(joinLines(want), "\n"))
}
