//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/apachekafka"
)

// transactionsTool is behind kafka-transactions.sh.
const transactionsTool apachekafka.Tool = "org.apache.kafka.tools.TransactionsCommand"

func transactionsAt(t *testing.T, addr string) func(args ...string) string {
	return func(args ...string) string {
		stdout, err := transactionsTool.Run("", append([]string{"--bootstrap-server", addr}, args...)...)
		must(t, err)
		return stdout
	}
}

// leaveTransactionOpen fills the topic "orders" with "before", then "open" in a transaction of "till", then "after".
func leaveTransactionOpen(t *testing.T, addr string, copies int) (producer *kgo.Client, id int64, epoch int16) {
	agenttest.CreateTopic(t, addr, "orders", 1, copies, nil)
	ours(t, addr, "before\n", "produce", "--topic", "orders")
	producer, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.TransactionalID("till"), kgo.TransactionTimeout(10*time.Minute))
	must(t, err)
	t.Cleanup(producer.Close)
	must(t, producer.BeginTransaction())
	must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte("open")}).FirstErr())
	id, epoch, err = producer.ProducerID(t.Context())
	must(t, err)
	ours(t, addr, "after\n", "produce", "--topic", "orders")
	return producer, id, epoch
}

func TestJavasTransactionsToolInspectsAndEndsATransaction(t *testing.T) {
	onBundledClusters(t, func(t *testing.T, addr string, copies int) {
		transactions := transactionsAt(t, addr)
		producer, id, epoch := leaveTransactionOpen(t, addr, copies)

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

func TestJavasTransactionsToolFindsAndAbortsAHangingTransaction(t *testing.T) {
	cluster := agenttest.StartCluster(t, 1, map[string]string{"transaction.state.log.num.partitions": "1"})
	b := cluster.Brokers[0]
	transactions := transactionsAt(t, b.Addr)
	_, id, epoch := leaveTransactionOpen(t, b.Addr, 1)

	b.Stop()
	state, err := filepath.Glob(filepath.Join(b.DataDir, "broker", "topics", "__transaction_state.*"))
	must(t, err)
	if len(state) != 1 {
		t.Fatalf("the coordinator's state is in %q, want one folder", state)
	}
	must(t, os.RemoveAll(state[0]))
	cluster.Start()
	ours(t, b.Addr, "", "cluster", "elect", "--unclean", "--topic", "__transaction_state")
	cluster.AwaitInSync()

	expectMatch(t, transactions("find-hanging", "--broker-id", "1", "--max-transaction-timeout", "0"),
		fmt.Sprintf(`^orders\s+0\s+%d\s+%d\s+-1\s+1\s`, id, epoch))
	transactions("abort", "--topic", "orders", "--partition", "0", "--start-offset", "1")
	expectMatch(t, ours(t, b.Addr, "", append([]string{"consume", "--isolation-level", "read_committed"}, consumeFlags("orders", 2)...)...),
		`\Abefore\nafter\n\z`)
}
