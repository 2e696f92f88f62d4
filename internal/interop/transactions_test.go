//go:build interop

package interop

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
)

// transactionsTool is behind kafka-transactions.sh.
const transactionsTool apachekafka.Tool = "org.apache.kafka.tools.TransactionsCommand"

func TestJavasTransactionsToolInspectsAndEndsATransaction(t *testing.T) {
	onBundledClusters(t, func(t *testing.T, addr string, copies int) {
		transactions := func(args ...string) string {
			stdout, err := transactionsTool.Run("", append([]string{"--bootstrap-server", addr}, args...)...)
			must(t, err)
			return stdout
		}
		agenttest.CreateTopic(t, addr, "orders", 1, copies, nil)
		ours(t, addr, "before\n", "produce", "--topic", "orders")
		producer, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.TransactionalID("till"), kgo.TransactionTimeout(10*time.Minute))
		must(t, err)
		defer producer.Close()
		must(t, producer.BeginTransaction())
		must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte("open")}).FirstErr())
		id, epoch, err := producer.ProducerID(t.Context())
		must(t, err)
		ours(t, addr, "after\n", "produce", "--topic", "orders")

		expectMatch(t, transactions("list"), fmt.Sprintf(`^till\s+\d\s+%d\s+Ongoing\s*$`, id))
		expectMatch(t, transactions("describe", "--transactional-id", "till"),
			fmt.Sprintf(`^\d\s+till\s+%d\s+%d\s+Ongoing\s+600000\s+\d{13}\s+\d+\s+orders-0\s*$`, id, epoch))
		// The columns after the epoch: the coordinator's epoch, the last sequence and time, and the transaction's first offset.
		expectMatch(t, transactions("describe-producers", "--topic", "orders", "--partition", "0"),
			fmt.Sprintf(`^%d\s+%d\s+-1\s+0\s+\d{13}\s+1\s*$`, id, epoch))
		// With no time allowed, the transaction is a suspect, which its coordinator clears.
		if hanging := transactions("find-hanging", "--topic", "orders", "--max-transaction-timeout", "0"); len(splitLines(hanging)) != 1 {
			t.Errorf("find-hanging prints more than its heading:\n%s", hanging)
		}

		transactions("forceTerminateTransaction", "--transactionalId", "till")
		expectOutput(t, "Java", java(t, apachekafka.ConsoleConsumer, addr, "", append(consumeFlags("orders", 2), "--isolation-level", "read_committed")...),
			[]string{"before", "after"})
		if err := producer.EndTransaction(t.Context(), kgo.TryCommit); err == nil {
			t.Error("the producer committed a transaction that the tool had ended")
		}
	})
}
