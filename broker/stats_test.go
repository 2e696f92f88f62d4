package broker_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker"
)

func TestStatsCountEachStoredBatchOnceAndEachFetchOfIt(t *testing.T) {
	r := start(t)
	r.create("t")
	sent := batch("a", "b", "c").From(r.newProducerID(), 0, 0)
	r.produce("t", sent)
	r.produce("t", sent) // a resend, which is not stored
	r.fetch("t", 0)
	r.fetch("t", 0)
	size, stats := int64(len(sent.Bytes())), r.broker.Stats()
	want := []broker.Traffic{{Topic: "t", ReceivedBytes: size, ReceivedRecords: 3, SentBytes: 2 * size, SentRecords: 6}}
	if !slices.Equal(stats.Traffic, want) {
		t.Errorf("the traffic is %+v, want %+v", stats.Traffic, want)
	}
	equal(t, "it serves", stats.Joined && stats.HasController && !stats.Fenced, true)
	equal(t, "connections", stats.Connections, 1)
	must(t, r.broker.Close())
	equal(t, "connections after Close", r.broker.Stats().Connections, 0)
}

func TestStatsSayWhyAFolderTakesNoProduces(t *testing.T) {
	config := newConfig(t)
	config.MinFreeSpace = new(int64(math.MaxInt64))
	r := startWith(t, config)
	r.create("t")
	expectCode(t, "a produce", r.tryProduce("t", batch("a")).ErrorCode, kerr.KafkaStorageError)
	stats := r.broker.Stats()
	equal(t, "folders", len(stats.Dirs), 1)
	for _, refusal := range stats.Dirs {
		equal(t, "the refusal names the setting", refusal != nil && strings.Contains(refusal.Error(), "min_free_space"), true)
	}
	equal(t, "records received", stats.Traffic[0].ReceivedRecords, 0)
}

func TestStatsCountFailedLoginsAndDenials(t *testing.T) {
	r := startWith(t, guard(newConfig(t), "reader"))
	for _, m := range mechanisms("reader", "wrong") {
		expectCode(t, m.Name(), dial(t, r.broker.Addr()).tryLogin(m), kerr.SaslAuthenticationFailed)
	}
	expectCode(t, "the login", r.tryLogin(mechanisms("reader", passwordOf("reader"))[0]), nil)
	expectCode(t, "a produce", r.tryProduce("t", batch("a")).ErrorCode, kerr.TopicAuthorizationFailed)
	equal(t, "failed logins", r.broker.Stats().FailedLogins, 3)
	equal(t, "denials", r.broker.Stats().Denials, 1)
}

func TestStatsCountRefusedConnections(t *testing.T) {
	r := start(t, "max.connections=1")
	r.create("t")
	if conn, err := r.broker.Dial(t.Context(), r.broker.Addr()); err == nil { // the reset may come first
		defer conn.Close()
	}
	eventually(t, "the refusal is counted", func() bool { return r.broker.Stats().RefusedConnections == 1 })
}

func TestStatsCountAHoleInTheLastCopy(t *testing.T) {
	r := start(t)
	r.create("t")
	for _, value := range []string{"first", "the-damaged-one", "last"} {
		r.produce("t", batch(value))
	}
	equal(t, "holes in a sound log", r.broker.Stats().Holes, 0)
	must(t, r.broker.Close())
	flip(t, r.config, "the-damaged-one")
	r = startWith(t, r.config)
	r.fetch("t", 0)
	r.fetch("t", 0)
	equal(t, "holes", r.broker.Stats().Holes, 1)
}
