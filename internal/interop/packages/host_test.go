//go:build interop

package packages

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/testrig"
)

// overlay mounts a copy of the root file system at $1/root, which keeps its changes in memory, and hides the checkout, $2.
// With a /run of its own, no package's script finds the real systemd.
const overlay = `
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs "$1"
cd "$1"
mkdir upper work root
mount -t overlay overlay -o lowerdir=/,upperdir=upper,workdir=work root
mount -t tmpfs tmpfs root/run
if [ -d "root$2" ]; then mount -t tmpfs tmpfs "root$2"; fi
`

const idle = `
mount --rbind /dev root/dev
mount --rbind /proc root/proc
ip link set lo up
exec chroot root sleep infinity
`

// A host is a throwaway copy of this system, with a network of its own. So the sample's port is free there.
type host struct {
	t *testing.T
	// enter goes before a command to run it there.
	enter []string
}

func newHost(t *testing.T) *host {
	t.Helper()
	must(t, testrig.Require("ip", "iproute2"))
	holder := startInOverlay(t, idle)
	agenttest.WaitFor(t, "the overlay", func() bool { return holder.Exited() || commandOf(holder.PID()) == "sleep" })
	return enterHost(t, holder.PID(), "--mount", "--net")
}

func startInOverlay(t *testing.T, script string) *agenttest.Agent {
	t.Helper()
	requireRoot(t)
	return agenttest.StartCommand(t, exec.Command("unshare", "--mount", "--propagation=private", "--net",
		"sh", "-ec", overlay+script, "sh", t.TempDir(), checkout(t)))
}

func enterHost(t *testing.T, pid int, namespaces ...string) *host {
	t.Helper()
	h := &host{t, slices.Concat([]string{"nsenter", "--target", strconv.Itoa(pid), "--root", "--wd"}, namespaces,
		[]string{"env", "-i", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C.UTF-8"})}
	if found := h.sh("ls -d /etc/millrace /var/lib/millrace /var/spool/millrace 2>/dev/null || true"); found != "" {
		t.Fatalf("the test needs a system without Millrace, and this one has:\n%s", found)
	}
	return h
}

func requireRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root can make the private namespaces that this test runs in")
	}
}

func commandOf(pid int) string {
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	return strings.TrimSpace(string(name))
}

func (h *host) command(words ...string) *exec.Cmd {
	return exec.Command(h.enter[0], slices.Concat(h.enter[1:], words)...)
}

// sh runs a script that must succeed, and returns its output.
func (h *host) sh(script string) string {
	h.t.Helper()
	return output(h.t, h.command("sh", "-ec", script))
}

func (h *host) expect(script, want string) {
	h.t.Helper()
	equal(h.t, script, h.sh(script), want)
}

func (h *host) await(condition string) {
	h.t.Helper()
	agenttest.WaitUntilNil(h.t, condition, func() error { return h.command("sh", "-ec", condition).Run() })
}

func (h *host) write(path, content string) {
	h.t.Helper()
	cmd := h.command("sh", "-ec", `cat >"$1"`, "sh", path)
	cmd.Stdin = strings.NewReader(content)
	output(h.t, cmd)
}

// install runs dpkg with no terminal, so that a question about a conffile would fail it.
func (h *host) install(deb string) {
	h.t.Helper()
	h.write("/tmp/millrace.deb", readFile(h.t, deb))
	h.sh("dpkg --install /tmp/millrace.deb")
}

// drop puts a file in the sample's folder, and waits until the agent has renamed it.
func (h *host) drop(name, content string) {
	h.t.Helper()
	path := "/var/spool/millrace/" + name
	h.write(path+".tmp", content)
	h.sh(fmt.Sprintf("mv %s.tmp %[1]s", path))
	h.await("test -e " + path + ".COMPLETED")
}

// expectTopic waits for as many lines as want has.
func (h *host) expectTopic(addr, topic, want string) {
	h.t.Helper()
	h.await(fmt.Sprintf("agent topics --bootstrap-server %s --list | grep -qx %s", addr, topic))
	h.expect(fmt.Sprintf("agent consume --bootstrap-server %s --topic %s --from-beginning --max-messages %d",
		addr, topic, strings.Count(want, "\n")+1), want)
}

// startAsUnit starts the installed unit's command as its user, where there is no systemd to do that.
func (h *host) startAsUnit() *agenttest.Agent {
	h.t.Helper()
	setting := func(name string) string {
		return h.sh("sed -n 's/^" + name + "=//p' /usr/lib/systemd/system/millrace.service")
	}
	asUser := []string{"setpriv", "--reuid", setting("User"), "--regid", setting("Group"), "--init-groups", "--pdeathsig", "KILL"}
	return agenttest.StartCommand(h.t, h.command(append(asUser, strings.Fields(setting("ExecStart"))...)...))
}
