package kafkacli_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/kafkaclient"
)

func (c cluster) expectValues(topic string, want ...string) {
	c.t.Helper()
	if got := agenttest.AwaitRecords(c.t, c.addr, topic, len(want))[0].Values(); !slices.Equal(got, want) {
		c.t.Errorf("%s holds %d records, want %d:\n%.300s", topic, len(got), len(want), fmt.Sprintf("%q", got))
	}
}

// startProducer returns a producer that has delivered one line, and the pipe to its stdin.
func (c cluster) startProducer(flags string) (*agenttest.Agent, io.Writer) {
	c.t.Helper()
	cmd := exec.Command(agenttest.Binary(c.t), c.args("produce --topic logs "+flags)...)
	reader, writer, err := os.Pipe()
	must(c.t, err)
	defer reader.Close()
	c.t.Cleanup(func() { _ = writer.Close() })
	cmd.Stdin = reader
	producer := agenttest.StartCommand(c.t, cmd)
	fmt.Fprint(writer, "first\nunfinished")
	c.expectValues("logs", "first")
	return producer, writer
}

func TestProduceTakesAnyLineEndingAndAnyBytes(t *testing.T) {
	c := startCluster(t, nil)
	long := strings.Repeat("x", 256<<10-1) // its CR is the last byte of a read
	c.expect(long+"\r\ncrlf\r\n\n\xd6\xd0\x00\nin\rside\n"+long+"x", "produce --topic logs", "")
	c.expectValues("logs", long, "crlf", "", "\xd6\xd0\x00", "in\rside", long+"x")
}

func TestProduceKeepsOrderWithEveryAcksAndCodec(t *testing.T) {
	c := startCluster(t, nil)
	text := numbered(20_000)
	for codec, acks := range map[string]string{"none": "all", "gzip": "1", "snappy": "0", "lz4": "-1", "zstd": "all"} {
		c.expect(text, fmt.Sprintf("produce --topic %s --producer-property compression.type=%[1]s --producer-property acks=%s", codec, acks), "")
		c.expectValues(codec, strings.Split(strings.TrimSuffix(text, "\n"), "\n")...)
	}
}

func TestProduceHashesKeysAndSpreadsTheRest(t *testing.T) {
	const partitions, lines = 3, 60
	c := startCluster(t, map[string]string{"num.partitions": fmt.Sprint(partitions)})
	want := make([][]string, partitions)
	var text strings.Builder
	for i := range lines {
		key := strings.Repeat("k", i%10)
		fmt.Fprintf(&text, "%s=>%d\n", key, i)
		partition := kafkaclient.PartitionForKey([]byte(key), partitions)
		want[partition] = append(want[partition], fmt.Sprint(i))
	}
	c.expect(text.String(), "produce --topic keyed --property parse.key=true --property key.separator==>", "")
	c.expect(text.String(), "produce --topic plain --producer-property batch.size=0", "")
	keyed, plain := agenttest.ReadTopic(t, c.addr, "keyed"), agenttest.ReadTopic(t, c.addr, "plain")
	for partition := range partitions {
		if got := keyed[partition].Values(); !slices.Equal(got, want[partition]) {
			t.Errorf("partition %d got the keyed lines %v, want %v", partition, got, want[partition])
		}
		if got := len(plain[partition]); got != lines/partitions {
			t.Errorf("partition %d got %d lines without a key, want %d", partition, got, lines/partitions)
		}
	}
}

func TestProduceStopsAtABadLineAndSaysHowFarItCame(t *testing.T) {
	c := startCluster(t, nil)
	for topic, bad := range map[string]struct{ line, flags, want string }{
		"key":     {"bare", "--property parse.key=true", `line 2: found no key.separator "\t"`},
		"headers": {"bare\tv", "--property parse.headers=true", `line 2: found no headers.key.separator ":"`},
		"null":    {"-:1\tv", "--property parse.headers=true --property null.marker=-", "line 2: the name of header 1"},
		"long":    {strings.Repeat("x", 1<<20+1), "", "line 2: longer than the max.request.size of 1048576 bytes"},
		"refused": {strings.Repeat("x", 2<<20), "--producer-property max.request.size=3000000", "max.message.bytes"},
	} {
		c.expectStatus(1, "a:1\tgood\n"+bad.line+"\na:1\tlater\n", "produce --topic "+topic+" "+bad.flags, bad.want, "delivered before that: 1)")
		if got := agenttest.CountRecords(t, c.addr, topic); got != 1 {
			t.Errorf("%s holds %d records, want only the one before the bad line", topic, got)
		}
	}
}

func TestProduceFailsOnATopicThatCannotBeWritten(t *testing.T) {
	c := startCluster(t, map[string]string{"auto.create.topics.enable": "false"})
	c.expectStatus(1, "a\n", "produce --topic missing --producer-property retries=1", "does not exist")
	c.expectStatus(1, "a\n", "produce --topic a/b", "not a valid name")
}

func TestProduceFailsWhenTheBrokerGoesAway(t *testing.T) {
	c := startCluster(t, nil)
	producer, stdin := c.startProducer("--producer-property retries=1")
	must(t, c.broker.Close())
	fmt.Fprintln(stdin)
	expectResult(t, "produce", agenttest.Result{Status: producer.Wait(), Stderr: producer.Stderr()}, 1, `send to topic "logs"`)
}

func TestAnInterruptEndsAProducerThatWaitsForInput(t *testing.T) {
	producer, _ := startCluster(t, nil).startProducer("")
	producer.Signal(syscall.SIGINT)
	expectResult(t, "produce", agenttest.Result{Status: producer.Wait(), Stderr: producer.Stderr()}, 1, "interrupted")
}
