package simulation

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
)

// The brokers of a script.
const a, b, c int32 = 1, 2, 3

const scriptedLag = 30 * time.Second

// script drives one partition by hand. Nothing happens unasked, not even that a broker learns of a
// command. The invariants are checked after each step.
type script struct {
	*ledger
	t *testing.T
}

// newScript returns a partition that its first replica leads.
func newScript(t *testing.T, minISR int, replicas ...int32) *script {
	s := &script{t: t}
	s.create(newCluster(3, scriptedLag, t.Fatalf), minISR, replicas)
	s.tell(a, b, c)
	return s
}

func (s *script) create(in *cluster, minISR int, replicas []int32) {
	in.mustCommit(metadata.Command{CreateTopic: &metadata.CreateTopic{
		Name: "logs", ID: in.newID(), Replicas: [][]int32{replicas}, Configs: map[string]string{"min.insync.replicas": strconv.Itoa(minISR)},
	}})
	s.ledger = in.ledgers[len(in.ledgers)-1]
}

// do has the controller apply a command, or refuse it.
func (s *script) do(command metadata.Command) error {
	defer s.check()
	return s.commit(command)
}

func (s *script) must(command metadata.Command) {
	s.t.Helper()
	s.wantError(s.do(command), nil)
}

// tell brings brokers up to date with the controller.
func (s *script) tell(ids ...int32) {
	for _, id := range ids {
		s.node(id).learn(s.index())
		for r := range s.node(id).running {
			r.open()
		}
		s.check()
	}
}

func (s *script) sessionOf(id int32) *metadata.Session {
	return &metadata.Session{ID: id, Epoch: s.image().Brokers[id].Epoch}
}

func (s *script) fence(id int32) { s.must(metadata.Command{FenceBroker: s.sessionOf(id)}) }

func (s *script) unfence(id int32) { s.must(metadata.Command{UnfenceBroker: s.sessionOf(id)}) }

func (s *script) elect(unclean bool) {
	s.must(metadata.Command{ElectLeaders: &metadata.ElectLeaders{Partitions: []metadata.PartitionID{s.id}, Unclean: unclean}})
}

// cutPower loses all that is not synced.
func (s *script) cutPower(id int32) { s.node(id).crash(func(int64) int64 { return 0 }) }

func (s *script) start(id int32) {
	s.boot(s.node(id))
	s.tell(id)
}

func (s *script) wait(span time.Duration) { s.now = s.now.Add(span) }

// outcome is what has become of a produce so far.
type outcome struct {
	partition.Placement
	answered bool
	err      error
}

// send produces a batch, and leaves it unsynced.
func (s *script) send(id int32, batch *payload, toCommit bool) *outcome {
	o := &outcome{}
	s.node(id).produce(s.ledger, produce{batch, toCommit, func(place partition.Placement, err error) { *o = outcome{place, true, err} }})
	s.check()
	return o
}

// write gives a leader synced batches of one record, with acks=1.
func (s *script) write(id int32, count int) {
	s.t.Helper()
	for range count {
		s.wantError(s.send(id, plain(), false).err, nil)
	}
	s.fsync(id)
}

func plain() *payload { return newPayload(noProducer, -1, -1, 1) }

// numbered returns an idempotent producer's batch of one record.
func numbered(sequence int) *payload {
	batch := newPayload(7, 0, int32(sequence), 1)
	batch.ordinal = sequence
	return batch
}

func (s *script) fsync(id int32) {
	s.replicas[id].synced(s.replicas[id].log.End())
	s.check()
}

// ask sends a follower's fetch, and holds back the reply.
func (s *script) ask(id int32) (fetched, bool) {
	f, ok := s.replicas[id].nextFetch()
	if !ok {
		s.t.Fatalf("broker %d has nothing to fetch", id)
	}
	defer s.check()
	return s.replicas[f.leader].serve(f, 100)
}

// fetch is one round for each follower: request, reply and fsync.
func (s *script) fetch(ids ...int32) {
	for _, id := range ids {
		if reply, ok := s.ask(id); ok {
			s.replicas[id].follow(reply)
			s.fsync(id)
		}
	}
}

// replicate fetches often enough for followers to cut, copy, prove it and hear the high watermark.
func (s *script) replicate(ids ...int32) {
	for range 6 {
		s.fetch(ids...)
	}
}

// request returns what a replica must want of the controller.
func (s *script) request(id int32) metadata.Command {
	s.t.Helper()
	command, ok := s.replicas[id].request()
	if !ok {
		s.t.Fatalf("broker %d asks for nothing", id)
	}
	return command
}

// rejoin takes a follower that is active into the ISR.
func (s *script) rejoin(id int32) {
	s.t.Helper()
	leader := s.state.Leader
	s.tell(leader, id)
	s.replicate(id)
	s.must(s.request(leader))
	s.tell(leader, id)
}

func (s *script) wantNoRequest(id int32) {
	s.t.Helper()
	if command, ok := s.replicas[id].request(); ok {
		s.t.Fatalf("broker %d asks for %+v", id, command.ChangeISRs.Changes)
	}
}

func (s *script) wantError(got, want error) {
	s.t.Helper()
	if !errors.Is(got, want) {
		s.t.Fatalf("got the error %v, want %v", got, want)
	}
}

func (s *script) wantLeader(id int32, isr ...int32) {
	s.t.Helper()
	if s.state.Leader != id || !slices.Equal(slices.Sorted(slices.Values(s.state.ISR)), isr) {
		s.t.Fatalf("got %s; want leader %d and ISR %v", describe(s.state), id, isr)
	}
}

func (s *script) wantLog(id int32, highWatermark, end int64) {
	s.t.Helper()
	if log := s.replicas[id].log; log.HighWatermark() != highWatermark || log.End() != end {
		s.t.Fatalf("broker %d has committed %d of %d, want %d of %d", id, log.HighWatermark(), log.End(), highWatermark, end)
	}
}

func (s *script) wantSameLog(one, other int32) {
	s.t.Helper()
	if got, want := s.disks[one].last(), s.disks[other].last(); got != want {
		s.t.Fatalf("broker %d ends with %v, and broker %d with %v", one, got, other, want)
	}
}

func (s *script) wantWaiting(id int32, o *outcome) {
	s.t.Helper()
	if s.replicas[id].answerWaiters(); o.answered {
		s.t.Fatalf("the produce is answered already: %+v", *o)
	}
}

func (s *script) wantStoredAt(id int32, o *outcome, offset int64) {
	s.t.Helper()
	if s.replicas[id].answerWaiters(); !o.answered || o.err != nil || o.BaseOffset != offset {
		s.t.Fatalf("got %+v, want success at %d", *o, offset)
	}
}

func (s *script) wantRefused(id int32, o *outcome, want error) {
	s.t.Helper()
	s.replicas[id].answerWaiters()
	s.wantError(o.err, want)
}
