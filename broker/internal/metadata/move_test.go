package metadata

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func moveTo(replicas ...int32) Command {
	return Command{MoveReplicas: &MoveReplicas{[]Assignment{{logs, replicas}}}}
}

func TestAMoveEndsWhenTheNewReplicasAreInSync(t *testing.T) {
	r := newRig(t, 4)
	r.create(1, 2)
	r.do(moveTo(3, 4, 2), nil)
	r.want("adding", r.partition().Adding(), 3, 4)
	r.want("removing", r.partition().Removing(), 1)
	r.join(4)
	r.wantLeader(1, 1, 2, 4)
	during := r.partition()

	r.join(3)
	r.wantLeader(3, 2, 3, 4)
	r.want("replicas", r.partition().Replicas, 3, 4, 2)
	if p := r.partition(); during.MinISR != 1 || p.MinISR != 2 || p.Move != nil || p.LeaderEpoch <= during.LeaderEpoch {
		t.Fatalf("got %+v after %+v", p, during)
	}
}

func TestAMoveWaitsUntilTheISRCanSpareTheOldReplicas(t *testing.T) {
	r := newRig(t, 4)
	r.create(1, 2, 3)
	r.do(Command{FenceBroker: r.session(2)}, nil)
	r.do(Command{FenceBroker: r.session(3)}, nil)
	r.do(moveTo(2, 3, 4), nil)
	r.join(4)
	r.wantLeader(1, 1, 4)
	r.do(Command{UnfenceBroker: r.session(2)}, nil)
	r.join(2)
	r.wantLeader(2, 2, 4)
}

func TestACancelKeepsANewReplicaThatIsTheLastCopy(t *testing.T) {
	r := newRig(t, 3)
	r.create(1)
	r.do(moveTo(2, 3), nil)
	r.join(2)
	r.do(Command{FenceBroker: r.session(1)}, nil)
	r.do(moveTo(), nil)
	r.wantLeader(2, 2)

	r.do(Command{UnfenceBroker: r.session(1)}, nil)
	r.join(1)
	r.wantLeader(1, 1)
	r.want("replicas", r.partition().Replicas, 1)
}

func TestARedirectedMoveIsCancelledToWhereItBegan(t *testing.T) {
	r := newRig(t, 4)
	r.create(2, 1)
	r.do(moveTo(3), nil)
	r.do(moveTo(4), nil)
	r.want("removing", r.partition().Removing(), 3, 2, 1)
	r.do(moveTo(), nil)
	r.want("replicas", r.partition().Replicas, 2, 1)
}

func TestAnImpossibleMoveIsRefused(t *testing.T) {
	r := newRig(t, 2)
	r.create(1)
	r.do(moveTo(), kerr.NoReassignmentInProgress)
	for _, replicas := range [][]int32{{}, {2, 2}, {1, 3}} {
		r.do(moveTo(replicas...), kerr.InvalidReplicaAssignment)
	}
}
