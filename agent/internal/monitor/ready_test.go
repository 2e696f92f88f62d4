package monitor

import (
	"math"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/millrace/millrace/broker"
	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/live"
)

func sink(name, channel string, state live.State) live.Block {
	b := live.Block{Kind: "sink", Type: "kafka", Name: name, State: state, Channels: []string{channel}}
	if state == live.Failing {
		b.Halted, b.Troubles = true, []live.Trouble{{Activity: "sending", Error: "kafka-7 refused\nready"}}
	}
	return b
}

func inPhase(phase live.Phase) *pipeline {
	p := running()
	p.snapshot.Phase = phase
	return p
}

func TestReadinessGivesItsReasons(t *testing.T) {
	const noSink = "a sink is failing, and its channel has no other that works"
	for name, c := range map[string]struct {
		pipeline *pipeline
		reason   string
	}{
		"running":                 {running(sink("a", "c", live.Well)), ""},
		"reloading":               {inPhase(live.Reloading), ""},
		"starting":                {inPhase(live.Starting), "starting"},
		"stopping":                {inPhase(live.Stopping), "stopping"},
		"failed over":             {running(sink("a", "c", live.Failing), sink("b", "c", live.Well)), ""},
		"about to":                {running(sink("a", "c", live.Failing), sink("b", "c", live.Standby)), ""},
		"another channel":         {running(sink("a", "c", live.Failing), sink("b", "d", live.Well)), noSink + `: sink.a, while sending: kafka-7 refused\nready`},
		"a refused topic":         {running(live.Block{Kind: "sink", Name: "a", State: live.Failing, Channels: []string{"c"}}), ""},
		"one halted, one in part": {running(sink("a", "c", live.Failing), live.Block{Kind: "sink", Name: "b", State: live.Failing, Channels: []string{"c"}}), ""},
		"a troubled file":         {running(live.Block{Kind: "source", Name: "s", State: live.Failing}), ""},
		"a full channel":          {running(live.Block{Kind: "channel", Name: "c", State: live.Full}), "a channel is full: channel.c"},
		"a broken channel":        {running(live.Block{Kind: "channel", Name: "c", State: live.Failing}), "a channel is failing: channel.c"},
		"a full store":            {running(live.Block{Kind: "dead_letter", State: live.Full}), "the dead-letter store is full"},
		"a broken store":          {running(live.Block{Kind: "dead_letter", State: live.Failing}), "the dead-letter store is failing: dead_letter"},
	} {
		r := serve(t, Config{}, c.pipeline)
		status, body, gauge := http.StatusOK, "ready\n", 1.0
		if c.reason != "" {
			status, body, gauge = http.StatusServiceUnavailable, "not ready\n"+c.reason+"\n", 0
		}
		got := r.get("/readyz")
		equal(t, name, got.status, status)
		equal(t, name, got.body, body)
		equal(t, name, r.scrape()["millrace_ready"], gauge)
		equal(t, name+", /healthz", r.get("/healthz").status, http.StatusOK)
	}
}

func TestAStrangerLearnsTheReasonsButNoNamesOrErrors(t *testing.T) {
	r := serve(t, Config{Users: users}, running(sink("a", "c", live.Failing), sink("b", "c", live.Failing)))
	const bare = "not ready\na sink is failing, and its channel has no other that works\n"
	equal(t, "with no login", r.get("/readyz").body, bare)
	equal(t, "with a wrong one", r.get("/readyz", as("admin", "guess")).body, bare)
	equal(t, "errors that a user sees", strings.Count(r.get("/readyz", as("admin", users["admin"])).body, "kafka-7"), 2)
}

func TestABrokerIsReadyOnlyWhileItTakesWrites(t *testing.T) {
	equal(t, "a sound one", serve(t, Config{}, running().withBroker(t, broker.Config{})).get("/readyz").body, "ready\n")

	full := serve(t, Config{}, running().withBroker(t, broker.Config{MinFreeSpace: new(int64(math.MaxInt64))}))
	if body := full.get("/readyz").body; !strings.Contains(body, "the broker refuses writes: ") || !strings.Contains(body, "min_free_space") {
		t.Errorf("with a full disk: %q", body)
	}
	equal(t, "writable folders", full.scrape().sum("millrace_broker_dir_writable"), 0)

	members := map[int32]string{1: agenttest.FreeAddr(t), 2: agenttest.FreeAddr(t)}
	first := serve(t, Config{}, running().withBroker(t, broker.Config{ID: 1, Members: members}))
	equal(t, "a member that is alone", first.get("/readyz").body, "not ready\nthe broker has not joined its cluster\n")
	equal(t, "its gauge", first.scrape().sum("millrace_broker_joined"), 0)
	second := running().withBroker(t, broker.Config{ID: 2, Members: members})
	agenttest.WaitFor(t, "it to be ready", func() bool { return first.get("/readyz").status == http.StatusOK })
	must(t, second.broker.Close())
	agenttest.WaitFor(t, "it to miss the controller", func() bool { return first.get("/readyz").body == "not ready\nthe broker knows of no controller\n" })
}

func TestAFolderThatHasGoneIsOffline(t *testing.T) {
	p := running().withBroker(t, broker.Config{})
	for dir := range p.broker.Stats().Dirs {
		must(t, os.Rename(dir, dir+".unmounted"))
	}
	r := serve(t, Config{}, p)
	if body := r.get("/readyz").body; !strings.Contains(body, "the broker refuses writes: ") || !strings.Contains(body, "no such file") {
		t.Errorf("got %q", body)
	}
	samples := r.scrape()
	for dir := range p.broker.Stats().Dirs {
		for _, name := range []string{"millrace_broker_dir_writable", "millrace_broker_dir_online"} {
			if value, told := samples[name+`{dir="`+dir+`"}`]; value != 0 || !told {
				t.Errorf("%s is %v, and there: %t", name, value, told)
			}
		}
	}
}

type fixedStats broker.Stats

func (s fixedStats) Stats() broker.Stats { return broker.Stats(s) }

func TestAFencedBrokerIsNotReadyButOneWithPastStorageErrorsIs(t *testing.T) {
	for fenced, body := range map[bool]string{false: "ready\n", true: "not ready\nthe cluster takes the broker for down\n"} {
		p := running()
		p.snapshot.OpenBroker = fixedStats{Joined: true, HasController: true, Fenced: fenced, StorageErrors: 3}
		r := serve(t, Config{}, p)
		equal(t, "the answer", r.get("/readyz").body, body)
		equal(t, "storage errors", r.scrape()["millrace_broker_storage_errors_total"], 3)
	}
}

func TestAFullChannelHasNoTimeLeft(t *testing.T) {
	for _, left := range []*float64{nil, new(0.9)} {
		full := live.Block{Kind: "channel", Name: "c", State: live.Full, Fill: &live.Fill{SecondsUntilFull: left}}
		if value, told := serve(t, Config{}, running(full)).scrape()[`millrace_channel_time_until_full_seconds{channel="c"}`]; value != 0 || !told {
			t.Errorf("it is %v, and there: %t", value, told)
		}
	}
}
