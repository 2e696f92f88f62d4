//go:build interop

package franz

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/agenttest"
)

var only = flag.String("kgo.run", "", "run only those of franz-go's tests that match this `pattern`")

// excuses are the reasons for which a test may skip, each with the API that we must then not advertise.
var excuses = map[string]kmsg.Key{
	"broker does not support KIP-848":      kmsg.ConsumerGroupHeartbeat,
	"broker does not support share groups": kmsg.ShareFetch,
}

// oldProduce skips the test of a broker that has dropped Produce 0 to 2 from its list. Apache Kafka 4 still
// lists them too, or librdkafka would not compress.
const oldProduce = "broker still takes produce v2"

// noOAuth skips the test of a mechanism that no listener offers.
const noOAuth = "skipping OAUTHBEARER"

func TestFranzGosOwnTestsPass(t *testing.T) {
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint(size, "_brokers"), func(t *testing.T) {
			cluster := agenttest.NewCluster(t, size, nil)
			var guarded []string
			for i, b := range cluster.Brokers {
				guarded = append(guarded, agenttest.FreeAddr(t))
				b.Blocks = fmt.Sprintf("listener \"scram\" {\nlisten = %q\nsasl { users = { franz = \"sesame\" } }\n}\n", guarded[i])
			}
			cluster.Start()
			versions, err := agenttest.Ask(t.Context(), cluster.Addrs()[0], kmsg.NewPtrApiVersionsRequest())
			if err != nil {
				t.Fatal(err)
			}
			judge(t, runSuite(t, cluster, guarded), versions.(*kmsg.ApiVersionsResponse))
		})
	}
}

// result is what became of one of franz-go's tests, or under the name "" of all.
type result struct {
	action string
	output strings.Builder
}

func runSuite(t *testing.T, cluster *agenttest.Cluster, guarded []string) map[string]*result {
	cmd := exec.CommandContext(t.Context(), "go", "test", "-json", "-count=1", "-vet=off", "-timeout=12m", "-run="+*only, "github.com/twmb/franz-go/pkg/kgo")
	cmd.Env = append(os.Environ(), "KGO_SEEDS="+strings.Join(cluster.Addrs(), ","), fmt.Sprint("KGO_TEST_RF=", len(cluster.Brokers)),
		"KGO_TEST_RECORDS=20000", "KGO_LOG_LEVEL=none", "KGO_TEST_SCRAM=franz:sesame", "KGO_TEST_SCRAM_SEEDS="+strings.Join(guarded, ","))
	cmd.Stderr = t.Output()
	output, err := cmd.Output()
	if err != nil {
		t.Errorf("go test: %v", err)
	}
	results := map[string]*result{}
	for line := range bytes.Lines(output) {
		var event struct{ Action, Test, Output string }
		if err := json.Unmarshal(line, &event); err != nil {
			t.Fatalf("%v in %s", err, line)
		}
		if results[event.Test] == nil {
			results[event.Test] = new(result)
		}
		if results[event.Test].output.WriteString(event.Output); event.Action != "output" {
			results[event.Test].action = event.Action
		}
	}
	return results
}

func judge(t *testing.T, results map[string]*result, versions *kmsg.ApiVersionsResponse) {
	counts := map[string]int{}
	for name, r := range results {
		output := r.output.String()
		if name != "" {
			counts[r.action]++
		}
		if r.action != "pass" && (r.action != "skip" || !isExcused(output, versions)) {
			t.Errorf("%s: %s\n%s", name, r.action, output[max(0, len(output)-4000):])
		}
	}
	for _, name := range []string{"TestGroupETL", "TestTxnEtl"} {
		if r := results[name]; *only == "" && (r == nil || r.action != "pass") {
			t.Errorf("%s did not pass", name)
		}
	}
	t.Logf("tests and subtests: %v", counts)
}

func isExcused(output string, versions *kmsg.ApiVersionsResponse) bool {
	for reason, key := range excuses {
		if strings.Contains(output, reason) {
			return !slices.ContainsFunc(versions.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool { return api.ApiKey == key.Int16() })
		}
	}
	return strings.Contains(output, oldProduce) || strings.Contains(output, noOAuth)
}
