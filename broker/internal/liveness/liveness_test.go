package liveness

import (
	"testing"
	"time"

	"github.com/millrace/millrace/broker/internal/metadata"
)

const timeout = 5 * time.Second

// rig is a controller that watches broker 1.
type rig struct {
	t       *testing.T
	monitor *Monitor
	image   *metadata.Image
	now     time.Time
}

func newRig(t *testing.T) *rig {
	r := &rig{t, New(timeout), &metadata.Image{}, time.Unix(1e9, 0)}
	r.register()
	r.want("nothing")
	return r
}

func (r *rig) apply(c metadata.Command) {
	var err error
	if r.image, err = r.image.Apply(c, r.image.Index+1); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) register() {
	r.apply(metadata.Command{RegisterBroker: &metadata.RegisterBroker{Broker: metadata.Broker{ID: 1, Host: "host"}}})
}

func (r *rig) session() metadata.Session {
	return metadata.Session{ID: 1, Epoch: r.image.Brokers[1].Epoch}
}

func (r *rig) wait(span time.Duration) { r.now = r.now.Add(span) }

func (r *rig) heartbeat(index uint64) { r.monitor.Heard(r.session(), index, r.image, r.now) }

// want requires that this is due, and carries it out.
func (r *rig) want(want string) {
	r.t.Helper()
	got := "nothing"
	commands, suspects := r.monitor.Due(r.image, r.now)
	if len(suspects) > 0 {
		got = "dial"
	}
	for _, c := range commands {
		if got = "unfence"; c.FenceBroker != nil {
			got = "fence"
		}
		r.apply(c)
	}
	if got != want {
		r.t.Fatalf("%s is due, want %s", got, want)
	}
}

func TestASilentBrokerIsDialledAndThenFenced(t *testing.T) {
	r := newRig(t)
	r.wait(timeout)
	r.want("dial")
	r.heartbeat(r.image.Index)
	r.wait(HeartbeatEvery)
	r.want("nothing")
	r.wait(timeout - HeartbeatEvery)
	r.want("dial")
	r.wait(time.Millisecond)
	r.want("fence")
	r.want("nothing")
}

func TestARefusedDialFencesAtOnceAndOnlyThatStart(t *testing.T) {
	r := newRig(t)
	first := r.session()
	r.monitor.SilentSince(first, time.Time{}, r.image, r.now)
	r.want("fence")
	r.register()
	r.monitor.SilentSince(first, time.Time{}, r.image, r.now)
	r.want("nothing")
}

func TestAFencedBrokerIsTakenBackOnceItKnowsThatItWasFenced(t *testing.T) {
	r := newRig(t)
	r.wait(2 * timeout)
	r.want("fence")
	r.heartbeat(r.image.Index - 1)
	r.want("nothing")
	r.heartbeat(r.image.Index)
	r.want("unfence")
	r.want("nothing")
}

func TestABrokerThatAppliesNoMetadataIsFencedDespiteItsHeartbeats(t *testing.T) {
	r := newRig(t)
	stuck := r.image.Index
	r.apply(metadata.Command{SetDefaults: &metadata.Defaults{}})
	for range timeout/HeartbeatEvery + 1 {
		r.heartbeat(stuck)
		r.wait(HeartbeatEvery)
	}
	r.want("fence")
}

func TestABrokerThatIsAlwaysOneChangeBehindStays(t *testing.T) {
	r := newRig(t)
	for range 2 * timeout / HeartbeatEvery {
		r.apply(metadata.Command{SetDefaults: &metadata.Defaults{}})
		r.heartbeat(r.image.Index - 1)
		r.wait(HeartbeatEvery)
		r.want("nothing")
	}
}

func TestAHeartbeatOfAnEarlierStartKeepsNobodyAlive(t *testing.T) {
	r := newRig(t)
	first := r.session()
	r.register()
	r.want("nothing")
	r.wait(2 * timeout)
	r.monitor.Heard(first, r.image.Index, r.image, r.now)
	r.want("fence")
}

func TestANewControllerGivesAFullTimeoutButUnfencesNobodyUnheard(t *testing.T) {
	r := newRig(t)
	r.wait(2 * timeout)
	r.monitor = New(timeout)
	r.want("nothing")
	r.wait(2 * timeout)
	r.want("fence")
	r.monitor = New(timeout)
	r.want("nothing")
}

func TestAStoppingBrokerIsNotTakenBack(t *testing.T) {
	r := newRig(t)
	session := r.session()
	r.apply(metadata.Command{StopBroker: &session})
	r.heartbeat(r.image.Index)
	r.want("nothing")
}
