package simulation

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestARetryGetsItsFirstOffsetAndStillWaitsForTheFollowers(t *testing.T) {
	s := newScript(t, 2, a, b)
	s.write(a, 1)
	first := numbered(0)
	s.send(a, first, true)
	for sequence := 1; sequence < maxInFlight; sequence++ {
		s.send(a, numbered(sequence), true)
	}
	s.fsync(a)
	retry := s.send(a, first, true)
	s.wantWaiting(a, retry)
	s.replicate(b)
	s.wantStoredAt(a, retry, 1)
	s.wantLog(a, 6, 6)
}

func TestARetryAfterAFailoverIsStoredOnce(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	batch := numbered(0)
	s.send(a, batch, true)
	s.fsync(a)
	s.replicate(b, c)
	s.fence(a)
	s.tell(b, c)
	s.wantStoredAt(b, s.send(b, batch, true), 0)
	s.wantLog(b, 1, 1)
}

func TestABatchThatWasCutIsStoredWhenItComesAgain(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	cut, behind := numbered(0), numbered(1)
	s.send(a, cut, true)
	s.fsync(a)
	s.fence(a)
	s.unfence(a)
	s.tell(b, c)
	s.write(b, 1)
	s.rejoin(a)
	s.elect(false)
	s.tell(a, b, c)

	s.wantRefused(a, s.send(a, behind, true), kerr.OutOfOrderSequenceNumber)
	retry := s.send(a, cut, true)
	s.fsync(a)
	s.replicate(b, c)
	s.wantStoredAt(a, retry, 1)
}

func TestABatchDoesNotOvertakeOneThatCameBeforeTheElection(t *testing.T) {
	s := newScript(t, 2, a, b, c)
	s.fence(a)
	s.wantRefused(b, s.send(b, numbered(0), true), kerr.NotLeaderForPartition)
	s.tell(b)
	s.wantRefused(b, s.send(b, numbered(1), true), kerr.OutOfOrderSequenceNumber)
	s.send(b, numbered(0), true)
	s.send(b, numbered(1), true)
	s.wantLog(b, 0, 2)
}

func TestARetryIsRecognisedAfterRetentionAndARestart(t *testing.T) {
	s := newScript(t, 1, a)
	batch := numbered(0)
	s.send(a, batch, true)
	s.fsync(a)
	s.replicas[a].trim(1)
	s.cutPower(a)
	s.start(a)
	s.wantStoredAt(a, s.send(a, batch, true), 0)
	s.wantLog(a, 1, 1)
}
