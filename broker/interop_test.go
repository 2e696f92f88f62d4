//go:build interop

package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/apachekafka"
)

func TestConformanceOfApacheKafka(t *testing.T) {
	cluster, err := apachekafka.Start(apachekafka.Config{})
	must(t, err)
	defer cluster.Close()
	runConformance(t, cluster.Addr())
}

func TestConformanceOfApacheKafkasRights(t *testing.T) {
	var jaas strings.Builder
	for _, user := range append(demandUsers(t), "admin") {
		fmt.Fprintf(&jaas, " user_%s=%q", user, passwordOf(user))
	}
	cluster, err := apachekafka.Start(apachekafka.Config{Listeners: []string{"SASL_PLAINTEXT"}, Properties: map[string]string{
		"authorizer.class.name":   "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":             "User:ANONYMOUS;User:admin",
		"sasl.enabled.mechanisms": "PLAIN",
		"listener.name.sasl_plaintext.plain.sasl.jaas.config": "org.apache.kafka.common.security.plain.PlainLoginModule required" + jaas.String() + ";",
	}})
	must(t, err)
	defer cluster.Close()
	expectRights(t, cluster.AddrOf("SASL_PLAINTEXT"))
}
