//go:build interop

package interop

import (
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
)

func TestKcatProducesToTheBundledBroker(t *testing.T) {
	t.Parallel()
	addr, lines := bundledBroker(t), numberedLines(0, 5000)
	for _, codec := range codecs {
		t.Run(codec, func(t *testing.T) {
			kcat(t, addr, joinLines(lines), "-P", "-t", codec, "-X", "compression.codec="+codec)
			expectTopic(t, addr, codec, lines)
			expectLines(t, kcatRead(t, addr, codec), lines)
			if stored := largestBatchCodec(t, addr, codec); stored != codec {
				t.Errorf("the stored batch has the codec %s", stored)
			}
		})
	}
}

func TestKcatReadsAnEmptyPartitionToItsEnd(t *testing.T) {
	t.Parallel()
	addr := bundledBroker(t)
	agenttest.CreateTopic(t, addr, "empty", 1, 1, nil)
	expectLines(t, kcatRead(t, addr, "empty"), nil)
}

func TestJavaProducesToTheBundledBroker(t *testing.T) {
	t.Parallel()
	addr, lines := bundledBroker(t), append(numberedLines(0, 5000), "系统 😀")
	for _, codec := range codecs {
		t.Run(codec, func(t *testing.T) {
			java(t, apachekafka.ConsoleProducer, addr, joinLines(lines), "--topic", codec, "--compression-codec", codec,
				"--request-required-acks", "all")
			expectTopic(t, addr, codec, lines)
			if stored := largestBatchCodec(t, addr, codec); stored != codec {
				t.Errorf("the stored batch has the codec %s", stored)
			}
		})
	}
}

func TestJavaManagesTheBundledBrokersTopics(t *testing.T) {
	t.Parallel()
	addr := bundledBroker(t)
	topics := func(args ...string) string { return java(t, apachekafka.TopicCommand, addr, "", args...) }

	expectMatch(t, topics("--create", "--topic", "logs", "--partitions", "2", "--config", "retention.ms=60000"), `Created topic logs\.`)
	topics("--alter", "--topic", "logs", "--partitions", "3")
	expectMatch(t, topics("--describe", "--topic", "logs"),
		`(?s)PartitionCount: 3\tReplicationFactor: 1\tConfigs: \S*retention.ms=60000.*Partition: 2\tLeader: 1\tReplicas: 1\tIsr: 1`)
	expectLines(t, splitLines(topics("--list")), []string{"logs"})
	topics("--delete", "--topic", "logs")
	expectLines(t, splitLines(agent(t, "topics", addr, "", "--list")), nil)
}
