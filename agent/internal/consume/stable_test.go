package consume

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/agent/internal/kafkacli"
	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/agenttest"
)

// rig is a topic of two partitions. The first holds "before", then "first" in a transaction that is still open.
type rig struct {
	t                    *testing.T
	target               kafkacli.Target
	plain, transactional *kgo.Client
	job                  Job
	out                  *os.File
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	b, err := broker.Start(broker.Config{
		DataDir: t.TempDir(), Listen: "127.0.0.1:0", MinFreeSpace: new(int64(1 << 20)), Logger: slog.New(slog.DiscardHandler),
		Properties: map[string]string{"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1"},
	})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	agenttest.CreateTopic(t, b.Addr(), "orders", 2, 1, nil)
	connect := func(options ...kgo.Opt) *kgo.Client {
		client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.Addr()), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
		must(t, err)
		t.Cleanup(client.Close)
		return client
	}
	defaults := new(kafkacli.Properties)
	r := &rig{t: t, target: kafkacli.NewTarget(b.Addr(), defaults), plain: connect(), transactional: connect(kgo.TransactionalID("till"))}
	r.job = Job{
		Topic: "orders", Partition: AllPartitions, Offset: Earliest, MaxRecords: Unlimited, IdleTimeout: Unlimited,
		Fetching: ParseFetching(defaults), Format: ParseFormat(defaults), Warn: func(error) {},
	}
	r.job.Fetching.isolation = sarama.ReadCommitted
	r.out, err = os.Create(filepath.Join(t.TempDir(), "out"))
	must(t, err)
	t.Cleanup(func() { must(t, r.out.Close()) })

	r.write(r.plain, 0, "before")
	must(t, r.transactional.BeginTransaction())
	r.write(r.transactional, 0, "first")
	return r
}

func (r *rig) write(client *kgo.Client, partition int32, value string) {
	must(r.t, client.ProduceSync(r.t.Context(), &kgo.Record{Topic: "orders", Partition: partition, Value: []byte(value)}).FirstErr())
}

func (r *rig) printed() []string {
	text, err := os.ReadFile(r.out.Name())
	must(r.t, err)
	return strings.Fields(string(text))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAReaderThatStartsDuringATransactionPrintsAllOfIt(t *testing.T) {
	for name, group := range map[string]string{"alone": "", "in a group": "readers"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.job.Group, r.job.Offset = group, Latest
			var reader errgroup.Group
			reader.Go(func() error {
				_, err := r.job.Run(t.Context(), r.target, r.out)
				return err
			})
			t.Cleanup(func() { must(t, reader.Wait()) })
			agenttest.WaitFor(t, "the reader to take its places", func() bool {
				r.write(r.plain, 1, "probe")
				return len(r.printed()) > 0
			})

			r.write(r.transactional, 0, "second")
			must(t, r.transactional.EndTransaction(t.Context(), kgo.TryCommit))
			agenttest.WaitFor(t, "the transaction's end", func() bool { return slices.Contains(r.printed(), "second") })
			got := slices.DeleteFunc(r.printed(), func(value string) bool { return value == "probe" })
			if want := []string{"first", "second"}; !slices.Equal(got, want) {
				t.Errorf("it printed %q, want %q", got, want)
			}
		})
	}
}

func TestATimeoutBehindAnOpenTransactionSaysSo(t *testing.T) {
	held := []string{`an open transaction holds back offsets 1 to 2 of partition 0 of topic "orders"`}
	for name, c := range map[string]struct {
		adjust func(*Job)
		want   []string
	}{
		"alone":            {func(*Job) {}, held},
		"in a group":       {func(j *Job) { j.Group = "readers" }, held},
		"by a pattern":     {func(j *Job) { j.Topic = "" }, held},
		"other partition":  {func(j *Job) { j.Partition = 1 }, nil},
		"read_uncommitted": {func(j *Job) { j.Fetching.isolation = sarama.ReadUncommitted }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.write(r.plain, 0, "after")
			warnings := make(chan string, 10)
			r.job.IdleTimeout, r.job.Warn = 0, func(problem error) { warnings <- problem.Error() }
			c.adjust(&r.job)
			_, err := r.job.Run(t.Context(), r.target, r.out)
			must(t, err)
			close(warnings)
			var got []string
			for warning := range warnings {
				if !strings.HasSuffix(warning, "; waiting") {
					got = append(got, warning)
				}
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("it warned of %q, want %q", got, c.want)
			}
		})
	}
}
