package kafkacli_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
)

// consumer is a running `agent consume`, whose stdout is a pipe.
type consumer struct {
	*agenttest.Agent
	t     *testing.T
	pipe  *os.File
	lines *bufio.Reader
}

func (c cluster) startConsumer(flags string) consumer {
	c.t.Helper()
	cmd := exec.Command(agenttest.Binary(c.t), c.args("consume "+flags)...)
	reader, writer, err := os.Pipe()
	must(c.t, err)
	defer writer.Close()
	c.t.Cleanup(func() { _ = reader.Close() })
	must(c.t, reader.SetReadDeadline(time.Now().Add(agenttest.Patience)))
	cmd.Stdout = writer
	return consumer{agenttest.StartCommand(c.t, cmd), c.t, reader, bufio.NewReader(reader)}
}

func (c consumer) expectLine(want string) {
	c.t.Helper()
	if got, err := c.lines.ReadString('\n'); got != want+"\n" {
		c.t.Fatalf("read %q (%v), want %q", got, err, want)
	}
}

func (c consumer) awaitWarning(text string) {
	c.t.Helper()
	agenttest.WaitFor(c.t, "the warning "+text, func() bool { return strings.Contains(c.Stderr(), text) })
}

func (c consumer) expectSuccess() {
	c.t.Helper()
	expectResult(c.t, "consume", agenttest.Result{Status: c.Wait(), Stderr: c.Stderr()}, 0, "Processed a total of")
}

func TestConsumeStartsAndStopsWhereItIsTold(t *testing.T) {
	c := startCluster(t, nil)
	text := numbered(20_000)
	c.expect(text, "produce --topic logs", "")
	c.expect("", "consume --topic logs --from-beginning --max-messages 20000", text)
	c.expect("", "consume --topic logs --partition 0 --offset earliest --max-messages 1", "line 0\n")
	c.expect("", "consume --topic logs --partition 0 --offset 7 --max-messages 2 --isolation-level read_committed", "line 7\nline 8\n")
	c.expect("", "consume --topic logs --from-beginning --max-messages 0", "")
	c.expect("", "consume --topic logs --timeout-ms 300", "")
}

func TestConsumePrintsTheChosenFields(t *testing.T) {
	c := startCluster(t, nil)
	c.expect("a:1,b:NULL\tkey\tvalue\nNULL\tNULL\t\nNULL\t\tNULL\n",
		"produce --topic logs --property parse.key=true --property parse.headers=true --property null.marker=NULL", "")
	const consume = "consume --topic logs --from-beginning --max-messages 3 --property print.key=true --property print.headers=true"
	c.expect("", consume+" --property print.offset=true --property print.partition=true",
		"Partition:0\tOffset:0\ta:1,b:null\tkey\tvalue\n"+
			"Partition:0\tOffset:1\tNO_HEADERS\tnull\t\n"+
			"Partition:0\tOffset:2\tNO_HEADERS\t\tnull\n")
	c.expect("", consume+" --property print.value=false --property key.separator=| --property line.separator=;"+
		" --property headers.separator=& --property null.literal=-", "a:1&b:-|key;NO_HEADERS|-;NO_HEADERS|;")
	created := agenttest.ReadTopic(t, c.addr, "logs")[0][0].Timestamp
	c.expect("", "consume --topic logs --from-beginning --max-messages 1 --property print.timestamp=true",
		fmt.Sprintf("CreateTime:%d\tvalue\n", created.UnixMilli()))
}

func TestConsumeNamesWhatIsNotThere(t *testing.T) {
	c := startCluster(t, nil)
	c.expect("a\nb\n", "produce --topic logs", "")
	c.expectStatus(1, "", "consume --topic logs --partition 1", "has partitions 0 to 0, not 1")
	c.expectStatus(1, "", "consume --topic logs --partition 0 --offset 3", "offset 3 is out of range", "from 0 to 2")
	c.expectStatus(1, "", "consume --topic missing --timeout-ms 1", `topic "missing" does not exist`)
	c.expectStatus(1, "", "consume --include log --timeout-ms 1", `no topic matches "log"`)
	c.expect("", "topics --list", "logs\n")
}

func TestConsumeReadsLaterTopicsFromTheirStart(t *testing.T) {
	c := startCluster(t, nil)
	named := c.startConsumer("--topic web-1")
	matching := c.startConsumer("--include web-.* --consumer-property metadata.max.age.ms=50")
	named.awaitWarning("does not exist; waiting")
	matching.awaitWarning("no topic matches")
	c.expect("unwanted\n", "produce --topic app", "")
	for _, topic := range []string{"web-1", "web-2"} {
		c.expect(topic+"\n", "produce --topic "+topic, "")
		matching.expectLine(topic)
	}
	named.expectLine("web-1")
}

func TestConsumeWarnsOfALostBrokerAndStillEndsAtAnInterrupt(t *testing.T) {
	c := startCluster(t, nil)
	c.expect("a\n", "produce --topic logs", "")
	running := c.startConsumer("--topic logs --from-beginning")
	running.expectLine("a")
	must(t, c.broker.Close())
	running.awaitWarning("; waiting")
	running.Signal(syscall.SIGINT)
	running.expectSuccess()
}

func TestConsumeEndsAtAnInterruptOrAClosedPipe(t *testing.T) {
	c := startCluster(t, nil)
	// The quiet topic leaves the consumer waiting for records; the busy one, for its reader.
	for topic, lines := range map[string]int{"quiet": 1, "busy": 50_000} {
		c.expect(numbered(lines), "produce --topic "+topic, "")
		for _, end := range []func(consumer){
			func(running consumer) { running.Signal(syscall.SIGINT) },
			func(running consumer) { must(t, running.pipe.Close()) },
		} {
			running := c.startConsumer("--from-beginning --topic " + topic)
			running.expectLine("line 0")
			end(running)
			running.expectSuccess()
		}
	}
}
