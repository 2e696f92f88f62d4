//go:build interop

package interop

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
)

func TestTopicsCommandManagesApacheKafka(t *testing.T) {
	t.Parallel()
	addr := apacheKafka(t)
	topics := func(args ...string) string {
		return agent(t, "topics", addr, "", append(args, "--topic", "managed")...)
	}
	// Apache Kafka answers a change before its brokers' metadata shows it.
	awaitPartitions := func(count int) {
		agenttest.WaitFor(t, "the change to show", func() bool {
			result := agenttest.Exec(t, "", "topics", "--bootstrap-server", addr, "--describe", "--topic", "managed", "--if-exists")
			return result.Status == 0 && strings.Count(result.Stdout, "\tPartition: ") == count
		})
	}

	expectMatch(t, topics("--create", "--partitions", "2", "--config", "retention.ms=60000"), `Created topic managed\.`)
	awaitPartitions(2)
	expectLines(t, splitLines(topics("--create", "--if-not-exists")), nil)
	expectLines(t, splitLines(topics("--list")), []string{"managed"})
	topics("--alter", "--partitions", "3")
	awaitPartitions(3)
	javas := java(t, apachekafka.TopicCommand, addr, "", "--describe", "--topic", "managed")
	withoutEligibleLeaders := regexp.MustCompile(`\tElr: .*`).ReplaceAllString(javas, "")
	expectLines(t, splitLines(topics("--describe")), splitLines(withoutEligibleLeaders))
	topics("--delete")
	awaitPartitions(0)
}

func TestProduceAndConsumeWorkWithApacheKafka(t *testing.T) {
	t.Parallel()
	addr, lines := apacheKafka(t), numberedLines(0, 20000)
	for _, codec := range codecs {
		t.Run(codec, func(t *testing.T) {
			topic := "commands-" + codec
			agent(t, "produce", addr, joinLines(lines), "--topic", topic, "--producer-property", "compression.type="+codec)
			expectLines(t, kcatRead(t, addr, topic), lines)
			got := agent(t, "consume", addr, "", "--topic", topic, "--from-beginning", "--max-messages", strconv.Itoa(len(lines)))
			expectLines(t, splitLines(got), lines)
		})
	}
}

func TestConsumePrintsRecordsAsJavaDoes(t *testing.T) {
	t.Parallel()
	addr := apacheKafka(t)
	agent(t, "produce", addr, "a:1,b:NIL\t键\t值\nNIL\tNIL\tNIL\nc:\t\t\n", "--topic", "printed",
		"--property", "parse.headers=true", "--property", "parse.key=true", "--property", "null.marker=NIL")
	var format []string
	for _, field := range []string{"timestamp", "partition", "offset", "headers", "key"} {
		format = append(format, "--formatter-property", "print."+field+"=true")
	}
	got := agent(t, "consume", addr, "", append(format, "--topic", "printed", "--from-beginning", "--max-messages", "3")...)
	expectMatch(t, got, `Offset:0\ta:1,b:null\t键\t值\n.*Offset:1\tNO_HEADERS\tnull\tnull\n`)
	expectLines(t, splitLines(got), javaRead(t, addr, "printed", 3, format...))
}
