package simulation

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/partition"
)

func (s *script) wantEpochEnd(id, asked, epoch int32, end int64) {
	s.t.Helper()
	if gotEpoch, gotEnd := s.replicas[id].role.EpochEnd(asked); gotEpoch != epoch || gotEnd != end {
		s.t.Fatalf("asked for epoch %d, got %d ending at %d, want %d ending at %d", asked, gotEpoch, gotEnd, epoch, end)
	}
}

// handOver makes the other of two replicas the leader, though it has fetched nothing.
func (s *script) handOver(from, to int32) {
	s.t.Helper()
	s.fence(from)
	s.unfence(to)
	s.tell(from, to)
	s.wantLeader(to, to)
}

func TestALeaderKnowsWhereEpochsEndThatWroteNothing(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	s.write(a, 2)
	s.replicate(b, c)
	s.write(a, 1)
	s.fence(a)
	s.fence(b)
	s.tell(a, c)
	s.wantEpochEnd(c, 0, 0, 2)
	s.wantEpochEnd(c, 1, 0, 2)
	s.wantEpochEnd(c, 2, 2, 2)
	s.wantEpochEnd(c, 3, partition.NoEpoch, -1)
	s.replicate(a)
	s.wantSameLog(a, c)
}

func TestARestartedFollowerKeepsWhatLiesAboveItsHighWatermark(t *testing.T) {
	s := newScript(t, 2, a, b)
	o := s.send(a, plain(), true)
	s.fsync(a)
	s.fetch(b)
	s.ask(b) // the reply, with the high watermark, is lost
	s.wantStoredAt(a, o, 0)

	s.cutPower(b)
	s.start(b)
	s.fence(a)
	s.tell(b)
	s.wantLeader(b, b)
	s.wantLog(b, 0, 1)
}

func TestAFollowerCutsOnlyWhereItDiverges(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	s.write(a, 2)
	s.fetch(b, c)
	s.write(a, 1)
	s.fetch(c)
	s.fence(a)
	s.tell(b, c)
	s.fetch(c)
	s.wantLog(c, 0, 2)
}

func TestTruncationGoesOnUntilTheLogsAgree(t *testing.T) {
	s := newScript(t, 2, a, b)
	s.write(a, 2)
	s.handOver(a, b)
	s.write(b, 1)
	s.handOver(b, a)
	s.write(a, 1)
	s.handOver(a, b)
	s.write(b, 3)

	s.fetch(a)
	s.wantLog(a, 0, 1) // still the record of epoch 0, where the leader has one of its own
	s.fetch(a)
	s.wantLog(a, 0, 0)
	s.fetch(a)
	s.wantSameLog(a, b)
}

func TestAnEpochThatWroteNothingClaimsNoRecordsThatAreCopiedLater(t *testing.T) {
	s := newScript(t, 2, a, b)
	s.write(a, 2)
	s.handOver(a, b)
	s.handOver(b, a)
	s.replicate(b)
	s.handOver(a, b)
	s.wantEpochEnd(b, 0, 0, 2)
	if epoch := s.replicas[b].role.EpochAt(1); epoch != 0 {
		t.Fatalf("a record of epoch 0 is said to be of epoch %d", epoch)
	}
}

func TestRequestsWithAnotherLeaderEpochAreFenced(t *testing.T) {
	s := newScript(t, 2, a, b)
	s.fence(a)
	s.tell(b)
	for epoch, want := range map[int32]error{0: kerr.FencedLeaderEpoch, 1: nil, 2: kerr.UnknownLeaderEpoch, partition.NoEpoch: nil} {
		s.wantError(s.replicas[b].role.Leads(epoch), want)
	}
	s.wantError(s.replicas[a].role.Leads(1), kerr.UnknownLeaderEpoch) // it still takes itself for the leader
	s.tell(a)
	s.wantError(s.replicas[a].role.Leads(1), kerr.NotLeaderForPartition)
}

func TestAFollowerDropsTheReplyOfAnEarlierLeader(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	s.write(a, 1)
	late, _ := s.ask(c)
	s.fence(a)
	s.tell(b, c)
	s.replicas[c].follow(late)
	s.wantLog(c, 0, 0)
}

func TestANewLeaderWithholdsLatestUntilItKnowsWhatIsCommitted(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	s.write(a, 3)
	s.fetch(b, c)
	s.ask(b)
	s.ask(c)
	s.wantLog(a, 3, 3)
	s.fence(a)
	s.tell(b, c)
	s.wantLog(b, 0, 3)
	s.wantError(s.replicas[b].role.CheckLatest(), kerr.OffsetNotAvailable)
	s.wantError(s.replicas[b].log.CheckFetch(3), nil)

	s.fetch(c)
	s.wantError(s.replicas[b].role.CheckLatest(), nil)
	s.wantLog(b, 3, 3)
}

func TestAFollowerBehindTheLeadersStartBeginsAgainThere(t *testing.T) {
	s := newScript(t, 1, a, b)
	s.write(a, 1)
	s.replicate(b)
	s.fence(b)
	s.tell(a)
	s.write(a, 4)
	s.replicas[a].trim(3)
	s.fetch(b)
	s.wantLog(b, 3, 3)
	s.unfence(b)
	s.rejoin(b)
	s.wantSameLog(a, b)
}
