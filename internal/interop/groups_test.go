//go:build interop

package interop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
)

const groupCommand apachekafka.Tool = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"

func onEveryKindOfCluster(t *testing.T, test func(t *testing.T, addr string, copies int)) {
	t.Run("Apache Kafka", func(t *testing.T) { test(t, apache(t), 1) })
	onBundledClusters(t, test)
}

func onBundledClusters(t *testing.T, test func(t *testing.T, addr string, copies int)) {
	t.Run("one bundled broker", func(t *testing.T) { test(t, bundled(t), 1) })
	t.Run("three bundled brokers", func(t *testing.T) {
		addr, _ := bundledCluster(t)
		test(t, addr, 3)
	})
}

// groupRig is a group, and a topic of three partitions for it.
type groupRig struct {
	t                  *testing.T
	addr, topic, group string
	written            []string
}

func newGroupRig(t *testing.T, addr string, copies int) *groupRig {
	r := &groupRig{t: t, addr: addr, topic: newTopicName(), group: "group-of-" + newTopicName()}
	agenttest.CreateTopic(t, addr, r.topic, 3, copies, nil)
	return r
}

// write spreads lines over the partitions by key.
func (r *groupRig) write(count int) {
	var keyed []string
	for _, line := range numberedLines(len(r.written), count) {
		keyed, r.written = append(keyed, line+"\t"+line), append(r.written, line)
	}
	ours(r.t, r.addr, joinLines(keyed), "produce", "--topic", r.topic, "--property", "parse.key=true")
}

func (r *groupRig) consumeFlags(count int) []string {
	return []string{"--topic", r.topic, "--group", r.group, "--from-beginning", "--max-messages", fmt.Sprint(count)}
}

func (r *groupRig) ourGroups(args ...string) string {
	return ours(r.t, r.addr, "", append([]string{"groups"}, args...)...)
}

func sortedLines(text string) []string { return slices.Sorted(slices.Values(splitLines(text))) }

// expectSame runs both tools, whose output may differ only in the order of rows.
func (r *groupRig) expectSame(args ...string) {
	r.t.Helper()
	got := r.ourGroups(args...)
	expectLines(r.t, fmt.Sprint("agent groups ", args), sortedLines(got), sortedLines(java(r.t, groupCommand, r.addr, "", args...)))
}

func (r *groupRig) awaitState(pattern string) {
	r.t.Helper()
	awaitOutput(r.t, r.addr, pattern, "groups", "--describe", "--group", r.group, "--state")
}

// startMember returns a running `agent consume`, and what it has printed.
func (r *groupRig) startMember() (*agenttest.Agent, func() string) {
	file, err := os.Create(filepath.Join(r.t.TempDir(), "printed"))
	must(r.t, err)
	defer file.Close()
	cmd := exec.Command(agenttest.Binary(r.t), "consume", "--bootstrap-server", r.addr, "--include", r.topic+".*", "--group", r.group, "--from-beginning")
	cmd.Stdout = file
	return agenttest.StartCommand(r.t, cmd), func() string {
		printed, err := os.ReadFile(file.Name())
		must(r.t, err)
		return string(printed)
	}
}

func TestBothToolsConsumeInOneGroupAndManageItAlike(t *testing.T) {
	onEveryKindOfCluster(t, func(t *testing.T, addr string, copies int) {
		r := newGroupRig(t, addr, copies)
		r.write(90)
		ourConsumer := func(count int) string {
			return ours(t, addr, "", append([]string{"consume"}, r.consumeFlags(count)...)...)
		}
		javaConsumer := func(count int) string {
			return java(t, apachekafka.ConsoleConsumer, addr, "", r.consumeFlags(count)...)
		}
		describe := []string{"--describe", "--group", r.group}
		reset := func(args ...string) []string { return append([]string{"--reset-offsets", "--group", r.group}, args...) }

		printed := ourConsumer(20) + javaConsumer(35)
		r.expectSame(describe...)
		expectLines(t, "the consumers in turn", sortedLines(printed+ourConsumer(35)), r.written)
		r.expectSame(append(describe, "--state")...)
		r.expectSame("--list", "--state", "Empty")

		r.expectSame(reset("--topic", r.topic+":0,2", "--to-offset", "7", "--dry-run")...)
		r.expectSame(reset("--all-topics", "--to-datetime", "2020-01-01T00:00:00.000", "--dry-run")...)
		java(t, groupCommand, addr, "", reset("--all-topics", "--shift-by", "-2", "--execute")...)
		if described := r.ourGroups(append(describe, "--json")...); strings.Count(described, `"lag":2`) != 3 {
			t.Errorf("after Kafka's tool has shifted by -2: %s", described)
		}
		r.ourGroups(reset("--topic", r.topic, "--to-earliest", "--execute")...)
		expectLines(t, "Java's consumer after our reset", sortedLines(javaConsumer(90)), r.written)

		r.expectSame("--delete-offsets", "--group", r.group, "--topic", r.topic+":1")
		deleted := java(t, groupCommand, addr, "", "--delete", "--group", r.group)
		r.ourGroups(reset("--topic", r.topic, "--to-latest", "--execute")...)
		expectOutput(t, "--delete", r.ourGroups("--delete", "--group", r.group), splitLines(deleted))
	})
}

func TestOurConsumerSharesAGroupWithJavas(t *testing.T) {
	onEveryKindOfCluster(t, func(t *testing.T, addr string, copies int) {
		r := newGroupRig(t, addr, copies)
		member, printed := r.startMember()
		r.awaitState(`Stable +1$`)
		var byJava string
		ended := make(chan error, 1)
		go func() {
			var err error
			byJava, err = apachekafka.ConsoleConsumer.Run("", append(r.consumeFlags(10), "--bootstrap-server", addr)...)
			ended <- err
		}()
		r.awaitState(`range +Stable +2$`)
		r.expectSame("--describe", "--group", r.group, "--members")
		r.write(90)
		must(t, <-ended)
		agenttest.WaitFor(t, "our member to take the rest", func() bool { return strings.Count(printed(), "\n") >= 80 })
		expectLines(t, "the two members", sortedLines(byJava+printed()), r.written)

		awaitOutput(t, addr, `("lag":0.*){3}`, "groups", "--describe", "--group", r.group, "--json")
		r.expectSame("--describe", "--group", r.group)
		reset := []string{"--reset-offsets", "--group", r.group, "--all-topics", "--to-earliest", "--execute", "--bootstrap-server", addr}
		refusal, _ := groupCommand.Run("", reset...) // its status differs between releases
		expectMatch(t, refusal, "the current state is Stable")
		expectMatch(t, agenttest.Exec(t, "", append([]string{"groups"}, reset...)...).Stderr, "its state is Stable")
		member.Stop()
	})
}

func TestAGroupOfKafkasNewProtocolIsDescribed(t *testing.T) {
	r := newGroupRig(t, apache(t), 1)
	r.write(30)
	java(t, apachekafka.ConsoleConsumer, r.addr, "", append(r.consumeFlags(10), "--command-property", "group.protocol=consumer")...)
	r.expectSame("--describe", "--group", r.group)
	r.expectSame("--describe", "--group", r.group, "--state")
}

func TestTheSourceReadsOnlyCommittedRecordsFromApacheKafka(t *testing.T) {
	addr := apache(t)
	topic := newTopic(t, addr, 1, nil)
	producer := transactionalProducer(t, addr, topic)
	begin := func(value string) {
		must(t, producer.BeginTxn())
		_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: topic, Value: sarama.StringEncoder(value)})
		must(t, err)
	}
	pipeline := agenttest.WritePipeline(t, t.TempDir(), fmt.Sprintf(`
source "kafka" "in" {
  brokers  = [%q]
  topics   = [%[2]q]
  group    = %[2]q
  channels = [channel.c]
}
channel "memory" "c" {}
sink "stdout" "out" { channel = channel.c }`, addr, topic))
	// A transaction's marker is written after its end is answered.
	ship := func(end string) string {
		awaitOutput(t, addr, " "+end+"$", "groups", "--reset-offsets", "--group", "onlooker", "--topic", topic, "--to-latest", "--dry-run")
		return agenttest.Output(t, "", "run", "--once", "-f", pipeline)
	}
	begin("aborted")
	must(t, producer.AbortTxn())
	begin("committed")
	must(t, producer.CommitTxn())
	begin("open")
	expectOutput(t, "the first run", ship("5"), []string{"committed"})
	must(t, producer.CommitTxn())
	expectOutput(t, "the second run", ship("6"), []string{"open"})
	expectMatch(t, ours(t, addr, "", "groups", "--describe", "--group", topic), ` 6 +6 +0 `)
}

func TestAGroupMemberReadsEveryCodecFromApacheKafka(t *testing.T) {
	addr, lines := apache(t), numberedLines(0, 50_000)
	topic := newTopic(t, addr, 1, nil)
	for i, codec := range codecs {
		kcat(t, addr, joinLines(lines[i*10_000:][:10_000]), "-P", "-t", topic, "-z", codec)
	}
	expectOutput(t, "agent consume", ours(t, addr, "", "consume", "--group", topic, "--topic", topic, "--from-beginning", "--max-messages", "50000"), lines)
}
