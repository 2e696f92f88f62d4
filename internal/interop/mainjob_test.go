//go:build interop

package interop

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
)

func TestEveryClientReadsFromTheBundledBrokerWhatIconvDecodes(t *testing.T) {
	files := gbkFiles()
	want := decodedLines(t, files)
	addr := agenttest.FreeAddr(t)
	in := newInbox(t, mainJob("wal", "logs", "")+fmt.Sprintf("broker { listen = %q }\n", addr))
	agent := agenttest.Start(t, in.pipeline)
	agent.AwaitListener(addr)
	for _, content := range files {
		must(t, in.drop(content))
	}

	expectTopic(t, addr, "logs", want)
	expectOutput(t, "kcat", kcat(t, addr, "", "-C", "-t", "logs", "-o", "beginning", "-e", "-q"), want)
	partitionZero := []string{"--topic", "logs", "--partition", "0", "--offset", "earliest", "--max-messages", strconv.Itoa(len(want))}
	expectOutput(t, "Java", java(t, apachekafka.ConsoleConsumer, addr, "", partitionZero...), want)
	expectOutput(t, "agent consume", ours(t, addr, "", append([]string{"consume"}, partitionZero...)...), want)
	agent.Stop()
}

func TestMainJobDeliversToApacheKafka(t *testing.T) {
	addr := apache(t)
	files := gbkFiles()
	want := decodedLines(t, files)
	for _, channelType := range []string{"wal", "memory"} {
		for _, acks := range []string{"0", "1", `"all"`} {
			for _, codec := range codecs {
				t.Run(fmt.Sprintf("%s,acks=%s,%s", channelType, acks, codec), func(t *testing.T) {
					topic := newTopic(t, addr, 1, nil)
					sink := brokers(addr) + fmt.Sprintf("acks = %s\ncompression = %q", acks, codec)
					newInbox(t, mainJob(channelType, topic, sink)).shipOnce(t, files...)
					expectTopic(t, addr, topic, want)
					expectCodec(t, addr, topic, codec)
				})
			}
		}
	}
}

func TestApacheKafkaCreatesTheSinksTopic(t *testing.T) {
	addr, topic, lines := apache(t), newTopicName(), numberedLines(0, 1000)
	newInbox(t, mainJob("wal", topic, brokers(addr))).shipOnce(t, joinLines(lines))
	expectTopic(t, addr, topic, lines)
}
