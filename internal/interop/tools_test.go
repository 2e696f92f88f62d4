//go:build interop

package interop

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
	"github.com/millrace/millrace/internal/testrig"
)

var codecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

// runTool returns the stdout of a program that must be installed and must succeed.
func runTool(t *testing.T, program, debianPackage, stdin string, args ...string) string {
	t.Helper()
	must(t, testrig.Require(program, debianPackage))
	var stdout strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stdout = strings.NewReader(stdin), &stdout
	process, err := testrig.Start(cmd)
	must(t, err)
	must(t, process.Succeed(agenttest.Patience))
	return stdout.String()
}

func kcat(t *testing.T, addr, stdin string, args ...string) string {
	t.Helper()
	return runTool(t, "kcat", "kcat", stdin, append([]string{"-b", addr}, args...)...)
}

// kcatRead reads a topic to its end, and has librdkafka verify each batch's checksum.
func kcatRead(t *testing.T, addr, topic string) []string {
	t.Helper()
	return splitLines(kcat(t, addr, "", "-C", "-t", topic, "-o", "beginning", "-e", "-X", "check.crcs=true"))
}

func java(t *testing.T, tool apachekafka.Tool, addr, stdin string, args ...string) string {
	t.Helper()
	stdout, err := tool.Run(stdin, append([]string{"--bootstrap-server", addr}, args...)...)
	must(t, err)
	return stdout
}

// javaRead reads the first records of partition 0 with Kafka's console consumer.
func javaRead(t *testing.T, addr, topic string, count int, args ...string) []string {
	t.Helper()
	args = append(args, "--topic", topic, "--partition", "0", "--offset", "earliest", "--max-messages", strconv.Itoa(count))
	return splitLines(java(t, apachekafka.ConsoleConsumer, addr, "", args...))
}

// agent runs one of the agent's Kafka commands, which must succeed.
func agent(t *testing.T, command, addr, stdin string, args ...string) string {
	t.Helper()
	return agenttest.Output(t, stdin, append([]string{command, "--bootstrap-server", addr}, args...)...)
}
