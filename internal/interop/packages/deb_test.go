//go:build interop

package packages

import (
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
)

const (
	older, newer = "v1.9.0", "v1.10.0"

	samplePath = "/etc/millrace/pipeline.hcl"
	sampleAddr = "127.0.0.1:9092"
	chooseGBK  = "sed -i 's/# charset/charset/' " + samplePath
)

func TestDebRunsTheMainJobAsTheServiceUser(t *testing.T) {
	h := newHost(t)
	h.install(dist(t, older, "*.deb"))
	h.expect("agent version", versionLine(older))
	h.expect("stat -c '%U %a' /var/lib/millrace /var/spool/millrace /etc/millrace/environment", "millrace 700\nmillrace 2770\nroot 600")
	h.expect("id -Gn millrace", "millrace adm")
	h.expect("systemd-analyze verify millrace.service 2>&1", "")
	h.sh("systemd-analyze security --offline=true --threshold=20 millrace.service")

	h.sh(chooseGBK)
	agent := h.startAsUnit()
	h.drop("a.log", gbkText)
	h.expectTopic(sampleAddr, "logs", decodedText)
	agent.Stop()
	h.expect("find /var/lib/millrace -printf '%u\n' | sort -u", "millrace")
	h.sh("test -d /var/lib/millrace/channels/wal/buffer")
}

func TestUpgradeKeepsABacklogAndTheEditedPipeline(t *testing.T) {
	const otherAddr = "127.0.0.1:9192"
	h := newHost(t)
	h.install(dist(t, older, "*.deb"))
	h.sh(chooseGBK + `; sed -i '/^broker/d; s/"logs"/"edited"/; s/# brokers.*/brokers = ["` + otherAddr + `"]/' ` + samplePath)
	h.sh("echo SECRET=kept >>/etc/millrace/environment; echo 'shutdown_timeout = \"1s\"' >>" + samplePath)
	edited := h.sh("cat /etc/millrace/*")
	agent := h.startAsUnit()
	h.drop("before.log", gbkText)
	h.sh("rm /var/spool/millrace/*") // which leaves the WAL the only copy

	h.install(dist(t, newer, "*.deb"))
	agent.Stop()
	h.expect("agent version", versionLine(newer))
	h.expect("cat /etc/millrace/*", edited)
	h.expect("agent wal dump -f /etc/millrace", decodedText)

	agent = h.startAsUnit()
	h.write("/tmp/other.hcl", `broker { listen = "`+otherAddr+`" }`)
	agenttest.StartCommand(t, h.command("agent", "run", "-f", "/tmp/other.hcl", "--data-dir", "/tmp/other-broker"))
	h.drop("after.log", "after\n")
	h.expectTopic(otherAddr, "edited", decodedText+"\nafter")
	agent.Stop()
}

func TestPurgeKeepsTheDataForALaterInstallation(t *testing.T) {
	const listData = "find /var/lib/millrace /var/spool/millrace -type f -exec sha256sum {} + | sort"
	h := newHost(t)
	h.install(dist(t, older, "*.deb"))
	h.sh(chooseGBK)
	agent := h.startAsUnit()
	h.drop("a.log", gbkText)
	h.expectTopic(sampleAddr, "logs", decodedText)
	agent.Stop()
	data := h.sh(listData)

	h.sh("dpkg --remove millrace; test ! -e /usr/bin/agent; test -e " + samplePath)
	h.sh("dpkg --purge millrace; test ! -e /etc/millrace")
	h.expect(listData, data)

	h.install(dist(t, newer, "*.deb"))
	h.startAsUnit()
	h.expectTopic(sampleAddr, "logs", decodedText)
}

func TestInstalledCompletionsOfferCommandsAndPipelineFiles(t *testing.T) {
	h := newHost(t)
	h.install(dist(t, older, "*.deb"))
	h.sh("mkdir /tmp/here; touch /tmp/here/main.hcl /tmp/here/main.txt")
	h.write("/tmp/complete", `
cd /tmp/here
. /usr/share/bash-completion/bash_completion
. /usr/share/bash-completion/completions/agent
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE="$*"
COMP_POINT=${#COMP_LINE}
__start_agent 2>/dev/null
echo "${COMPREPLY[@]}"
`)
	for typed, want := range map[string]string{"agent vali": "validate", "agent run -f ma": "main.hcl"} {
		equal(t, typed, strings.TrimSpace(h.sh("bash /tmp/complete "+typed)), want)
	}
	h.sh("grep -q '^#compdef agent' /usr/share/zsh/vendor-completions/_agent")
	h.sh("grep -q '^complete -c agent' /usr/share/fish/vendor_completions.d/agent.fish")
}
