package simulation

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/metadata"
)

// proposeJoin returns leader a's proposal to take back broker c, after it has stopped waiting for c
// for any other reason.
func (s *script) proposeJoin() metadata.Command {
	s.fence(c)
	s.unfence(c)
	s.tell(a, c)
	s.replicate(b, c)
	s.wait(5 * time.Second)
	return s.request(a)
}

func TestAnIsolatedLeaderCannotShrinkTheISRByItself(t *testing.T) {
	s := newScript(t, 1, a, b, c)
	o := s.send(a, plain(), true)
	s.fsync(a)
	s.wait(2 * scriptedLag)
	shrink := s.request(a)
	s.replicas[a].role.Advance(s.now)
	s.wantWaiting(a, o)

	s.fence(a)
	s.must(shrink)
	s.wantLeader(b, b, c)

	shrink.ChangeISRs.Changes[0].Epoch = s.state.Epoch // nor does it help to know the partition's epoch
	s.must(shrink)
	s.wantLeader(b, b, c)
}

func TestAProposedMemberCountsUntilTheProposalIsKnownToBeOver(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	join := s.proposeJoin()
	s.write(a, 1)
	s.replicate(b)
	s.wantLog(a, 0, 1)

	s.wait(10 * scriptedLag) // no length of silence is a refusal
	s.must(s.request(a))
	s.replicate(b)
	s.wantLog(a, 0, 1)
	s.wantLeader(a, a, b, c)

	s.tell(a)
	s.must(s.request(a)) // it drops c for lagging
	s.must(join)
	s.wantLeader(a, a, b)
}

func TestARefusedProposalCannotTakeEffectLater(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	join := s.proposeJoin()
	s.fence(c)
	s.must(join)
	s.tell(a)
	s.write(a, 1)
	s.replicate(b)
	s.wantLog(a, 1, 1)

	s.unfence(c)
	s.must(join)
	s.wantLeader(a, a, b)
}

func TestAFollowerJoinsOnlyWithAllThatAnEarlierLeaderMayHaveCommitted(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	s.write(a, 3)
	s.fetch(b, c)
	s.ask(b)
	s.ask(c)
	s.wantLog(a, 3, 3)

	s.fence(a)
	s.tell(b)
	s.cutPower(c)
	s.node(c).wipe()
	s.start(c)
	s.tell(b)
	s.wantLog(b, 0, 3)
	s.ask(c) // it is level with the high watermark
	s.wantNoRequest(b)
	s.rejoin(c)
	s.wantLeader(b, b, c)
}

func TestALateProposalDoesNotAdmitABrokerThatHasSinceLostItsDisk(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	s.write(a, 2)
	join := s.proposeJoin()
	s.cutPower(c)
	s.node(c).wipe()
	s.start(c)
	s.must(join)
	s.wantLeader(a, a, b)
}

func TestAReplicaThatIsMovedAwayAndBackMustProveItsCopyAgain(t *testing.T) {
	s := newScript(t, 1, a, b)
	s.write(a, 2)
	s.replicate(b)
	late, _ := s.replicas[b].nextFetch()
	for _, replicas := range [][]int32{{a}, {a, b}} {
		s.must(metadata.Command{MoveReplicas: &metadata.MoveReplicas{Moves: []metadata.Assignment{{Partition: s.id, Replicas: replicas}}}})
		s.tell(a, b)
	}
	s.wantLog(b, 0, 0)
	s.replicas[a].serve(late, 100)
	s.wantNoRequest(a)
}

func TestALeaderThatRestartsAtOnceLeadsOnlyInANewEpoch(t *testing.T) {
	s := newScript(t, 1, a)
	s.send(a, plain(), false)
	s.cutPower(a)
	s.node(a).start()
	s.tell(a) // Raft's log, replayed, still names it the leader
	if s.replicas[a] != nil {
		t.Fatal("the broker took up a role before it was registered")
	}
	s.start(a)
	s.write(a, 1)
	if epoch := s.disks[a].last().batch.LeaderEpoch(); epoch != 1 {
		t.Fatalf("the offset was written again in epoch %d", epoch)
	}
}

func TestARestartedBrokerIsOutOfTheISRAndItsOldSessionIsOver(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	old := s.sessionOf(a)
	s.cutPower(a)
	s.start(a)
	s.wantLeader(b, b, c)
	s.wantError(s.do(metadata.Command{FenceBroker: old}), kerr.StaleBrokerEpoch)
}

func TestTheLastLeaderStandingLosesNothingCommittedToAPowerCut(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	s.write(a, 2)
	s.replicate(b, c)
	s.fence(c)
	s.fence(b)
	s.tell(a)
	s.send(a, plain(), false)
	s.cutPower(a)
	s.start(a)
	s.unfence(b)
	s.rejoin(b)
	s.wantLog(a, 2, 2)
}

func TestAReplicaThatLeftBelowTheMinimumCanStillBeElected(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	s.fence(c)
	s.tell(a)
	s.write(a, 2)
	s.replicate(b)
	s.fence(b)
	s.cutPower(a)
	s.node(a).wipe()
	s.start(a)
	s.unfence(c)
	s.wantLeader(metadata.NoLeader)
	s.unfence(b)
	s.wantLeader(b, b)
}

func TestAStaleReplicaLeadsOnlyIfTheOperatorAsks(t *testing.T) {
	s := newScript(t, 1, a, b)
	s.fence(b)
	s.tell(a)
	s.write(a, 2)
	s.fence(a)
	s.unfence(b)
	s.elect(false)
	s.wantLeader(metadata.NoLeader)

	before := s.state.LeaderEpoch
	s.elect(true)
	s.wantLeader(b, b)
	if s.state.LeaderEpoch <= before || len(s.state.ELR) > 0 {
		t.Fatalf("after epoch %d: %s", before, describe(s.state))
	}
	s.tell(a, b)
	s.replicate(a)
	s.wantLog(a, 0, 0)
}

func TestALateImageRestoresNoOldRole(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	old := s.index()
	s.fence(a)
	s.tell(a)
	s.node(a).learn(old)
	s.wantRefused(a, s.send(a, plain(), false), kerr.NotLeaderForPartition)
}

func TestAProposalForADeletedTopicDoesNotTouchItsNamesake(t *testing.T) {
	s := newScript(t, 1, a, b)
	s.wait(2 * scriptedLag)
	shrink := s.request(a)
	s.must(metadata.Command{DeleteTopic: &metadata.DeleteTopic{ID: s.id.Topic}})
	s.create(s.cluster, 1, []int32{a, b})
	s.must(shrink)
	s.wantLeader(a, a, b)
}
