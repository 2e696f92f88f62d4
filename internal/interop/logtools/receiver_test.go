//go:build interop

package logtools

import (
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
)

// A receiver is an agent with a syslog source.
type receiver struct {
	*rig
	agent   *agenttest.Agent
	listen  string
	started time.Time
}

// startReceiver returns once the socket is bound.
func (r *rig) startReceiver(protocol, moreAttributes string) *receiver {
	listen := agenttest.FreeAddr(r.t)
	if protocol == "unix" {
		listen = r.path("log")
	}
	pipeline := r.pipeline("syslog", fmt.Sprintf("listen = %q\nprotocol = %q\n%s", listen, protocol, moreAttributes))
	agent := agenttest.Start(r.t, pipeline)
	agenttest.WaitFor(r.t, "the syslog socket", func() bool {
		if agent.Exited() {
			r.t.Fatal("the agent exited")
		}
		return strings.Contains(agent.Stderr(), "listening for syslog")
	})
	return &receiver{rig: r, agent: agent, listen: listen, started: time.Now()}
}

func (r *receiver) hostAndPort() (host, port string) {
	host, port, err := net.SplitHostPort(r.listen)
	must(r.t, err)
	return host, port
}

// expect stops the agent, and wants exactly these bodies in order, each with these headers and a
// time within the test. A header that is given as "" must be absent.
func (r *receiver) expect(bodies []string, headers map[string]string) {
	r.t.Helper()
	r.awaitRecords(len(bodies))
	r.agent.Stop()
	records := r.records()
	if len(records) != len(bodies) {
		r.t.Fatalf("%d messages arrived, want %d", len(records), len(bodies))
	}
	earliest := r.started.Add(-2 * time.Second) // RFC 3164 has whole seconds, from a coarse clock
	for i, record := range records {
		if string(record.Value) != bodies[i] {
			r.t.Fatalf("message %d is %q, want %q", i, record.Value, bodies[i])
		}
		if record.Timestamp.Before(earliest) || record.Timestamp.After(time.Now()) {
			r.t.Fatalf("message %d is dated %s, but was sent just after %s", i, record.Timestamp, r.started)
		}
		got := map[string]string{}
		for _, header := range record.Headers {
			got[string(header.Key)] = string(header.Value)
		}
		for name, want := range headers {
			if got[name] != want {
				r.t.Fatalf("message %d has %s=%q, want %q; all headers: %q", i, name, got[name], want, got)
			}
		}
	}
}

// messages returns numbered bodies of many lengths, some of which look like a header or a frame's length.
func messages(count int) []string {
	shapes := []string{"request %d served%s", "%d 订单已支付%s", `<13>[id a="b"] sshd[%d]: denied%s`}
	bodies := make([]string, count)
	for i := range bodies {
		bodies[i] = fmt.Sprintf(shapes[i%len(shapes)], i, strings.Repeat(".", i*7%600))
	}
	return bodies
}
