//go:build interop

package interop

import (
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/apachekafka"
)

// configTool is behind kafka-configs.sh.
const configTool apachekafka.Tool = "org.apache.kafka.tools.ConfigCommand"

func TestJavasConfigToolManagesOneBroker(t *testing.T) { manageConfigs(t, bundled(t), "1") }

func TestJavasConfigToolManagesThreeBrokers(t *testing.T) {
	addr, _ := bundledCluster(t)
	manageConfigs(t, addr, "3")
}

func manageConfigs(t *testing.T, addr, broker string) {
	const topic, cluster = "--entity-type topics --entity-name orders ", "--entity-type brokers --entity-default "
	one := "--entity-type brokers --entity-name " + broker + " "
	configs := func(flags string) string { return java(t, configTool, addr, "", strings.Fields(flags)...) }
	ours(t, addr, "", "topics", "--create", "--topic", "orders", "--replica-assignment", broker, "--config", "segment.ms=60000")

	configs(topic + "--alter --add-config retention.ms=1000000,cleanup.policy=[delete] --delete-config segment.ms")
	expectMatch(t, configs(topic+"--describe"), `^  retention.ms=1000000 sensitive=false synonyms=\{DYNAMIC_TOPIC_CONFIG:retention.ms=1000000, `)
	awaitOutput(t, addr, `Configs: cleanup.policy=delete,retention.ms=1000000$`, "topics", "--describe", "--topic", "orders")

	configs(cluster + "--alter --add-config message.max.bytes=2000,num.partitions=4")
	configs(one + "--alter --add-config message.max.bytes=3000,num.io.threads=4")
	expectMatch(t, configs(cluster+"--describe"), `^  message.max.bytes=2000 `, `^  num.partitions=4 `)
	expectMatch(t, configs(one+"--describe"), `^  num.io.threads=4 `,
		`synonyms=\{DYNAMIC_BROKER_CONFIG:message.max.bytes=3000, DYNAMIC_DEFAULT_BROKER_CONFIG:message.max.bytes=2000, DEFAULT_CONFIG:`)
	ours(t, addr, strings.Repeat("x", 2500), "produce", "--topic", "orders")
	ours(t, addr, "", "topics", "--create", "--topic", "wide")
	awaitOutput(t, addr, `PartitionCount: 4\t`, "topics", "--describe", "--topic", "wide")

	configs(one + "--alter --delete-config message.max.bytes")
	expectMatch(t, configs(one+"--describe --all"), `^  message.max.bytes=2000 `, `^  log.retention.ms=604800000 `)
	_, err := configTool.Run("", strings.Fields(one+"--alter --add-config log.dirs=/x --bootstrap-server "+addr)...)
	if err == nil || !strings.Contains(err.Error(), "log.dirs cannot change while the broker runs") {
		t.Errorf("a change of log.dirs gives %v", err)
	}
}
