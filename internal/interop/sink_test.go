//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
)

func TestKeysLandWhereJavasProducerPutsThem(t *testing.T) {
	const partitions = 7
	addr := apache(t)
	// Keys of every length modulo four, with bytes above 0x7f in every position.
	var gbk strings.Builder
	for i := range 400 {
		fmt.Fprintf(&gbk, "%s%d%s\n", strings.Repeat("k", i%5), i, strings.Repeat("\xd6\xd0", i%4))
	}
	keys := decodedLines(t, []string{gbk.String()})
	var keyed strings.Builder
	for _, key := range keys {
		keyed.WriteString(key + "\t" + key + "\n")
	}

	byJava, bySink, byCommand := newTopic(t, addr, partitions, nil), newTopic(t, addr, partitions, nil), newTopic(t, addr, partitions, nil)
	java(t, apachekafka.ConsoleProducer, addr, keyed.String(), "--topic", byJava, "--reader-property", "parse.key=true")
	newInbox(t, mainJob("memory", bySink, brokers(addr)+"key = event.body")).shipOnce(t, gbk.String())
	ours(t, addr, keyed.String(), "produce", "--topic", byCommand, "--property", "parse.key=true")

	want := agenttest.AwaitRecords(t, addr, byJava, len(keys))
	for sender, topic := range map[string]string{"the sink": bySink, "agent produce": byCommand} {
		for partition, records := range agenttest.AwaitRecords(t, addr, topic, len(keys)) {
			expectLines(t, fmt.Sprintf("keys from %s in partition %d", sender, partition), keysOf(records), keysOf(want[partition]))
		}
	}
}

func keysOf(records agenttest.Records) (keys []string) {
	for _, record := range records {
		keys = append(keys, string(record.Key))
	}
	return keys
}

// The file is far larger than the topic's limit, and so is the batch that the sink first makes of it.
func TestApacheKafkasSizeLimitSplitsBatchesAndDeadLettersOneRecord(t *testing.T) {
	addr := apache(t)
	before, tooLarge, after := numberedLines(0, 3000), strings.Repeat("x", 30_000), numberedLines(3000, 3000)
	for _, acks := range []string{"1", `"all"`} {
		t.Run("acks="+acks, func(t *testing.T) {
			topic := newTopic(t, addr, 1, map[string]string{"max.message.bytes": "20000"})
			in := newInbox(t, mainJob("wal", topic, brokers(addr)+"acks = "+acks))
			in.shipOnce(t, joinLines(slices.Concat(before, []string{tooLarge}, after)))

			expectTopic(t, addr, topic, slices.Concat(before, after))
			var letter struct{ Body, Reason string } // a second letter would not parse
			listed := agenttest.Output(t, "", "dead-letter", "list", "--json", "-f", in.pipeline)
			must(t, json.Unmarshal([]byte(listed), &letter))
			if letter.Body != tooLarge || !strings.Contains(letter.Reason, "too large") {
				t.Errorf("the dead letter has %d bytes and the reason %q", len(letter.Body), letter.Reason)
			}
		})
	}
}
