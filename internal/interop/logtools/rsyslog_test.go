//go:build interop

package logtools

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
)

const rsyslogMessages = 5000

// rsyslogConfig forwards a file's lines. The last rule shows rsyslog's own messages.
const rsyslogConfig = `
global(workDirectory=%q localHostname="web-1" processInternalMessages="on" %s)
module(load="imfile")
input(type="imfile" file=%q tag="shop:" facility="local3" severity="warning" ruleset="forward")
ruleset(name="forward") {
  action(type="omfwd" protocol="tcp" target=%q port=%q %s)
}
*.* action(type="omfile" file="/dev/stderr")
`

var rsyslogFramings = []string{"traditional", "octet-counted"}

func TestRsyslogOverTCP(t *testing.T) {
	for _, framing := range rsyslogFramings {
		// The templates differ in the time stamp: that of RFC 3164, or that of RFC 3339 in its place.
		for _, template := range []string{"RSYSLOG_TraditionalForwardFormat", "RSYSLOG_ForwardFormat"} {
			t.Run(framing+"/"+template, func(t *testing.T) {
				t.Parallel()
				r := newRig(t).startReceiver("tcp", "")
				r.forwardWithRsyslog("", fmt.Sprintf("TCP_Framing=%q template=%q", framing, template))
			})
		}
	}
}

// Each side verifies the other's certificate.
func TestRsyslogOverTLS(t *testing.T) {
	for _, framing := range rsyslogFramings {
		t.Run(framing, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			agentCert, agentKey := r.writeCertificate("agent.test")
			senderCert, senderKey := r.writeCertificate("sender.test")
			tls := fmt.Sprintf("tls {\ncert_file = %q\nkey_file = %q\nclient_ca_file = %q\n}", agentCert, agentKey, senderCert)
			global := fmt.Sprintf("defaultNetstreamDriverCAFile=%q defaultNetstreamDriverCertFile=%q defaultNetstreamDriverKeyFile=%q",
				agentCert, senderCert, senderKey)
			action := fmt.Sprintf(`TCP_Framing=%q template="RSYSLOG_SyslogProtocol23Format" StreamDriver="gtls" StreamDriverMode="1"
				StreamDriverAuthMode="x509/name" StreamDriverPermittedPeers="agent.test"`, framing)
			requireRsyslogTLS(t)
			r.startReceiver("tcp", tls).forwardWithRsyslog(global, action)
		})
	}
}

// forwardWithRsyslog runs an rsyslogd that shares nothing with the system's, and checks what arrives.
func (r *receiver) forwardWithRsyslog(globalSettings, actionSettings string) {
	bodies := messages(rsyslogMessages)
	input := r.writeFile("input.log", strings.Join(bodies, "\n")+"\n")
	host, port := r.hostAndPort()
	config := r.writeFile("rsyslog.conf", fmt.Sprintf(rsyslogConfig, r.dir, globalSettings, input, host, port, actionSettings))
	rsyslogd := findTool(r.t, "rsyslogd", "rsyslog")
	runTool(r.t, rsyslogd, "", "-N1", "-f", config)
	agenttest.StartCommand(r.t, exec.Command(rsyslogd, "-n", "-f", config, "-i", r.path("rsyslog.pid")))
	r.expect(bodies, map[string]string{"facility": "local3", "severity": "warning", "host": "web-1", "app": "shop"})
}

// requireRsyslogTLS looks for the driver, which rsyslogd itself misses only once it connects.
func requireRsyslogTLS(t *testing.T) {
	for _, folder := range []string{"/usr/lib/*/rsyslog", "/usr/lib*/rsyslog"} {
		if found, _ := filepath.Glob(folder + "/lmnsd_gtls.so"); len(found) > 0 {
			return
		}
	}
	t.Fatal("rsyslog's TLS driver is missing: install Debian's rsyslog-gnutls")
}
