package metadata

import (
	"reflect"
	"testing"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
)

func speaking(id int32, lowest, highest int) Command {
	c := start(id)
	c.Broker.Protocols = Versions{lowest, highest}
	return Command{RegisterBroker: c}
}

func (r *rig) wantProtocol(want int) {
	r.t.Helper()
	if r.Protocol != want {
		r.t.Fatalf("the protocol is %d, want %d", r.Protocol, want)
	}
}

func TestTheProtocolRisesOnceEveryMemberSpeaksItAndNeverFalls(t *testing.T) {
	r := newRig(t, 3)
	r.do(speaking(1, 2, 2), kerr.UnsupportedVersion)
	r.do(speaking(1, 1, 3), nil)
	r.do(speaking(2, 1, 2), nil)
	r.do(Command{FenceBroker: r.session(3)}, nil)
	r.wantProtocol(1)
	r.do(speaking(3, 1, 3), nil)
	r.wantProtocol(2)
	r.do(speaking(3, 1, 1), kerr.UnsupportedVersion)

	r.do(Command{RemoveBroker: &RemoveBroker{2}}, nil)
	r.wantProtocol(3)
	r.do(Command{AdmitBroker: &AdmitBroker{ID: 4, DirectoryID: directoryOf(4)}}, nil)
	r.do(speaking(1, 1, 3), nil)
	r.wantProtocol(3)
}

func TestARegistrationTakesEffectOnceAndOnlyInItsTurn(t *testing.T) {
	r := newRig(t, 1)
	late, present := start(1), start(1)
	late.After, present.After = &r.session(1).Epoch, &r.session(1).Epoch
	present.ClusterID = "another"
	r.do(Command{RegisterBroker: present}, nil)
	registered := r.Brokers[1]
	r.do(Command{RegisterBroker: present}, nil)
	r.do(Command{RegisterBroker: late}, kerr.StaleBrokerEpoch)
	if !reflect.DeepEqual(r.Brokers[1], registered) || registered.Epoch <= *present.After || r.ClusterID != "test" {
		t.Fatalf("cluster %q has %+v, after %+v", r.ClusterID, r.Brokers[1], registered)
	}
}

func TestAnotherDirectoryMustBeAdmittedAndThenHoldsNothing(t *testing.T) {
	r := newRig(t, 2)
	r.do(Command{SetDefaults: &Defaults{MinISR: 2}}, nil)
	r.create(1, 2)
	wiped, old := start(1), r.session(1)
	wiped.Broker.DirectoryID = uuid.New()
	r.do(Command{RegisterBroker: wiped}, kerr.InvalidRegistration)

	admit := Command{AdmitBroker: &AdmitBroker{ID: 1, DirectoryID: wiped.Broker.DirectoryID, After: &old.Epoch}}
	r.do(admit, nil)
	r.want("eligible", r.partition().Eligible(), 2)
	r.do(Command{UnfenceBroker: old}, kerr.StaleBrokerEpoch)
	r.do(Command{RegisterBroker: start(1)}, kerr.InvalidRegistration)

	r.do(Command{RegisterBroker: wiped}, nil)
	r.join(1)
	r.do(admit, kerr.StaleBrokerEpoch)
	r.wantLeader(2, 1, 2)
}

func TestALostDiskCostsOnlyThePartitionsThatWereOnIt(t *testing.T) {
	r := newRig(t, 1)
	r.do(Command{CreateTopic: &CreateTopic{Name: "logs", ID: logs.Topic, Replicas: [][]int32{{1}, {1}}}}, nil)
	c := start(1)
	c.Lost = []PartitionID{{logs.Topic, 1}}
	r.do(Command{RegisterBroker: c}, nil)
	r.wantLeader(1, 1)
	r.want("eligible", r.Topics["logs"].Partitions[1].Eligible())
}

func TestOnlyADrainedBrokerIsRemoved(t *testing.T) {
	r := newRig(t, 2)
	r.create(1)
	r.do(Command{RemoveBroker: &RemoveBroker{1}}, kerr.InvalidRequest)
	r.do(Command{RemoveBroker: &RemoveBroker{3}}, kerr.BrokerIDNotRegistered)
	r.do(Command{RemoveBroker: &RemoveBroker{2}}, nil)
	r.do(Command{DeleteTopic: &DeleteTopic{logs.Topic}}, nil)
	r.do(Command{RemoveBroker: &RemoveBroker{1}}, kerr.InvalidRequest) // the last
	r.want("brokers", r.BrokerIDs(), 1)
}

func TestARemovedBrokerReturnsOnlyWithANewDirectory(t *testing.T) {
	r := newRig(t, 2)
	r.do(Command{RemoveBroker: &RemoveBroker{2}}, nil)
	r.do(Command{RegisterBroker: start(2)}, kerr.InvalidRegistration)
	r.do(Command{AdmitBroker: &AdmitBroker{ID: 2, DirectoryID: directoryOf(2)}}, kerr.InvalidRegistration)

	fresh := start(2)
	fresh.Broker.DirectoryID = uuid.New()
	r.do(Command{RegisterBroker: fresh}, kerr.InvalidRegistration)
	r.do(Command{AdmitBroker: &AdmitBroker{ID: 2, DirectoryID: fresh.Broker.DirectoryID}}, nil)
	r.do(Command{RegisterBroker: fresh}, nil)
	r.create(2)
	r.wantLeader(2, 2)
}

func TestAStoppingBrokerHandsOverAndTakesOnNothingUntilItsNextStart(t *testing.T) {
	r := newRig(t, 2)
	r.create(1, 2)
	r.do(Command{StopBroker: r.session(1)}, nil)
	r.wantLeader(2, 2)
	r.do(Command{UnfenceBroker: r.session(1)}, nil)
	r.join(1)
	r.wantLeader(2, 2)

	r.do(Command{StopBroker: r.session(2)}, nil)
	r.wantLeader(NoLeader)
	r.do(Command{RegisterBroker: start(2)}, nil)
	r.wantLeader(2, 2)
}

func TestProducerIDsAreReservedOnceAcrossASnapshot(t *testing.T) {
	r := newRig(t, 1)
	r.do(Command{ReserveProducerIDs: &ReserveProducerIDs{Count: 1000}}, nil)
	r.Image = throughJSON(t, r.Image)
	r.do(Command{RegisterBroker: start(1)}, nil)
	r.do(Command{ReserveProducerIDs: &ReserveProducerIDs{Count: 10, From: 5}}, nil)
	if r.NextProducerID != 1010 {
		t.Fatalf("the second block ends at %d", r.NextProducerID)
	}
}

func TestATakeOverSkipsTheEpochsOfLostMembersWhateverTheClockSays(t *testing.T) {
	for clock, want := range map[int32]int32{0: 1_000_000, 5_000_000: 5_000_000} {
		r := newRig(t, 3)
		r.create(1, 2, 3)
		r.do(Command{TakeOver: &TakeOver{ID: 1, LeastEpoch: clock}}, nil)
		r.want("the leader epoch", []int32{r.partition().LeaderEpoch}, want)
	}
}
