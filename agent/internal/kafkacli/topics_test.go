package kafkacli_test

import (
	"regexp"
	"testing"

	"github.com/millrace/millrace/internal/agenttest"
)

func TestTopicsAreCreatedGrownAndDescribed(t *testing.T) {
	c := startCluster(t, nil)
	c.expect("", "topics --create --topic logs --replication-factor 1 --config retention.ms=5000 --config cleanup.policy=delete", "Created topic logs.\n")
	c.expect("", "topics --create --topic logs --partitions 9 --if-not-exists", "")
	c.expect("", "topics --alter --topic logs --partitions 2", "")

	described := agenttest.Output(t, "", c.args("topics --describe")...)
	match := regexp.MustCompile(`TopicId: ([\w-]{22})\t`).FindStringSubmatch(described)
	if match == nil {
		t.Fatalf("no topic id in %q", described)
	}
	c.expect("", "topics --describe --topic logs",
		"Topic: logs\tTopicId: "+match[1]+"\tPartitionCount: 2\tReplicationFactor: 1\tConfigs: cleanup.policy=delete,retention.ms=5000\n"+
			"\tTopic: logs\tPartition: 0\tLeader: 1\tReplicas: 1\tIsr: 1\n"+
			"\tTopic: logs\tPartition: 1\tLeader: 1\tReplicas: 1\tIsr: 1\n")
	c.expect("", "topics --describe --json",
		`[{"name":"logs","id":"`+match[1]+`","replication_factor":1,"configs":{"cleanup.policy":"delete","retention.ms":"5000"},`+
			`"partitions":[{"partition":0,"leader":1,"replicas":[1],"isr":[1]},{"partition":1,"leader":1,"replicas":[1],"isr":[1]}]}]`+"\n")
}

func TestTopicPatternsMatchWholeNames(t *testing.T) {
	c := startCluster(t, nil)
	c.expect("", "topics --list --json", "[]\n")
	c.expect("", "topics --describe", "")
	for _, topic := range []string{"web-2", "web", "app", "web-1"} {
		agenttest.CreateTopic(t, c.addr, topic, 1, 1, nil)
	}
	c.expect("", "topics --list", "app\nweb\nweb-1\nweb-2\n")
	c.expect("", "topics --list --topic web,app --json", `["app","web"]`+"\n")
	c.expect("", "topics --delete --topic web-.*", "")
	c.expect("", "topics --list", "app\nweb\n")
}

func TestTopicsReportsTheBrokersRefusals(t *testing.T) {
	c := startCluster(t, nil)
	agenttest.CreateTopic(t, c.addr, "logs", 2, 1, nil)
	c.expectStatus(1, "", "topics --create --topic logs", `create topic "logs"`, "already exists")
	c.expectStatus(1, "", "topics --create --topic a --config no.such=1", "no.such")
	c.expectStatus(1, "", "topics --create --topic a --replication-factor 3", `create topic "a"`)
	c.expectStatus(1, "", "topics --alter --topic logs --partitions 1", `alter topic "logs"`)
	for _, action := range []string{"--describe", "--delete", "--alter --partitions 2"} {
		c.expectStatus(1, "", "topics --topic log "+action, `topic "log" does not exist`)
		c.expect("", "topics --topic log --if-exists "+action, "")
	}
	c.expect("", "topics --list", "logs\n")
}
