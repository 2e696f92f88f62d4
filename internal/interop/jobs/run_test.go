//go:build interop

package jobs

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/testrig"
)

const script = "../../../examples/stream-processors/run.sh"

// job is one of the examples, and what it must write.
type job struct {
	name  string
	args  []string
	topic string
	check check
}

// run is a job at work on a cluster of three.
type run struct {
	job
	t       *testing.T
	cluster *agenttest.Cluster
	in      *input
	out     *output
	state   string
	jvm     *testrig.Process
}

// startRun returns once the job is exact on a topic that it found at its start, and on one that came later.
func startRun(t *testing.T, j job) *run {
	cluster := startCluster(t)
	r := &run{job: j, t: t, cluster: cluster, in: newInput(t, cluster.Addrs()), out: follow(t, cluster.Addrs(), j.topic), state: t.TempDir()}
	r.in.abortLines("logs.shop")
	r.startJob()
	for _, topic := range []string{"logs.shop", "logs.billing"} {
		r.in.addTopic(topic)
		r.in.drop()
		r.awaitExact()
	}
	expectLoopbackOnly(t, r.jvm)
	return r
}

func (r *run) startJob() {
	r.jvm = startScript(r.t, r.state, nil, append([]string{r.name, strings.Join(r.cluster.Addrs(), ",")}, r.args...)...)
}

func startScript(t *testing.T, state string, env []string, args ...string) *testrig.Process {
	cmd := exec.Command(script, args...)
	cmd.Env = append(os.Environ(), "MILLRACE_DATA="+state, "JDK_JAVA_OPTIONS=-Djava.io.tmpdir="+t.TempDir()) // a killed JVM leaves files there
	cmd.Env = append(cmd.Env, env...)
	jvm, err := testrig.Start(cmd)
	must(t, err)
	killWhenDone(t, jvm)
	return jvm
}

func (r *run) awaitExact() {
	r.t.Helper()
	await(r.t, r.jvm, fmt.Sprintf("the result of %d lines", len(r.in.lines)), func() error { return r.check(r.in.lines, r.out.read()) })
}

func (r *run) awaitProgress() {
	r.t.Helper()
	before := len(r.out.read())
	await(r.t, r.jvm, "more results", func() error {
		if len(r.out.read()) == before {
			return fmt.Errorf("there are still %d", before)
		}
		return nil
	})
}

// midRun calls fault while lines flow and results come, and waits until the result is exact again.
func (r *run) midRun(fault func()) {
	r.t.Helper()
	stop := r.in.flow()
	r.awaitProgress()
	fault()
	r.awaitProgress()
	stop()
	r.in.drop() // whatever the timing, some lines come after the fault
	r.awaitExact()
}

// pauseInTransaction freezes the job at a moment when it has a transaction open on its topic. It returns that
// transaction's coordinator, and the leader of one of its partitions.
func (r *run) pauseInTransaction() (coordinator, leader *agenttest.Broker) {
	r.t.Helper()
	await(r.t, r.jvm, "an open transaction", func() error {
		r.jvm.Signal(syscall.SIGSTOP)
		for _, coordinator = range r.cluster.Brokers {
			if partition, open := r.openPartition(coordinator); open {
				r.t.Logf("%v coordinates a transaction that is open on partition %d", coordinator, partition)
				leader = r.cluster.Leader(r.topic, partition)
				return nil
			}
		}
		r.jvm.Signal(syscall.SIGCONT)
		return errors.New("no broker lists one")
	})
	return coordinator, leader
}

func (r *run) openPartition(coordinator *agenttest.Broker) (partition int32, open bool) {
	if !coordinator.Running() {
		return 0, false
	}
	listed, err := agenttest.Ask(r.t.Context(), coordinator.Addr, &kmsg.ListTransactionsRequest{StateFilters: []string{"Ongoing"}, DurationFilterMillis: -1})
	must(r.t, err)
	for _, transaction := range listed.(*kmsg.ListTransactionsResponse).TransactionStates {
		described, err := agenttest.Ask(r.t.Context(), coordinator.Addr, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{transaction.TransactionalID}})
		must(r.t, err)
		state := described.(*kmsg.DescribeTransactionsResponse).TransactionStates[0]
		for _, topic := range state.Topics {
			if state.State == "Ongoing" && topic.Topic == r.topic {
				return topic.Partitions[0], true
			}
		}
	}
	return 0, false
}

// outstayTransaction freezes the job until the coordinator has aborted its open transaction.
func (r *run) outstayTransaction() {
	r.t.Helper()
	coordinator, _ := r.pauseInTransaction()
	await(r.t, r.jvm, "the transaction's timeout", func() error {
		if _, open := r.openPartition(coordinator); open {
			return errors.New("it is still open")
		}
		return nil
	})
	r.jvm.Signal(syscall.SIGCONT)
}

// loseBroker kills the broker that choose picks. The job must become exact without it.
func (r *run) loseBroker(choose func() *agenttest.Broker) {
	r.t.Helper()
	r.cluster.Start()
	r.cluster.AwaitInSync()
	r.midRun(func() {
		victim := choose()
		r.t.Logf("killing %v, with %d results committed", victim, len(r.out.read()))
		victim.Kill()
		r.jvm.Signal(syscall.SIGCONT)
	})
}

func (r *run) restartJob() {
	r.t.Logf("killing the job, with %d results committed", len(r.out.read()))
	r.jvm.Kill()
	r.startJob()
}
