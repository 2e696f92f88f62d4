package apachekafka

import (
	_ "embed"

	"github.com/millrace/millrace/internal/testrig"
)

// connectDistributed is behind connect-distributed.sh.
const connectDistributed Tool = "org.apache.kafka.connect.cli.ConnectDistributed"

//go:embed connect-pom.xml
var connectPom []byte

// StartConnect starts a Kafka Connect worker in distributed mode, with the file connectors. It does not wait for it to serve.
func StartConnect(propertiesFile string) (*testrig.Process, error) {
	cmd, err := connectDistributed.command(connectPom, smallJVM, propertiesFile)
	if err != nil {
		return nil, err
	}
	return testrig.Start(cmd)
}
