//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/google/uuid"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/e2e/faultrig"
	"github.com/millrace/millrace/internal/powercut"
)

func TestPowerCutsBreakNoPromiseOfTheBroker(t *testing.T) {
	t.Parallel()
	for name, segmentBytes := range map[string]string{"short segments": "65536", "segments of several files": "1073741824"} {
		t.Run(name, func(t *testing.T) {
			eachSeed(t, func(t *testing.T, random *rand.Rand) {
				w := newWorkload(t, random, segmentBytes)
				for round := 0; round < cutRounds && len(w.breaches) == 0; round++ {
					w.runUntilFailure()
					if round%3 == 2 {
						w.power.failDuringRecovery(w.launch)
					}
					w.restartAndAudit()
				}
				t.Logf("%v; %d records acknowledged, %d topics, %d producer ids", w.power, w.acked, len(w.topics), len(w.producerIDs))
				if len(w.breaches) > 0 {
					t.Error(strings.Join(w.breaches, "\n"))
				}
			})
		})
	}
}

// This shows that the test above can fail.
func TestBrokerWithoutItsFsyncsLosesRecordsToAPowerCut(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, faultrig.Seeded(t), "1073741824")
	w.power.Ignore(logFile)
	w.runUntilFailure()
	lost := w.restartAndAudit()
	if t.Log(strings.Join(w.breaches, "\n")); lost == 0 {
		t.Error("the checker saw no loss")
	}
}

// workload is a broker on a disk that fails, and its clients. Two producers share a topic
// throughout, so that one's append meets the other's fsync, and a consumer follows them. Each run
// also gains a newcomer with a topic of its own, who stays for the next.
type workload struct {
	*ledger
	t            *testing.T
	broker       *broker
	power        *power
	agent        *agenttest.Agent
	segmentBytes string

	producers int // so far
	veterans  []*producer
	newcomer  *producer
	consumed  int64 // the consumer's next offset
}

func newWorkload(t *testing.T, random *rand.Rand, segmentBytes string) *workload {
	w := &workload{ledger: newLedger(), t: t, broker: newBroker(t), segmentBytes: segmentBytes}
	w.power = newPower(t, random, w.broker.dataDir)
	w.veterans = []*producer{w.newProducer(logsTopic), w.newProducer(logsTopic)}
	w.restartAndAudit()
	return w
}

func (w *workload) newProducer(topic string) *producer {
	w.producers++
	return &producer{
		ledger: w.ledger, random: rand.New(rand.NewPCG(w.power.random.Uint64(), 0)),
		key: fmt.Sprint("producer-", w.producers), topic: topic, segmentBytes: w.segmentBytes,
	}
}

func (w *workload) launch() *agenttest.Agent { return startOn(w.t, w.power.Disk, w.broker.pipeline()) }

// restartAndAudit returns the number of acknowledged lines that are gone.
func (w *workload) restartAndAudit() int {
	w.agent = w.launch()
	w.agent.AwaitListener(w.broker.addr)
	return w.audit(w.t, w.agent, w.broker.addr)
}

func (w *workload) runUntilFailure() {
	var clients sync.WaitGroup
	defer clients.Wait()
	defer w.agent.Kill() // which ends the clients, should the test fail first
	connect := func(work func(client) error) { clients.Go(func() { w.serve(work) }) }

	before, _ := w.progress()
	for _, p := range w.veterans {
		connect(p.run)
	}
	if w.newcomer != nil {
		connect(w.newcomer.run)
	}
	w.awaitUnlessBreached("an acknowledgement", func() bool { acked, _ := w.progress(); return acked > before })
	connect(w.consume)

	stalled := w.power.StallAfter(w.power.random.IntN(120))
	w.newcomer = w.newProducer(fmt.Sprint("topic-", w.producers))
	connect(w.newcomer.run)
	w.awaitUnlessBreached("the disk to stall", func() bool {
		acked, _ := w.progress()
		return closed(stalled) || acked > before+2000 // far more than those fsyncs can have covered
	})
	faultrig.Dawdle(w.power.random, stalledFor)
	w.power.fail(w.agent)
}

func (w *workload) awaitUnlessBreached(what string, condition func() bool) {
	await(w.t, w.agent, what, func() bool { _, breaches := w.progress(); return breaches > 0 || condition() })
}

// serve runs a client until its connection breaks. A broker has no cause to refuse it, unless the
// stalled disk makes a request time out.
func (w *workload) serve(work func(client) error) {
	var code sarama.KError
	if err := withClient(w.t.Context(), w.broker.addr, work); errors.As(err, &code) && !errors.Is(code, sarama.ErrRequestTimedOut) {
		w.breach("a client was refused: %v", err)
	}
}

func (w *workload) consume(c client) error {
	for {
		records, err := c.fetch(logsTopic, w.consumed, time.Second)
		if err != nil {
			return err
		}
		if len(records) > 0 {
			w.noteRead(logsTopic, records)
			w.consumed = records[len(records)-1].offset + 1
		}
	}
}

func TestAFolderThatAKilledBrokerHadNotSyncedIsNotTakenForLost(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	disk := powercut.Watch(t, b.dataDir)
	var topicID sarama.Uuid
	// start waits for an answer, since the port opens before the folders are looked at. It opens no partition.
	start := func() *agenttest.Agent {
		agent := startOn(t, disk, b.pipeline())
		await(t, agent, "a topic", func() bool {
			return withClient(t.Context(), b.addr, func(c client) error {
				if err := c.ensureTopic(logsTopic, "65536"); err != nil {
					return err
				}
				metadata, err := c.GetMetadata(&sarama.MetadataRequest{Version: 10, Topics: []string{logsTopic}})
				if err == nil {
					topicID = metadata.Topics[0].Uuid
				}
				return err
			}) == nil && topicID != sarama.Uuid{}
		})
		return agent
	}
	disk.Kill(start())
	// What a first write leaves if it is killed before its fsyncs.
	segment := fmt.Sprintf("%s/broker/topics/%s.%s/0/%020d-0", b.dataDir, logsTopic, uuid.UUID(topicID), 0)
	if err := os.MkdirAll(segment, 0o700); err != nil {
		t.Fatal(err)
	}
	disk.Cut(start())
	if _, err := os.Stat(segment); err != nil {
		t.Fatalf("a start left the folder to the power cut: %v", err)
	}
	newLedger().readTopic(t, start(), b.addr, logsTopic)
}
