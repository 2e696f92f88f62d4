package apachekafka

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/testrig"
)

const toolTimeout = 2 * time.Minute

var (
	// smallJVM starts quickly and takes little memory, at the cost of throughput.
	smallJVM = []string{"-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"}
	// productionJVM has the options of Kafka's own scripts.
	productionJVM = []string{
		"-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
		"-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15",
	}
)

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
	cmd, err := t.command(kafkaPom, smallJVM, args...)
	if err != nil {
		return "", err
	}
	cmd.Stdin = strings.NewReader(stdin)
	if stdout, err = testrig.Output(cmd, toolTimeout); err != nil {
		return stdout, fmt.Errorf("%s %s: %w", t, strings.Join(args, " "), err)
	}
	return stdout, nil
}

func (t Tool) command(pom []byte, jvm []string, args ...string) (*exec.Cmd, error) {
	path, err := classPath(pom)
	if err != nil {
		return nil, err
	}
	main := []string{"-Dfile.encoding=UTF-8", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", path, string(t)}
	return exec.Command("java", slices.Concat(jvm, main, args)...), nil
}
