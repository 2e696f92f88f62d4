package simulation

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/metadata"
)

func (s *script) damage(id int32, slot int) {
	s.disks[id].slots[slot].hole = true
	s.replicas[id].scan()
}

func TestADamagedLeaderWithdrawsBeforeItCutsAndCopiesAgain(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	s.write(a, 3)
	s.replicate(b, c)
	s.damage(a, 1)
	s.wantRefused(a, s.send(a, plain(), true), kerr.NotLeaderForPartition)
	s.replicas[a].mend()
	s.wantLog(a, 3, 3)

	s.must(s.request(a))
	s.tell(a, b)
	s.wantLeader(b, b, c)
	s.replicas[a].mend()
	s.wantLog(a, 1, 1)
	s.rejoin(a)
	s.wantSameLog(a, b)
}

func TestADamagedFollowerDoesNotCutWhileItsJoinMayStillLand(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	s.write(a, 2)
	join := s.proposeJoin()
	s.damage(c, 0)
	s.replicas[c].mend()
	s.wantLog(c, 2, 2)

	s.must(s.request(c))
	s.tell(c)
	s.replicas[c].mend()
	s.wantLog(c, 0, 0)
	s.must(join)
	s.wantLeader(a, a, b)
}

func TestTheLastCopyLeadsOnWithItsDamage(t *testing.T) {
	s := newScript(t, 1, a, b)
	s.fence(b)
	s.tell(a)
	s.write(a, 2)
	s.damage(a, 0)
	s.wantNoRequest(a)
	s.write(a, 1)
	s.wantLog(a, 3, 3)
}

func TestOfTwoDamagedReplicasOneStays(t *testing.T) {
	s := newScript(t, 2, a, b)
	s.write(a, 2)
	s.replicate(b)
	s.damage(a, 0)
	s.damage(b, 1)
	s.must(s.request(a))
	s.must(metadata.Command{ChangeISRs: &metadata.ChangeISRs{From: *s.sessionOf(b), Changes: []metadata.ISRChange{
		{Partition: s.id, Epoch: s.state.Epoch, Withdraw: metadata.Damaged},
	}}})
	s.wantLeader(b, b)
}

func TestAnUnwritableReplicaLeavesOnlyIfEnoughOthersRemain(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	s.node(a).setUnwritable(true)
	s.must(s.request(a))
	s.tell(b)
	s.node(b).setUnwritable(true)
	s.wantNoRequest(b)
	s.wantLeader(b, b, c)
}
