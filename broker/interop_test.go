//go:build interop

package broker_test

import (
	"testing"

	"github.com/millrace/millrace/internal/apachekafka"
)

func TestConformanceOfApacheKafka(t *testing.T) {
	cluster, err := apachekafka.Start(apachekafka.Config{})
	must(t, err)
	defer cluster.Close()
	runConformance(t, cluster.Addr())
}
