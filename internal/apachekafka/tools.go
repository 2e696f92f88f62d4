package apachekafka

import (
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/testrig"
)

const toolTimeout = 2 * time.Minute

// Tool is the main class behind one of Kafka's scripts.
type Tool string

// The tools behind kafka-console-consumer.sh, kafka-console-producer.sh and kafka-topics.sh.
const (
	ConsoleConsumer Tool = "org.apache.kafka.tools.consumer.ConsoleConsumer"
	ConsoleProducer Tool = "org.apache.kafka.tools.ConsoleProducer"
	TopicCommand    Tool = "org.apache.kafka.tools.TopicCommand"

	storageTool Tool = "kafka.tools.StorageTool"
	server      Tool = "kafka.Kafka"
)

// Run runs the tool to its end, for two minutes at most, and returns its stdout. A status other
// than 0 is an error that carries its stderr.
func (t Tool) Run(stdin string, args ...string) (stdout string, err error) {
	cmd, err := t.command(kafkaPom, args...)
	if err != nil {
		return "", err
	}
	cmd.Stdin = strings.NewReader(stdin)
	if stdout, err = output(cmd, toolTimeout); err != nil {
		return stdout, fmt.Errorf("%s %s: %w", t, strings.Join(args, " "), err)
	}
	return stdout, nil
}

// command tunes the JVM for a quick start and a small footprint, not for throughput.
func (t Tool) command(pom []byte, args ...string) (*exec.Cmd, error) {
	path, err := classPath(pom)
	if err != nil {
		return nil, err
	}
	jvm := []string{
		"-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Dfile.encoding=UTF-8", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", path, string(t),
	}
	return exec.Command("java", append(jvm, args...)...), nil
}

func output(cmd *exec.Cmd, timeout time.Duration) (string, error) {
	var stdout strings.Builder
	cmd.Stdout = &stdout
	process, err := testrig.Start(cmd)
	if err != nil {
		return "", err
	}
	err = process.Succeed(timeout)
	return stdout.String(), err
}
