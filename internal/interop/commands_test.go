//go:build interop

package interop

import (
	"slices"
	"strings"
	"testing"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
	"github.com/millrace/millrace/internal/kafkaclient"
)

func TestTopicsManagesApacheKafka(t *testing.T) {
	addr, topic := apache(t), newTopicName()
	topics := func(args ...string) string {
		return ours(t, addr, "", append([]string{"topics", "--topic", topic}, args...)...)
	}
	// Apache Kafka answers a change before its metadata shows it.
	awaitPartitions := func(count int) {
		agenttest.WaitFor(t, "the change to show", func() bool {
			return strings.Count(agenttest.Exec(t, "", "topics", "--describe", "--topic", topic, "--bootstrap-server", addr).Stdout, "\tPartition: ") == count
		})
	}
	expectOutput(t, "--create", topics("--create", "--partitions", "2", "--config", "retention.ms=3600000"), []string{"Created topic " + topic + "."})
	topics("--create", "--if-not-exists")
	awaitPartitions(2)
	topics("--alter", "--partitions", "3")
	awaitPartitions(3)
	expectOutput(t, "--list", topics("--list"), []string{topic})
	if described := expectSameDescription(t, addr, topic); !strings.Contains(described, "retention.ms=3600000") {
		t.Errorf("the topic is described as:\n%s", described)
	}
	topics("--alter", "--config", "cleanup.policy=compact,delete", "--config", "segment.ms=60000", "--delete-config", "retention.ms")
	awaitOutput(t, addr, `Configs: cleanup.policy=compact,delete,min.insync.replicas=1,segment.ms=60000$`, "topics", "--describe", "--topic", topic)
	refused := agenttest.Exec(t, "", "topics", "--alter", "--topic", topic, "--config", "retention.mss=1", "--bootstrap-server", addr)
	expectMatch(t, refused.Stderr, "Unknown topic config name: retention.mss")
	topics("--delete")
	agenttest.WaitFor(t, "the topic to go", func() bool { return topics("--list") == "" })
}

func TestProduceAndConsumeWorkAgainstApacheKafka(t *testing.T) {
	addr, lines := apache(t), numberedLines(0, 20_000)
	for i, codec := range codecs {
		acks := []string{"all", "1", "0"}[i%3]
		t.Run(codec+",acks="+acks, func(t *testing.T) {
			topic := newTopic(t, addr, 1, nil)
			ours(t, addr, joinLines(lines), "produce", "--topic", topic,
				"--producer-property", "compression.type="+codec, "--producer-property", "acks="+acks)
			expectOutput(t, "agent consume", ours(t, addr, "", append([]string{"consume"}, consumeFlags(topic, len(lines))...)...), lines)
			expectCodec(t, addr, topic, codec)
		})
	}
}

func TestLinesAreParsedAndPrintedAsJavasToolsDo(t *testing.T) {
	addr := apache(t)
	lines := []string{"a:1,b:x:y\tkey\tvalue\twith a tab", "a:NULL\tNULL\tNULL", "NULL\t\t", "bare,c:\t键\t值", "no separator", "a:1\tno key"}
	var parsing []string
	for _, property := range []string{"parse.key=true", "parse.headers=true", "null.marker=NULL", "ignore.error=true"} {
		parsing = append(parsing, "--reader-property", property)
	}
	byJava, byUs := newTopic(t, addr, 1, nil), newTopic(t, addr, 1, nil)
	java(t, apachekafka.ConsoleProducer, addr, joinLines(lines), slices.Concat([]string{"--topic", byJava}, parsing)...)
	ours(t, addr, joinLines(lines), slices.Concat([]string{"produce", "--topic", byUs}, parsing)...)

	for topic, printing := range map[string][]string{
		byJava: {"print.timestamp=true", "print.partition=true", "print.offset=true", "print.headers=true", "print.key=true"},
		byUs:   {"print.headers=true", "print.key=true", "key.separator=|", "headers.separator=;", "line.separator=$\n", "null.literal=-"},
	} {
		want := java(t, apachekafka.ConsoleConsumer, addr, "", consumeFlags(byJava, len(lines), printing...)...)
		got := ours(t, addr, "", append([]string{"consume"}, consumeFlags(topic, len(lines), printing...)...)...)
		expectOutput(t, "agent consume", got, splitLines(want))
	}
}

func TestReadCommittedHidesAnAbortedTransaction(t *testing.T) {
	addr := apache(t)
	topic := newTopic(t, addr, 1, nil)
	producer := transactionalProducer(t, addr, topic)
	transact := func(value string, end func() error) {
		must(t, producer.BeginTxn())
		_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: topic, Value: sarama.StringEncoder(value)})
		must(t, err)
		must(t, end())
	}
	transact("aborted", producer.AbortTxn)
	transact("committed", producer.CommitTxn)

	for level, want := range map[string][]string{"read_committed": {"committed"}, "read_uncommitted": {"aborted", "committed"}} {
		expectOutput(t, level, ours(t, addr, "", append([]string{"consume", "--isolation-level", level}, consumeFlags(topic, len(want))...)...), want)
	}
}

func transactionalProducer(t *testing.T, addr, id string) sarama.SyncProducer {
	t.Helper()
	config := kafkaclient.Access{}.Config(t.Context())
	config.Net.MaxOpenRequests = 1
	config.Producer.Idempotent = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Return.Successes = true
	config.Producer.Transaction.ID = id
	producer, err := sarama.NewSyncProducer([]string{addr}, config)
	must(t, err)
	t.Cleanup(func() { _ = producer.Close() })
	return producer
}
