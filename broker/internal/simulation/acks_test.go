package simulation

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestNothingIsVisibleUntilEveryInSyncReplicaHasSyncedIt(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	unsafe, safe := s.send(a, plain(), false), s.send(a, plain(), true)
	s.fsync(a)
	s.replicate(b)
	s.wantStoredAt(a, unsafe, 0)
	s.wantWaiting(a, safe)
	s.wantLog(a, 0, 2)

	reply, _ := s.ask(c)
	s.replicas[c].follow(reply)
	if _, ok := s.replicas[c].nextFetch(); ok {
		t.Fatal("a follower claims records that it has not synced")
	}
	s.fsync(c)
	s.fetch(c)
	s.wantStoredAt(a, safe, 1)
	s.wantLog(a, 2, 2)
}

func TestADeposedLeaderDoesNotAcknowledgeWhatReplacedItsRecord(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	lost := s.send(a, plain(), true)
	s.fsync(a)
	s.fence(a)
	s.tell(a, b, c)
	s.write(b, 1)
	s.replicate(a, c)
	s.wantLog(a, 1, 1)

	s.unfence(a)
	s.rejoin(a)
	s.elect(false)
	s.tell(a)
	s.wantLeader(a, a, b, c)
	s.wantRefused(a, lost, kerr.NotLeaderForPartition)
}

func TestAProduceThatWasCommittedSucceedsThoughItsLeaderIsThenDeposed(t *testing.T) {
	s := newScript(t, 1, a, b)
	o := s.send(a, plain(), true)
	s.fsync(a)
	s.replicate(b)
	s.fence(a)
	s.tell(a)
	s.wantStoredAt(a, o, 0)
}

func TestBelowTheMinimumISRNothingIsCommitted(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	s.fence(b)
	s.fence(c)
	s.tell(a)
	s.wantRefused(a, s.send(a, plain(), true), kerr.NotEnoughReplicas)
	s.write(a, 3)
	s.wantLog(a, 0, 3)

	s.unfence(b)
	s.rejoin(b)
	s.wantLog(a, 3, 3)
}

func TestTheMinimumISRIsAtMostTheNumberOfCopies(t *testing.T) {
	s := newScript(t, 3, a)
	o := s.send(a, plain(), true)
	s.fsync(a)
	s.wantStoredAt(a, o, 0)
}

func TestAFetchFromADivergentTailProvesNothing(t *testing.T) {
	s := newScript(t, 2, a, b)
	s.write(a, 2)
	s.fence(a)
	s.unfence(a)
	s.tell(a, b)
	s.write(b, 2)
	s.ask(a)
	s.wantNoRequest(b)
	s.wantLog(b, 0, 2)
}

func TestANewLeaderEpochForgetsWhatFollowersProved(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	s.write(a, 2)
	s.replicate(b)
	late, _ := s.replicas[b].nextFetch()

	s.fence(a)
	s.tell(c)
	s.fence(b) // c leads, and b cuts both records
	s.unfence(b)
	s.tell(c)
	s.rejoin(b)
	s.wantLog(b, 0, 0)
	s.unfence(a)
	s.rejoin(a)
	s.elect(false)
	s.tell(a, b, c)
	s.write(a, 2)
	s.replicate(c)
	if _, ok := s.replicas[a].serve(late, 100); ok {
		t.Fatal("a fetch of an earlier leader epoch was answered")
	}
	s.wantLog(a, 0, 2)
}

func TestAFailedFsyncVoidsWhatFollowersProvedOfTheLostTail(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	s.write(a, 2)
	s.fetch(c)
	reply, _ := s.ask(b)
	s.replicas[b].follow(reply) // but it does not sync
	s.fence(a)
	s.tell(b, c)
	s.fetch(c)

	s.replicas[b].failSync()
	s.write(b, 2)
	s.wantLog(b, 0, 2)
	s.replicate(c)
	s.wantLog(b, 2, 2)
	s.wantSameLog(b, c)
}

func TestAFollowerThatKeepsUpUnderSteadyLoadStaysInSync(t *testing.T) {
	s := newScript(t, 1, a, b)
	for range 10 {
		s.write(a, 1) // so each fetch finds the follower behind
		s.fetch(b)
		s.wait(scriptedLag / 3)
		s.wantNoRequest(a)
	}
}

func TestASilentFollowerLagsOnlyOnceThereIsSomethingToCopy(t *testing.T) {
	s := newScript(t, 1, a, b)
	s.write(a, 1)
	s.replicate(b)
	s.wait(10 * scriptedLag)
	s.wantNoRequest(a)

	s.fetch(b)
	s.write(a, 1)
	s.wait(scriptedLag)
	s.wantNoRequest(a)
	s.wait(ms)
	s.must(s.request(a))
	s.wantLeader(a, a)
}
