package metadata

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func (r *rig) wantElection(unclean bool, want error) {
	r.t.Helper()
	if err := r.CheckElection(r.partition(), unclean); !errors.Is(err, want) {
		r.t.Fatalf("got the error %v, want %v", err, want)
	}
}

func TestLeadershipReturnsToThePreferredReplicaOnceItIsInSync(t *testing.T) {
	r := newRig(t, 2)
	r.create(1, 2)
	r.wantElection(false, kerr.ElectionNotNeeded)
	r.do(Command{RegisterBroker: start(1)}, nil)
	r.wantElection(false, kerr.PreferredLeaderNotAvailable)
	r.wantElection(true, kerr.ElectionNotNeeded)
	if displaced := r.Displaced(); displaced != nil {
		t.Fatalf("%v are said to be ready", displaced)
	}

	r.join(1)
	if displaced := r.Displaced(); !slices.Equal(displaced, []PartitionID{logs}) {
		t.Fatalf("%v are said to be ready", displaced)
	}
	r.do(Command{ElectLeaders: &ElectLeaders{Partitions: r.Displaced()}}, nil)
	r.wantLeader(1, 1, 2)
}

func TestAllowingUncleanElectionsBringsAnOfflinePartitionBack(t *testing.T) {
	r := newRig(t, 2)
	r.create(1, 2)
	r.do(Command{FenceBroker: r.session(2)}, nil)
	r.do(Command{FenceBroker: r.session(1)}, nil)
	r.wantElection(true, kerr.EligibleLeadersNotAvailable)
	r.do(Command{UnfenceBroker: r.session(2)}, nil)
	r.wantLeader(NoLeader)
	r.do(Command{SetDefaults: &Defaults{UncleanElection: true}}, nil)
	r.want("eligible", r.partition().Eligible(), 2)
	r.wantLeader(2, 2)
}

func TestATopicsOwnSettingsComeBeforeTheDefaults(t *testing.T) {
	r := newRig(t, 3)
	r.do(Command{SetDefaults: &Defaults{MinISR: 3, UncleanElection: true}}, nil)
	r.do(Command{CreateTopic: &CreateTopic{Name: "logs", ID: logs.Topic, Replicas: [][]int32{{1, 2}}, Configs: map[string]string{
		"min.insync.replicas": "1", "unclean.leader.election.enable": "false",
	}}}, nil)
	r.do(Command{FenceBroker: r.session(2)}, nil)
	r.do(Command{FenceBroker: r.session(1)}, nil)
	r.do(Command{UnfenceBroker: r.session(2)}, nil)
	r.wantLeader(NoLeader)
}

func TestLoweringTheMinimumEndsTheEligibilityOfThoseOutsideTheISR(t *testing.T) {
	r := newRig(t, 3)
	r.create(1, 2, 3)
	r.do(Command{FenceBroker: r.session(3)}, nil)
	r.do(Command{FenceBroker: r.session(2)}, nil)
	r.want("eligible", r.partition().Eligible(), 1, 2)
	r.do(Command{SetDefaults: &Defaults{MinISR: 1}}, nil)
	r.want("eligible", r.partition().Eligible(), 1)
}
