package kafka_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/pipelines/event"
)

var threePartitions = map[string]string{"num.partitions": "3"}

func TestEachCodecDelivers(t *testing.T) {
	for id, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		t.Run(codec, func(t *testing.T) {
			s := start(newCluster(t, nil), fmt.Sprintf("compression = %q", codec))
			lines := append([]string{""}, numbered(500, 100)...)
			s.put(lines...)
			s.expect(lines)
			if got := s.sent()[0].Attributes & 7; int(got) != id {
				t.Errorf("sent with codec %d", got)
			}
		})
	}
}

func TestEachAcksDeliversAndOnlyAllIsIdempotent(t *testing.T) {
	for setting, want := range map[string]int16{`"all"`: -1, "-1": -1, "1": 1, "0": 0} {
		t.Run(setting, func(t *testing.T) {
			c := newCluster(t, nil)
			c.setFault(func(r *kmsg.ProduceRequest) fate {
				if r.Acks != want {
					t.Errorf("asked for acks %d", r.Acks)
				}
				return fate{}
			})
			s := start(c, "batch_size = 2048\nacks = "+setting)
			lines := numbered(500, 100)
			s.put(lines...)
			s.drain()
			s.stop()
			s.expect(lines)
			if idempotent := s.sent()[0].ProducerID >= 0; idempotent != (want == -1) {
				t.Errorf("idempotent is %v", idempotent)
			}
		})
	}
}

func TestBatchesFillToTheirSizeAndTakeTurns(t *testing.T) {
	s := start(newCluster(t, threePartitions), "batch_size = \"4KiB\"\nlinger = \"1m\"")
	lines := numbered(1000, 100)
	s.put(lines...)
	agenttest.AwaitRecords(t, s.backendAddr(), topic, 990)
	if got := agenttest.CountRecords(t, s.backendAddr(), topic); got == len(lines) {
		t.Error("the last batch did not linger")
	}
	close(s.draining)
	s.expect(lines)
	for id, records := range s.stored() {
		if len(records) < 300 {
			t.Errorf("partition %d got %d records", id, len(records))
		}
	}
	for _, batch := range s.sent() {
		if batch.Length+12 > 4096 || batch.NumRecords < 10 {
			t.Errorf("a batch of %d records has %d bytes", batch.NumRecords, batch.Length+12)
		}
	}
}

func TestKeyChoosesThePartitionUnlessOneIsSet(t *testing.T) {
	for setting, partitionOf := range map[string]func([]byte) int{
		"":              func(key []byte) int { return kafkaclient.PartitionForKey(key, 3) },
		"partition = 2": func([]byte) int { return 2 },
	} {
		s := start(newCluster(t, threePartitions), `key = "${event.headers.basename}${event.headers.none}/${event.body}"`+"\n"+setting)
		lines := numbered(100, 10)
		s.put(lines...)
		s.expect(lines)
		for id, records := range s.stored() {
			for _, r := range records {
				if string(r.Key) != "app.log/"+string(r.Value) || partitionOf(r.Key) != id {
					t.Fatalf("%q: key %q is in partition %d", setting, r.Key, id)
				}
			}
		}
	}
}

func TestRecordCarriesTheChosenHeadersAndTheEventsTime(t *testing.T) {
	at := time.Date(2020, 1, 2, 3, 4, 5, 6e6, time.UTC)
	for setting, want := range map[string]struct {
		headers map[string]string
		value   string
	}{
		"":                          {map[string]string{"mark": ""}, "<行>"},
		"headers = []":              {map[string]string{}, "<行>"},
		`headers = ["offset", "x"]`: {map[string]string{"offset": "7"}, "<行>"},
		`headers = ["*"]`:           {map[string]string{"offset": "7", "file": "a", "mark": ""}, "<行>"},
		`format = "json"`: {
			map[string]string{"mark": ""},
			`{"body":"<行>","time":"2020-01-02T03:04:05.006Z","headers":{"file":"a","mark":"","offset":"7"}}`,
		},
	} {
		s := start(newCluster(t, nil), setting)
		b := event.New("a")
		b.SetHeader(event.Header{Name: "file", Value: "a"})
		b.Append(nil, at.Add(time.Hour), event.Range{})
		b.Append([]byte("<行>"), at, event.Range{Begin: 7}, event.Header{Name: "mark", Forward: true})
		s.putBatch(b)
		records := s.stored()[0]
		got := map[string]string{}
		for _, h := range records[1].Headers {
			got[string(h.Key)] = string(h.Value)
		}
		if r := records[1]; !maps.Equal(got, want.headers) || string(r.Value) != want.value || !r.Timestamp.Equal(at) || r.Key != nil {
			t.Errorf("%q: got %s at %v with %v", setting, r.Value, r.Timestamp, got)
		}
		if records[0].Value == nil {
			t.Errorf("%q: a blank line became a tombstone", setting)
		}
	}
}

func TestFiveRequestsAreInFlightOnceTheBrokerKnowsUs(t *testing.T) {
	s := start(newCluster(t, nil), "batch_size = 1024")
	lines := numbered(200, 100)
	s.put(lines[0])
	s.drain()
	release := make(chan struct{})
	s.setFault(func(*kmsg.ProduceRequest) fate { return fate{hold: release} })
	s.put(lines[1:]...)
	mostInFlight := func() (most int) {
		s.change(func() { most = s.maxInFlight })
		return most
	}
	agenttest.WaitFor(t, "five requests in flight", func() bool { return mostInFlight() >= 5 })
	close(release)
	s.expect(lines)
	if most := mostInFlight(); most != 5 {
		t.Errorf("%d were in flight", most)
	}
}

// A limit can only be broken by being too fast, so a slow machine can't fail this.
func TestRateLimitHoldsBytesBack(t *testing.T) {
	began := time.Now()
	s := start(newCluster(t, nil), `rate_limit = "100KiB"`)
	lines := slices.Concat(numbered(300, 100), []string{numbered(1000, 30<<10)[999]})
	s.put(lines...)
	s.drain()
	if took := time.Since(began); took < 500*time.Millisecond {
		t.Errorf("60KiB, of which 10KiB may be a burst, took only %v", took)
	}
	s.expect(lines)
}

func TestRecordsCanHaveTheTimeOfSending(t *testing.T) {
	s, begun := start(newCluster(t, nil), `timestamp = "now"`), time.Now().Truncate(time.Millisecond)
	b := event.New("")
	b.Append(nil, time.Unix(1, 0), event.Range{})
	s.putBatch(b)
	if got := s.stored()[0][0].Timestamp; got.Before(begun) {
		t.Errorf("the record has the time %v", got)
	}
}
