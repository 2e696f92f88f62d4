package kafkacli_test

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/agenttest"
)

// cluster runs the real binary's Kafka commands against one address.
type cluster struct {
	t      *testing.T
	addr   string
	broker *broker.Broker // nil if nothing is to answer
}

func startCluster(t *testing.T, properties map[string]string) cluster {
	t.Helper()
	b, err := broker.Start(broker.Config{
		DataDir: t.TempDir(), ID: 1, Listen: agenttest.FreeAddr(t), Properties: properties,
		MinFreeSpace: new(int64), Logger: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return cluster{t, b.Addr(), b}
}

func (c cluster) args(command string) []string {
	return append(strings.Fields(command), "--bootstrap-server", c.addr)
}

// expect runs a command, which must succeed and print exactly this.
func (c cluster) expect(stdin, command, want string) {
	c.t.Helper()
	if got := agenttest.Output(c.t, stdin, c.args(command)...); got != want {
		c.t.Errorf("agent %s printed\n%.500q, want\n%.500q", command, got, want)
	}
}

// expectStatus runs a command, which must exit with the status and have each text in its stderr.
func (c cluster) expectStatus(status int, stdin, command string, texts ...string) {
	c.t.Helper()
	expectResult(c.t, command, agenttest.Exec(c.t, stdin, c.args(command)...), status, texts...)
}

func expectResult(t *testing.T, command string, result agenttest.Result, status int, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if result.Status != status || !strings.Contains(result.Stderr, text) {
			t.Errorf("agent %s: status %d and %q, want %d and %q", command, result.Status, result.Stderr, status, text)
		}
	}
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "client.properties")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func numbered(count int) string {
	var text strings.Builder
	for number := range count {
		fmt.Fprintln(&text, "line", number)
	}
	return text.String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWrongUsageIsExplainedWithoutABroker(t *testing.T) {
	c := cluster{t: t, addr: agenttest.FreeAddr(t)}
	withFile := func(text string) string { return "topics --list --command-config " + writeFile(t, text) }
	for command, want := range map[string]string{
		"topics":                                           "exactly one of --create",
		"topics --list --delete --topic a":                 "exactly one of --create",
		"topics --delete":                                  "--delete needs --topic",
		"topics --delete --topic=":                         "--topic is empty",
		"topics --delete --topic a)(b":                     "not a topic name or a regular expression",
		"topics --alter --topic a":                         "--alter needs --partitions",
		"topics --alter --topic a --config a=b":            "--config does not go with --alter",
		"topics --create --topic a --json":                 "--json does not go with --create",
		"topics --create --topic a --partitions 0":         "--partitions must be at least 1",
		"topics --create --topic a --replication-factor 0": "--replication-factor must be at least 1",
		"topics --create --topic a --config retention.ms":  "--config takes name=value",
		"topics --list --command-config missing":           "no such file",

		withFile("security.protocol = SASL_SSL"): "security.protocol SASL_SSL is not supported",
		withFile("request.timeout.ms: soon"):     "request.timeout.ms must be a whole number",
		withFile(strings.Repeat("#", 2<<20)):     "is larger than 1048576 bytes",

		"produce": "--topic",
		"produce --topic a --property parse.keys=true":                                           "unknown property parse.keys; the known ones are parse.key,",
		"produce --topic a --property parse.key=yes":                                             "parse.key must be one of false, true",
		"produce --topic a --property key.separator=":                                            "key.separator is empty",
		"produce --topic a --property headers.separator=:":                                       "must all differ",
		"produce --topic a --producer-property acks=2":                                           "acks must be one of all, -1, 0, 1",
		"produce --topic a --producer-property max.request.size=999999999":                       "from 1 to 67108864",
		"produce --topic a --command-property acks=1 --command-property enable.idempotence=true": "needs acks=all",

		"consume":                                    "either --topic or --include",
		"consume --topic a --include b":              "either --topic or --include",
		"consume --include a --partition 0":          "--partition needs --topic",
		"consume --topic a --offset 3":               "--offset needs --partition",
		"consume --topic a --partition 0 --offset x": "--offset must be earliest, latest or a number",
		"consume --topic a --partition -1":           "--partition must be 0 or more",
		"consume --topic a --max-messages -2":        "--max-messages must be 0 or more",
		"consume --topic a --timeout-ms 9999999999":  "--timeout-ms must be from 0",
		"consume --topic a --isolation-level dirty":  "isolation.level must be one of",
	} {
		c.expectStatus(2, "", command, want)
	}
}

func TestFlagsOfOlderScriptsAreUnderstood(t *testing.T) {
	c := startCluster(t, nil)
	for command, want := range map[string]struct {
		status int
		text   string
	}{
		"topics --list --zookeeper " + c.addr:                                   {2, "replace --zookeeper with --bootstrap-server"},
		"topics --list --broker-list 127.0.0.1":                                 {2, `"127.0.0.1" is not of the form host:port`},
		"topics --list --zookeeper " + c.addr + " --broker-list " + c.addr:      {0, "--zookeeper is ignored"},
		"topics --list --new-consumer --bootstrap-server PLAINTEXT://" + c.addr: {0, "--new-consumer is ignored"},
	} {
		expectResult(t, command, agenttest.Exec(t, "", strings.Fields(command)...), want.status, want.text)
	}
}

func TestCommandConfigIsAppliedAndFlagsOverrideIt(t *testing.T) {
	c := startCluster(t, nil)
	file := writeFile(t, "# limits\nmax.request.size = 3\nsecurity.protocol=PLAINTEXT\nssl.key.password=${unset\n")
	c.expectStatus(1, "four\n", "produce --topic a --command-config "+file, "max.request.size of 3 bytes", "no effect here: ssl.key.password")
	c.expect("four\n", "produce --topic a --producer-property max.request.size=4 --command-config "+file, "")
}

func TestAnUnreachableBrokerIsNamed(t *testing.T) {
	c := cluster{t: t, addr: agenttest.FreeAddr(t)}
	for _, command := range []string{"topics --list", "produce --topic a", "consume --topic a"} {
		c.expectStatus(1, "", command, "cannot reach a Kafka broker at "+c.addr, "connection refused")
	}
}

func TestASilentServerIsGivenUp(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	c := cluster{t: t, addr: listener.Addr().String()}
	file := writeFile(t, "socket.connection.setup.timeout.ms=200")
	c.expectStatus(1, "", "topics --list --command-config "+file, "no answer within 200ms")
}
