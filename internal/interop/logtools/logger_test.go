//go:build interop

package logtools

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

// loggerMessages is few enough for any UDP receive buffer to hold.
const loggerMessages = 100

type loggerTransport struct {
	name, protocol string
	flags          []string
}

var (
	loggerUnix         = loggerTransport{"Unix socket", "unix", []string{"--udp", "--socket-errors=on"}}
	loggerOctetCounted = loggerTransport{"octet-counted TCP", "tcp", []string{"--tcp", "--octet-count"}}
	loggerTransports   = []loggerTransport{
		{"UDP", "udp", []string{"--udp"}}, {"TCP", "tcp", []string{"--tcp"}}, loggerOctetCounted, loggerUnix,
	}
)

func TestLoggerRFC3164(t *testing.T) {
	shortHost, _, _ := strings.Cut(hostname(t), ".")
	overEachTransport(t, []string{"--rfc3164"}, map[string]string{"host": shortHost, "msgid": "", "structured_data": ""})
}

func TestLoggerRFC5424(t *testing.T) {
	flags := []string{"--rfc5424=notq", "--msgid", "PAY", "--sd-id", "order@32473", "--sd-param", `note="a \"b\" \]"`}
	overEachTransport(t, flags, map[string]string{
		"host": hostname(t), "msgid": "PAY", "structured_data": `[order@32473 note="a \"b\" \]"]`,
	})
}

// With no format named, logger writes to a local socket as syslog(3) does: without a host. The tag
// must not be taken for one.
func TestLoggerLocalFormat(t *testing.T) {
	sendLinesWithLogger(t, loggerUnix, nil, map[string]string{"host": hostname(t)})
}

func TestLoggerOctetCountingKeepsLineEnds(t *testing.T) {
	const trace = "panic: boom\n\tmain.go:12\n<13>not a new message"
	r := newRig(t).startReceiver("tcp", "")
	r.runLogger(loggerOctetCounted, "", "--rfc5424", trace)
	r.expect([]string{trace}, map[string]string{"app": "shop"})
}

func overEachTransport(t *testing.T, flags []string, headers map[string]string) {
	for _, transport := range loggerTransports {
		t.Run(transport.name, func(t *testing.T) {
			t.Parallel()
			sendLinesWithLogger(t, transport, flags, headers)
		})
	}
}

func sendLinesWithLogger(t *testing.T, transport loggerTransport, flags []string, moreHeaders map[string]string) {
	r := newRig(t).startReceiver(transport.protocol, "")
	bodies := messages(loggerMessages)
	r.runLogger(transport, strings.Join(bodies, "\n")+"\n", flags...)
	headers := map[string]string{"facility": "local3", "severity": "warning", "app": "shop", "pid": "4242"}
	maps.Copy(headers, moreHeaders)
	r.expect(bodies, headers)
}

func (r *receiver) runLogger(transport loggerTransport, stdin string, args ...string) {
	destination := []string{"--socket", r.listen}
	if transport.protocol != "unix" {
		host, port := r.hostAndPort()
		destination = []string{"--server", host, "--port", port}
	}
	identity := []string{"--priority", "local3.warning", "--tag", "shop", "--id=4242"}
	runTool(r.t, findTool(r.t, "logger", "bsdutils"), stdin, slices.Concat(destination, transport.flags, identity, args)...)
}

func hostname(t *testing.T) string {
	name, err := os.Hostname()
	must(t, err)
	return name
}
