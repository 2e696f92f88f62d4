//go:build interop

package interop

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/apachekafka"
)

func TestKcatsBatchesAreStoredWithTheirCodec(t *testing.T) {
	addr, lines := bundled(t), numberedLines(0, 5000)
	for _, codec := range codecs {
		t.Run(codec, func(t *testing.T) {
			topic := newTopicName()
			kcat(t, addr, joinLines(lines), "-P", "-t", topic, "-X", "compression.codec="+codec, "-X", "linger.ms=100")
			expectTopic(t, addr, topic, lines)
			expectCodec(t, addr, topic, codec)
			expectOutput(t, "kcat", kcat(t, addr, "", "-C", "-t", topic, "-e", "-q"), lines)
		})
	}
}

func TestKcatFindsTheEndOfAnEmptyPartition(t *testing.T) {
	addr := bundled(t)
	if got := kcat(t, addr, "", "-C", "-t", newTopic(t, addr, 1, nil), "-p", "0", "-e", "-q"); got != "" {
		t.Errorf("kcat printed %q", got)
	}
}

func TestJavasConsoleProducerWritesToTheBundledBroker(t *testing.T) {
	addr, lines := bundled(t), numberedLines(0, 5000)
	for _, codec := range codecs {
		t.Run(codec, func(t *testing.T) {
			topic := newTopicName()
			java(t, apachekafka.ConsoleProducer, addr, joinLines(lines), "--topic", topic, "--compression-codec", codec)
			expectTopic(t, addr, topic, lines)
			expectCodec(t, addr, topic, codec)
		})
	}
}

func TestJavasConsoleProducerWritesToThreeBrokers(t *testing.T) {
	addr, _ := bundledCluster(t)
	lines := numberedLines(0, 5000)
	java(t, apachekafka.ConsoleProducer, addr, joinLines(lines), "--topic", "orders")
	expectLines(t, "read back", sortedLines(ours(t, addr, "", "consume", "--topic", "orders", "--from-beginning", "--max-messages", "5000")), lines)
}

func TestJavasTopicCommandManagesTheBundledBroker(t *testing.T) { onBundledClusters(t, manageTopics) }

func manageTopics(t *testing.T, addr string, _ int) {
	topics := func(args ...string) string { return java(t, apachekafka.TopicCommand, addr, "", args...) }
	expectOutput(t, "--create", topics("--create", "--topic", "orders", "--partitions", "2", "--config", "retention.ms=3600000"),
		[]string{"Created topic orders."})
	topics("--alter", "--topic", "orders", "--partitions", "3")
	expectOutput(t, "--list", topics("--list"), []string{"orders"})
	described := expectSameDescription(t, addr, "orders")
	if !strings.Contains(described, "PartitionCount: 3") || !strings.Contains(described, "retention.ms=3600000") {
		t.Errorf("the topic is described as:\n%s", described)
	}
	topics("--delete", "--topic", "orders")
	if left := ours(t, addr, "", "topics", "--list"); left != "" {
		t.Errorf("after --delete, these topics are left: %s", left)
	}
}

// expectSameDescription compares our --describe with Java's, apart from the order of the configs
// and the columns on eligible leaders, which we leave out. It returns the text.
func expectSameDescription(t *testing.T, addr, topic string) string {
	t.Helper()
	text := java(t, apachekafka.TopicCommand, addr, "", "--describe", "--topic", topic)
	lines := splitLines(regexp.MustCompile(`\tElr: .*`).ReplaceAllString(text, ""))
	head, configs, _ := strings.Cut(lines[0], "Configs: ")
	lines[0] = head + "Configs: " + strings.Join(slices.Sorted(strings.SplitSeq(configs, ",")), ",")
	expectOutput(t, "agent topics --describe", ours(t, addr, "", "topics", "--describe", "--topic", topic), lines)
	return joinLines(lines)
}

// consumeFlags read so many records from the start of partition 0, and print them in the given way.
func consumeFlags(topic string, records int, properties ...string) []string {
	flags := []string{"--topic", topic, "--partition", "0", "--offset", "earliest", "--max-messages", strconv.Itoa(records)}
	for _, property := range properties {
		flags = append(flags, "--formatter-property", property)
	}
	return flags
}
