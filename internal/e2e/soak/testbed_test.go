//go:build linux && soak

package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/e2e/faultrig"
)

const (
	copies     = 3
	partitions = 3

	agedTopic      = "aged"  // retention goes by time
	sizedTopic     = "sized" // retention goes by bytes
	compactedTopic = "compacted"
	bulkTopic      = "bulk"

	sessionTimeout = 3 * time.Second
)

var lineTopics = []string{agedTopic, sizedTopic}

// brokerConfig shrinks what takes days or gigabytes by default, so that it has happened by the end of the warm-up.
var brokerConfig = map[string]string{
	"broker.session.timeout.ms":               millis(sessionTimeout),
	"replica.lag.time.max.ms":                 millis(sessionTimeout),
	"group.min.session.timeout.ms":            millis(sessionTimeout),
	"leader.imbalance.check.interval.seconds": "1",
	"auto.create.topics.enable":               "false",
	"log.segment.bytes":                       "262144",
	"log.retention.check.interval.ms":         "1000",
	"log.cleaner.backoff.ms":                  "1000",
	"log.cleaner.delete.retention.ms":         "10000",
	"producer.id.expiration.ms":               "120000",
	"offsets.topic.num.partitions":            "3",
	"offsets.topic.segment.bytes":             "65536",
	"transaction.state.log.num.partitions":    "3",
	"transaction.state.log.segment.bytes":     "65536",
}

func millis(d time.Duration) string { return fmt.Sprint(d.Milliseconds()) }

// testbed is the processes and their load. Its methods are for the test's goroutine.
type testbed struct {
	t        *testing.T
	random   *rand.Rand
	cluster  *agenttest.Cluster // the first broker is the survivor
	monitors []monitor          // of the brokers

	survivor, mortal *shipper

	streams []*stream
	groups  []*group
	updater *updater
	bulk    *bulk

	stopWriting, stopReading func()
}

func startTestbed(t *testing.T, length time.Duration) *testbed {
	b := &testbed{t: t, random: faultrig.Seeded(t), cluster: agenttest.NewCluster(t, copies, brokerConfig)}
	for _, broker := range b.cluster.Brokers {
		m := monitor(agenttest.FreeAddr(t))
		b.monitors, broker.Beside = append(b.monitors, m), m.block()
	}
	b.cluster.Start()
	b.cluster.AwaitInSync()
	// Retention must begin within the warm-up, yet leave the groups time to get over a fault.
	b.createTopics(min(length/parts*3/4, 2*time.Minute))
	b.survivor = startShipper(t, "shipper 1", b.cluster.Addrs(), survivorPipeline)
	b.mortal = startShipper(t, "shipper 2", b.cluster.Addrs(), mortalPipeline)
	b.startReading()
	b.startWriting()
	b.awaitLines()
	return b
}

func (b *testbed) createTopics(retention time.Duration) {
	const bytesPerSecond = 3 * linesPerSecond * 130 / partitions // three streams, and the usual size of a record
	for topic, config := range map[string]map[string]string{
		agedTopic:      {"retention.ms": millis(retention), "message.timestamp.type": "LogAppendTime"},
		sizedTopic:     {"retention.bytes": fmt.Sprint(int(retention.Seconds()) * bytesPerSecond)},
		compactedTopic: {"cleanup.policy": "compact", "segment.bytes": "32768"},
	} {
		agenttest.CreateTopic(b.t, b.cluster.Brokers[0].Addr, topic, partitions, copies, config)
	}
	agenttest.CreateTopic(b.t, b.cluster.Brokers[0].Addr, bulkTopic, bulkPartitions, copies,
		map[string]string{"retention.ms": "1000", "message.timestamp.type": "LogAppendTime"})
	b.cluster.AwaitInSync()
}

func (b *testbed) startReading() {
	var seats []task
	for _, name := range []string{"eager", "cooperative"} {
		g := &group{name: name, addrs: b.cluster.Addrs(), ledger: newLedger()}
		b.groups, seats = append(b.groups, g), append(seats, g.fillSeat, g.fillSeat)
	}
	b.stopReading = b.launch(seats...)
}

func (b *testbed) startWriting() {
	app, job := &stream{name: "app", exactlyOnce: true}, &stream{name: "job", exactlyOnce: true}
	web, cron, device := &stream{name: "web"}, &stream{name: "cron"}, &stream{name: "device"}
	b.streams, b.updater = []*stream{app, job, web, cron, device}, &updater{addrs: b.cluster.Addrs(), want: table{}}
	b.bulk = &bulk{addr: b.cluster.Brokers[0].Addr} // the survivor, where a leak adds up
	b.stopWriting = b.launch(
		app.toFile(b.survivor.home, b.unread), web.toFile(b.survivor.home, b.unread), job.toFile(b.mortal.home, b.unread),
		cron.toFile(b.mortal.home, b.unread), device.toSyslog(b.survivor.syslogAddr), b.updater.run, b.bulk.run)
}

// task runs until ctx ends, with a source of chance of its own.
type task func(ctx context.Context, random *rand.Rand) error

// launch returns a function that ends the tasks and waits for them. An error of one fails the test.
func (b *testbed) launch(tasks ...task) (stop func()) {
	ctx, cancel := context.WithCancel(b.t.Context())
	var running sync.WaitGroup
	for _, run := range tasks {
		random := rand.New(rand.NewPCG(b.random.Uint64(), 0))
		running.Go(func() {
			if err := run(ctx, random); err != nil {
				b.t.Error(err)
			}
		})
	}
	stop = func() {
		cancel()
		running.Wait()
	}
	b.t.Cleanup(stop)
	return stop
}

func (b *testbed) shippers() []*shipper { return []*shipper{b.survivor, b.mortal} }

// unread returns nil if every group has read a stream's first lines. It is safe for concurrent use.
func (b *testbed) unread(stream string, count int) error {
	for _, g := range b.groups {
		if err := g.lacks(stream, count); err != nil {
			return fmt.Errorf("group %s: %w", g.name, err)
		}
	}
	return nil
}

// awaitLines waits until all that is written by now has been read. So a loss ends the run soon after its cause.
func (b *testbed) awaitLines() {
	b.t.Helper()
	for _, s := range b.streams {
		count := s.count()
		b.await("lines to arrive", func() error { return b.unread(s.name, count) })
	}
}

// await is for times when every process should be running.
func (b *testbed) await(what string, missing func() error) {
	b.t.Helper()
	agenttest.WaitUntilNil(b.t, what, func() error {
		b.expectRunning()
		return missing()
	})
}

func (b *testbed) expectRunning() {
	for _, broker := range b.cluster.Brokers {
		if broker.Exited() {
			b.t.Fatalf("%v exited by itself, with status %d", broker, broker.Wait())
		}
	}
	for _, s := range b.shippers() {
		if s.Exited() {
			b.t.Fatalf("%s exited by itself, with status %d", s.name, s.Wait())
		}
	}
}
