//go:build interop

package interop

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
	"github.com/millrace/millrace/internal/testrig"
)

var codecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

// shared is the one-node Apache Kafka of every test that does not disturb it.
var shared struct {
	once    sync.Once
	cluster *apachekafka.Cluster
	err     error
}

func TestMain(m *testing.M) {
	status := m.Run()
	if shared.cluster != nil {
		shared.cluster.Close()
	}
	os.Exit(status)
}

// apache returns the address of Apache Kafka, which it starts at the first call.
func apache(t *testing.T) string {
	t.Helper()
	shared.once.Do(func() { shared.cluster, shared.err = apachekafka.Start(apachekafka.Config{}) })
	must(t, shared.err)
	return shared.cluster.Addr()
}

// bundled starts an agent that holds only a broker, and returns its address.
func bundled(t *testing.T) string {
	t.Helper()
	addr := agenttest.FreeAddr(t)
	pipeline := agenttest.WritePipeline(t, t.TempDir(), `broker { listen = "`+addr+`" }`)
	agenttest.Start(t, pipeline).AwaitListener(addr)
	return addr
}

func java(t *testing.T, tool apachekafka.Tool, addr, stdin string, args ...string) string {
	t.Helper()
	stdout, err := tool.Run(stdin, append(args, "--bootstrap-server", addr)...)
	must(t, err)
	return stdout
}

func ours(t *testing.T, addr, stdin string, args ...string) string {
	t.Helper()
	return agenttest.Output(t, stdin, append(args, "--bootstrap-server", addr)...)
}

func kcat(t *testing.T, addr, stdin string, args ...string) string {
	t.Helper()
	must(t, testrig.Require("kcat", "kcat"))
	return run(t, stdin, "kcat", append([]string{"-b", addr}, args...)...)
}

func iconv(t *testing.T, gb18030 string) string {
	t.Helper()
	must(t, testrig.Require("iconv", "libc-bin"))
	return run(t, gb18030, "iconv", "-f", "GB18030", "-t", "UTF-8")
}

func run(t *testing.T, stdin, program string, args ...string) string {
	t.Helper()
	var stdout strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stdout = strings.NewReader(stdin), &stdout
	process, err := testrig.Start(cmd)
	must(t, err)
	must(t, process.Succeed(agenttest.Patience))
	return stdout.String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
