//go:build interop

package packages

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/testrig"
)

// boot starts none of this system's own services. A policy-rc.d, as container images have, would forbid the upgrade's restart.
const boot = `
rm -f root/usr/sbin/policy-rc.d
exec systemd-nspawn --quiet --boot --directory root --private-network --register=no --keep-unit --link-journal=no \
	--console=passive systemd.unit=sysinit.target systemd.firstboot=off
`

const moreSources = `
source "syslog" "network" {
  listen   = "127.0.0.1:514"
  protocol = "udp"
  channels = [channel.buffer]
}
source "tail" "local" {
  paths    = ["/var/log/guarded.log"]
  channels = [channel.buffer]
}
source "exec" "probe" {
  command  = ["sh", "-c", "touch /var/open/file 2>/dev/null || echo $1", "sh", env("SECRET")]
  restart  = "never"
  channels = [channel.buffer]
}
`

func bootHost(t *testing.T) *host {
	t.Helper()
	if os.Getenv("MILLRACE_BOOT") == "" {
		t.Skip("set MILLRACE_BOOT=1 to boot systemd in a container, which can leave empty control groups below this process's")
	}
	must(t, testrig.Require("systemd-nspawn", "systemd-container"))
	container := startInOverlay(t, boot)
	t.Cleanup(func() {
		container.Signal(syscall.SIGTERM) // asks for a shutdown
		container.Wait()
	})
	var initPID int
	agenttest.WaitFor(t, "the container's systemd", func() bool {
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", container.PID()))
		initPID, _ = strconv.Atoi(strings.TrimSpace(string(children)))
		return container.Exited() || commandOf(initPID) == "systemd"
	})
	h := enterHost(t, initPID, "--all")
	h.await("systemctl is-active sysinit.target")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(h.sh("journalctl --unit millrace"))
		}
	})
	return h
}

func TestServiceUnderARealSystemd(t *testing.T) {
	const mainPID = "systemctl show --value --property MainPID millrace"
	h := bootHost(t)
	h.install(dist(t, older, "*.deb"))
	h.expect(mainPID, "0")
	h.sh(chooseGBK + "; echo SECRET=confined >>/etc/millrace/environment; install -d -m 777 /var/open")
	h.sh("systemctl enable --now millrace; agent topics --list")
	h.drop("a.log", gbkText)
	lines := decodedText
	expectMore := func(line string) {
		t.Helper()
		lines += "\n" + line
		h.expectTopic(sampleAddr, "logs", lines)
	}
	h.expectTopic(sampleAddr, "logs", lines)
	h.sh("agent status -f /etc/millrace | grep -q inbox")
	h.sh("! journalctl --unit millrace | grep CAP_LEASE")
	first := h.sh(mainPID)

	t.Log("a reload refuses a bad file, and takes a good one")
	h.write("/etc/millrace/more.hcl", "source {")
	h.sh("! systemctl reload millrace")
	h.write("/etc/millrace/more.hcl", moreSources)
	h.sh("systemctl reload millrace")
	expectMore("confined")
	h.sh("install -m 640 -g adm /dev/null /var/log/guarded.log; echo guarded >>/var/log/guarded.log")
	expectMore("guarded")
	h.sh("logger --udp --server 127.0.0.1 --port 514 privileged")
	expectMore("privileged")
	h.expect(mainPID, first)

	t.Log("an upgrade restarts it")
	h.install(dist(t, newer, "*.deb"))
	h.expect("/proc/$("+mainPID+")/exe version", versionLine(newer))
	expectMore("confined")

	t.Log("a crash restarts it")
	second := h.sh(mainPID)
	h.sh("kill -QUIT " + second)
	h.await(`systemctl is-active millrace; test "$(` + mainPID + `)" != ` + second)
	expectMore("confined")

	t.Log("an upgrade leaves it stopped, and a purge stops it")
	h.sh("systemctl stop millrace")
	h.expect("systemctl show --value --property Result millrace", "success")
	h.install(dist(t, newer, "*.deb"))
	h.expect(mainPID, "0")
	h.sh("systemctl start millrace; dpkg --purge millrace; test -d /var/lib/millrace/broker")
	h.expect(mainPID, "0")
	h.expect("find /etc/systemd -name 'millrace*'", "")
}
