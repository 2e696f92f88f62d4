//go:build interop

package interop

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
	"github.com/millrace/millrace/internal/interop/guarded"
)

// aclTool is behind kafka-acls.sh.
const aclTool apachekafka.Tool = "org.apache.kafka.tools.AclCommand"

func javaAs(t *testing.T, l guarded.Login, tool apachekafka.Tool, args ...string) string {
	t.Helper()
	return java(t, tool, l.Addr, "", append(args, "--command-config", l.JavaFile(t))...)
}

func execAs(t *testing.T, l guarded.Login, stdin string, args ...string) agenttest.Result {
	t.Helper()
	return agenttest.Exec(t, stdin, append(args, "--bootstrap-server", l.Addr, "--command-config", l.JavaFile(t))...)
}

func oursAs(t *testing.T, l guarded.Login, stdin string, args ...string) string {
	t.Helper()
	return ours(t, l.Addr, stdin, append(args, "--command-config", l.JavaFile(t))...)
}

func expectRefused(t *testing.T, result agenttest.Result, pattern string) {
	t.Helper()
	if result.Status != 1 {
		t.Fatalf("the status is %d, want 1", result.Status)
	}
	expectMatch(t, result.Stderr, pattern)
}

func TestJavasToolsManageACLsAndUsers(t *testing.T) {
	b := guarded.Start(t)
	admin, user := b.SCRAM(guarded.Admin), b.SCRAM("new")
	user.Mechanism, user.Password = "SCRAM-SHA-256", "by-java"
	agenttest.CreateTopic(t, b.Open, "logs-web", 1, 1, nil)
	configs := func(args ...string) string {
		return javaAs(t, admin, configTool, append(args, "--entity-type", "users", "--entity-name", user.User)...)
	}
	right := []string{"--allow-principal", "User:" + user.User, "--operation", "Write", "--topic", "logs-", "--resource-pattern-type", "prefixed"}
	produce := func() agenttest.Result { return execAs(t, user, "line\n", "produce", "--topic", "logs-web") }

	configs("--alter", "--add-config", "SCRAM-SHA-256=[iterations=5000,password=by-java]")
	expectMatch(t, configs("--describe"), `'new-scram' are SCRAM-SHA-256=iterations=5000$`)
	javaAs(t, admin, aclTool, append([]string{"--add"}, right...)...)
	expectMatch(t, javaAs(t, admin, aclTool, "--list"),
		`resourceType=TOPIC, name=logs-, patternType=PREFIXED`, `principal=User:new-scram, host=\*, operation=WRITE, permissionType=ALLOW`)
	produce()
	expectTopic(t, b.Open, "logs-web", []string{"line"})

	javaAs(t, admin, aclTool, append([]string{"--remove", "--force"}, right...)...)
	expectRefused(t, produce(), `no ACL allows Write on topic "logs-web"`)
	configs("--alter", "--delete-config", "SCRAM-SHA-256")
	expectRefused(t, produce(), "SASL authentication failed")
}

func TestAnACLMatchesTheSubjectOfJavasCertificate(t *testing.T) { matchSubject(t, guarded.Start(t)) }

// matchSubject expects the client to see the one topic that an ACL gives its subject.
func matchSubject(t *testing.T, b *guarded.Broker) {
	client := b.Certified()
	b.Allow(t, client.User, "--topic", "shown", "--operation", "Describe")
	for _, topic := range []string{"shown", "hidden"} {
		agenttest.CreateTopic(t, b.Open, topic, 1, 1, nil)
	}
	expectOutput(t, "kafka-topics", javaAs(t, client, apachekafka.TopicCommand, "--list"), []string{"shown"})
}

func TestOurClientsLogInToApacheKafka(t *testing.T) {
	b := guarded.StartApache(t)
	t.Run("it gives a certificate the same user", func(t *testing.T) { matchSubject(t, b) })
	b.EachWay(t, func(t *testing.T, as func(string) guarded.Login) {
		admin, app, topic := as(guarded.Admin), as(guarded.App), newTopicName()
		manageUsers(t, admin, b.SCRAM(topic))
		oursAs(t, admin, "", "topics", "--create", "--topic", topic)
		expectRefused(t, execAs(t, admin.WithWrongPassword(), "", "topics", "--list"), "SASL authentication failed")
		expectRefused(t, execAs(t, app, "", "acls", "--list"), `(?i)authoriz`)

		// The sink holds its events through a wrong password and a missing right.
		lines := numberedLines(0, 100)
		in := newInbox(t, mainJob("wal", topic, clientBlocks(app.WithWrongPassword())))
		must(t, in.drop(joinLines(lines)))
		startUntilLogged(t, in.pipeline, "SASL authentication failed").Kill()
		agenttest.WritePipeline(t, filepath.Dir(in.pipeline), mainJob("wal", topic, clientBlocks(app)))
		startUntilLogged(t, in.pipeline, "authoriz")
		right := []string{"--allow-principal", "User:" + app.User, "--producer", "--consumer", "--topic", topic, "--group", topic}
		oursAs(t, admin, "", append([]string{"acls", "--add"}, right...)...)
		expectTopic(t, b.Open, topic, lines)
		expectMatch(t, oursAs(t, admin, "", "acls", "--list", "--topic", topic), "principal=User:"+app.User+`, host=\*, operation=WRITE`)
		expectOutput(t, "agent topics", oursAs(t, app, "", "topics", "--list"), []string{topic})

		copied := newTopic(t, b.Open, 1, nil)
		relay := agenttest.Start(t, agenttest.WritePipeline(t, t.TempDir(), fmt.Sprintf(`
source "kafka" "in" {
  topics   = [%[1]q]
  group    = %[1]q
  channels = [channel.relay]
  %[2]s
}
channel "memory" "relay" {}
sink "kafka" "out" {
  channel = channel.relay
  topic   = %[3]q
  %[4]s
}`, topic, clientBlocks(app), copied, brokers(b.Open))))
		expectTopic(t, b.Open, copied, lines)
		relay.Stop()
		expectMatch(t, oursAs(t, app, "", "groups", "--describe", "--group", topic), topic+` +0 +100 +100 +0 `)

		oursAs(t, admin, "", append([]string{"acls", "--remove", "--force"}, right...)...)
		agenttest.WaitFor(t, "the topic to be hidden", func() bool { return oursAs(t, app, "", "topics", "--list") == "" })
	})
}

func manageUsers(t *testing.T, admin, user guarded.Login) {
	oursAs(t, admin, user.Password, "users", "--set", user.User)
	for _, user.Mechanism = range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
		user.Await(t)
	}
	expectMatch(t, oursAs(t, admin, "", "users", "--list"), user.User+`.*SCRAM-SHA-256.*SCRAM-SHA-512`)
	oursAs(t, admin, "", "users", "--delete", user.User)
	agenttest.WaitFor(t, "the user to be refused", func() bool {
		return strings.Contains(execAs(t, user, "", "topics", "--list").Stderr, "SASL authentication failed")
	})
}

// clientBlocks are the lines that give a Kafka sink or source a login.
func clientBlocks(l guarded.Login) string {
	text := brokers(l.Addr) + fmt.Sprintf("sasl {\nmechanism = %q\nusername = %q\npassword = %q\n}\n", l.Mechanism, l.User, l.Password)
	if l.CAFile != "" {
		text += fmt.Sprintf("tls { ca_file = %q }\n", l.CAFile)
	}
	return text
}

func startUntilLogged(t *testing.T, pipeline, text string) *agenttest.Agent {
	t.Helper()
	agent := agenttest.Start(t, pipeline)
	agenttest.WaitFor(t, fmt.Sprintf("%q in the log", text), func() bool { return strings.Contains(agent.Stderr(), text) })
	return agent
}
