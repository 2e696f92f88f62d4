package metadata

import (
	"errors"
	"fmt"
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

func TestAnUncleanElectionTakesAnEmptyReplicaLast(t *testing.T) {
	wipe := func(r *rig) {
		r.do(Command{AdmitBroker: &AdmitBroker{ID: 1, DirectoryID: directoryOf(9)}}, nil)
		again := start(1)
		again.Broker.DirectoryID = directoryOf(9)
		r.do(Command{RegisterBroker: again}, nil)
	}
	for name, test := range map[string]struct {
		prepare func(*rig) // gives broker 1 the first replica
		want    int32
	}{
		"a sound one": {func(r *rig) { r.create(1, 2, 3); r.do(Command{RegisterBroker: start(1)}, nil) }, 1},
		"a wiped one": {func(r *rig) { r.create(1, 2, 3); wipe(r) }, 2},
		"a wiped one that has been in sync since": {func(r *rig) {
			r.create(1, 2, 3)
			wipe(r)
			r.join(1)
			r.do(Command{FenceBroker: r.session(1)}, nil)
		}, 1},
		"one that lost its folder": {func(r *rig) {
			r.create(1, 2, 3)
			again := start(1)
			again.Lost = []PartitionID{logs}
			r.do(Command{RegisterBroker: again}, nil)
		}, 2},
		"one that is being added": {func(r *rig) {
			r.create(2, 3)
			r.do(Command{MoveReplicas: &MoveReplicas{[]Assignment{{logs, []int32{1, 2, 3}}}}}, nil)
		}, 2},
		"a wiped one that was put first while the partition had a leader": {func(r *rig) {
			r.create(2, 1, 3)
			wipe(r)
			r.do(Command{MoveReplicas: &MoveReplicas{[]Assignment{{logs, []int32{1, 2, 3}}}}}, nil)
		}, 2},
		"one that was down at the creation": {func(r *rig) { r.do(Command{FenceBroker: r.session(1)}, nil); r.create(1, 2, 3) }, 2},
	} {
		for _, secondIsUp := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", with the second up: ", secondIsUp), func(t *testing.T) {
				r := newRig(t, 3)
				r.do(Command{SetDefaults: &Defaults{MinISR: 1}}, nil)
				test.prepare(r)
				r.do(Command{FenceBroker: r.session(2)}, nil)
				r.do(Command{FenceBroker: r.session(3)}, nil)
				r.do(Command{UnfenceBroker: r.session(1)}, nil)
				want := int32(1)
				if secondIsUp {
					want = test.want
					r.do(Command{UnfenceBroker: r.session(2)}, nil)
				}
				r.Image = throughJSON(t, r.Image)
				r.wantLeader(NoLeader)
				r.do(Command{ElectLeaders: &ElectLeaders{[]PartitionID{logs}, true}}, nil)
				r.wantLeader(want, want)
			})
		}
	}
}

func TestOnlyAMoveAmongAnOfflinePartitionsCopiesChoosesAnEmptyOne(t *testing.T) {
	for name, test := range map[string]struct {
		moves [][]int32
		want  int32
	}{
		"the same order":        {[][]int32{{1, 2, 3}}, 1},
		"another order":         {[][]int32{{1, 3, 2}}, 1},
		"a new replica too":     {[][]int32{{1, 2, 4}}, 2},
		"a move that is resent": {[][]int32{{1, 2, 4}, {1, 2, 4}}, 2},
		"a redirected move":     {[][]int32{{4, 1, 2}, {4, 2}}, 2},
		"an order in a move":    {[][]int32{{4, 1, 2}, {1, 2, 3}}, 1},
		"a cancelled move":      {[][]int32{{4, 1, 2}, nil}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 4)
			r.do(Command{SetDefaults: &Defaults{MinISR: 1}}, nil)
			r.create(1, 2, 3)
			again := start(1)
			again.Lost = []PartitionID{logs}
			r.do(Command{RegisterBroker: again}, nil)
			r.do(Command{FenceBroker: r.session(2)}, nil)
			r.do(Command{FenceBroker: r.session(3)}, nil)
			r.do(Command{UnfenceBroker: r.session(2)}, nil)
			for _, to := range test.moves {
				r.do(Command{MoveReplicas: &MoveReplicas{[]Assignment{{logs, to}}}}, nil)
			}
			r.wantLeader(NoLeader)
			r.do(Command{ElectLeaders: &ElectLeaders{[]PartitionID{logs}, true}}, nil)
			r.wantLeader(test.want, test.want)
		})
	}
}
