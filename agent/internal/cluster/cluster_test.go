package cluster_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/agenttest"
)

func TestASingleBrokerWithDataBecomesAClusterOfThree(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start(1, 1)
	r.ok("cluster wait")
	r.ok("topics --create --topic logs --partitions 6")
	check := r.produce(6)

	r.brokers[1].Stop()
	for id := 1; id <= 3; id++ {
		r.start(id, 3)
	}
	r.ok("cluster wait --members 3")
	r.match(r.ok("cluster replicate --replication-factor 3 --all-topics --dry-run"), "change 6 partitions, copying 12 replicas")
	r.match(r.ok("cluster"), `^2 .* up +0 +0$`, "moving: 0")
	r.match(r.ok("cluster replicate --replication-factor 3 --all-topics"), "^Moved 6 partitions")
	r.wantEven(3, 6, 2)

	r.brokers[1].Kill() // so that the copies must serve
	r.await(`^1 .* down +6 +0$`, "cluster")
	check()
}

func TestAMemberIsAddedAndTheControllerRemoved(t *testing.T) {
	t.Parallel()
	r := newClusterOfThree(t)
	r.ok("topics --create --topic logs --partitions 12")
	check := r.produce(12)
	r.refused("has 3 copies, and only 2 brokers would remain.*replicate --replication-factor 2", "cluster remove --id 3")

	add := r.waiting("broker 4 has not joined", "cluster add --id 4")
	r.start(4, 4)
	if status := add.Wait(); status != 0 {
		t.Fatalf("add exited with status %d", status)
	}
	r.wantEven(4, 9, 3)
	r.match(r.ok("cluster add --id 4"), `\ANothing to move\.\n\z`)

	controller := r.describe().Controller
	r.match(r.ok("cluster drain --id %d", controller), "copying 9 replicas", "holds no replicas")
	r.match(r.ok("cluster rebalance"), "copying 9 replicas")
	r.wantEven(4, 9, 3)
	r.match(r.ok("cluster remove --id %d", controller), fmt.Sprint("^Removed broker ", controller))
	if r.describe().Controller == controller {
		t.Errorf("broker %d is removed, and still named as the controller", controller)
	}
	r.brokers[controller].Wait()
	r.ok("cluster rebalance")
	r.wantEven(3, 12, 4)
	check()
}

func TestADeadMemberIsRemoved(t *testing.T) {
	t.Parallel()
	r := newClusterOfThree(t)
	r.ok("topics --create --topic logs --partitions 6")
	r.ok("topics --create --topic lone --replica-assignment 2")
	r.ok("topics --create --topic pair --replica-assignment 2:1 --config min.insync.replicas=2")
	check := r.produce(6)
	r.start(4, 4)
	r.ok("cluster wait --members 4")

	r.brokers[2].Kill()
	r.await("under-replicated: 8; below minimum: 2; offline: 1; moving: 0", "cluster")
	r.await(`\A\tTopic: lone\tPartition: 0\tLeader: none\tReplicas: 2\tIsr: \n\z`, "topics --describe --unavailable-partitions")
	r.await(`\A\tTopic: lone.*\n\tTopic: pair.*\tIsr: 1\n\z`, "topics --describe --under-min-isr-partitions")
	r.await(`\A(\tTopic: .*\n){8}\z`, "topics --describe --under-replicated-partitions")
	r.refused("broker 2 is down: first start it", "cluster rebalance")
	r.refused("broker 2 is down", "cluster log-dirs")
	r.refused("the preferred replica is down or not in sync", "cluster elect")
	r.refused("no leader to copy from for lone-0", "cluster remove --id 2")
	r.refused(`(?s)may lose records.*no election for lone-0: no replica is up`, "cluster elect --unclean --all-topics")

	r.ok("cluster move --topic lone --partition 0 --replicas 4 --no-wait")
	r.match(r.ok("cluster elect --unclean --topic lone"), "^lone-0 is now led by broker 4")
	r.match(r.ok("cluster remove --id 2"), "^Removed broker 2")
	r.match(r.ok("cluster wait"), "^Up: 3 members")
	r.refused("broker 2 is not a member; the members are 1,3,4", "cluster remove --id 2")
	check()
}

func TestACopyThatWasMissingAtAStartWinsAnUncleanElectionOnceItIsPutFirst(t *testing.T) {
	t.Parallel()
	r := newClusterOfThree(t)
	r.ok("topics --create --topic logs --replica-assignment 1:2")
	agenttest.Output(t, "0\n", r.words("produce --topic logs")...)
	r.brokers[2].Stop()
	agenttest.Output(t, "1\n", r.words("produce --topic logs")...)
	r.brokers[1].Stop()
	r.start(2, 3)
	r.await(`^1 .* down .*\n2 .* up `, "cluster")

	volume := r.dirs[1]
	r.dirs[1] = t.TempDir() // as if it were not mounted
	r.start(1, 3)
	r.await(`^1 .* up `, "cluster")
	r.brokers[1].Stop()
	r.await(`^1 .* down `, "cluster")
	r.dirs[1] = volume
	if err := os.RemoveAll(filepath.Join(volume, "data", "broker", "controller")); err != nil {
		t.Fatal(err)
	}
	r.start(1, 3)
	r.await(`^1 .* up `, "cluster")

	oldPlan := filepath.Join(t.TempDir(), "moves.json")
	if err := os.WriteFile(oldPlan, []byte(`{"partitions": [{"topic": "logs", "partition": 0, "replicas": [1, 2]}]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	r.match(r.ok("cluster move --no-wait --reassignment-json-file %s", oldPlan), "^Nothing to move")
	r.match(r.ok("cluster move --no-wait --topic logs --partition 0 --replicas 1,2"), "broker 1 now comes first")
	r.match(r.ok("cluster elect --unclean --topic logs"), "^logs-0 is now led by broker 1")
	r.ok("cluster wait")
	r.wantNumbers("logs", 1, 2)
}

func TestAMoveOutlastsItsCommandAndTheController(t *testing.T) {
	t.Parallel()
	r := newClusterOfThree(t)
	r.brokers[3].Stop()
	r.await(`^3 .* down `, "cluster")
	r.refused("without broker 1 the cluster would have no majority", "cluster remove --id 1")
	r.ok("topics --create --topic logs --replica-assignment 1:2")
	check := r.produce(1)
	r.refused("logs-0 needs 3 brokers that are up", "cluster replicate --topic logs --replication-factor 3")

	const move = "cluster move --topic logs --partition 0 --replicas 3,1"
	r.ok(move + " --no-wait")
	r.await("\tAdding Replicas: 3\tRemoving Replicas: 2$", "topics --describe")
	r.match(r.ok("cluster move --cancel"), "^Cancelled 1 move")
	r.await("\tReplicas: 1,2\tIsr: 1,2$", "topics --describe")

	interrupted := r.waiting("broker 3 is down", move)
	interrupted.Signal(syscall.SIGINT)
	if status := interrupted.Wait(); status != 1 {
		t.Fatalf("an interrupted move exited with status %d", status)
	}
	r.match(interrupted.Stderr(), "The moves go on")

	again := r.waiting("broker 3 is down", move)
	controller := r.describe().Controller
	r.brokers[controller].Kill()
	r.await("^Controller: none$", "cluster")
	r.match(r.ok("cluster"), fmt.Sprintf(`^%d .* down +1 +0$`, controller), "under-replicated: 1;")
	r.start(controller, 3)
	r.start(3, 3)
	if status := again.Wait(); status != 0 {
		t.Fatalf("the second move exited with status %d", status)
	}
	r.ok("cluster wait")
	r.ok("cluster elect")
	r.await("\tLeader: 3\tReplicas: 3,1\tIsr: \\d,\\d$", "topics --describe")
	check()
}

func TestRemoveAlsoDrainsATopicThatArrivesMeanwhile(t *testing.T) {
	t.Parallel()
	r := newClusterOfThree(t)
	r.start(4, 4)
	r.ok("cluster wait --members 4")
	r.ok("topics --create --topic early --replica-assignment 3")
	agenttest.Output(t, "kept\n", r.words("produce --topic early")...)
	r.brokers[4].Stop()
	r.await(`^4 .* down `, "cluster")
	r.ok("cluster move --topic early --partition 0 --replicas 4 --no-wait")

	remove := r.waiting("broker 4 is down", "cluster remove --id 3")
	r.ok("topics --create --topic late --replica-assignment 3")
	r.start(4, 4)
	if status := remove.Wait(); status != 0 {
		t.Fatalf("remove exited with status %d", status)
	}
	r.match(r.ok("cluster wait"), "^Up: 3 members. In sync: 2 partitions")
	r.match(r.ok("consume --topic early --from-beginning --max-messages 1"), "^kept$")
}

func TestARemovedControllerIsNotNamed(t *testing.T) {
	t.Parallel()
	r := newClusterOfThree(t)
	removed := r.describe().Controller
	remove := agenttest.StartCommand(t, exec.Command(agenttest.Binary(t), r.words(fmt.Sprint("cluster remove --id ", removed))...))
	request := kmsg.NewPtrDescribeClusterRequest()
	request.IncludeFencedBrokers = true
	agenttest.WaitFor(t, "another controller", func() bool {
		response, err := agenttest.Ask(t.Context(), r.addrs[removed%3+1], request)
		if err != nil {
			return false
		}
		cluster := response.(*kmsg.DescribeClusterResponse)
		listed := slices.ContainsFunc(cluster.Brokers, func(b kmsg.DescribeClusterResponseBroker) bool { return int(b.NodeID) == removed })
		if !listed && int(cluster.ControllerID) == removed {
			t.Fatalf("broker %d is no member, and is named as the controller", removed)
		}
		return !listed && cluster.ControllerID >= 0
	})
	if status := remove.Wait(); status != 0 {
		t.Errorf("remove exited with status %d", status)
	}
	if r.describe().Controller == removed {
		t.Errorf("the command names broker %d", removed)
	}
}
