package controller

import (
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/peer"
)

func entries(first, last, term uint64) (list []*raft.Log) {
	for index := first; index <= last; index++ {
		list = append(list, &raft.Log{Index: index, Term: term, Type: raft.LogNoop})
	}
	return list
}

// installOver gives the follower entries of term 1 up to stale, and then a snapshot at index 10 of term 2.
func (l scriptedLeader) installOver(t *testing.T, stale uint64) {
	t.Helper()
	if !l.send(raft.AppendEntriesRequest{Term: 1, PrevLogEntry: 1, PrevLogTerm: 1, Entries: entries(2, stale, 1)}) {
		t.Fatal("the first leader's entries were refused")
	}
	request := raft.InstallSnapshotRequest{
		RPCHeader: l.header, SnapshotVersion: raft.SnapshotVersionMax, Term: 2, LastLogIndex: 10, LastLogTerm: 2,
		Configuration: raft.EncodeConfiguration(groupOf("vn")), ConfigurationIndex: 1, Size: 2,
	}
	must(t, l.InstallSnapshot("2", "2", &request, new(raft.InstallSnapshotResponse), strings.NewReader("{}")))
}

// A leader answers each refusal with the same snapshot, for ever.
func TestEntriesThatFollowASnapshotAreAlwaysTaken(t *testing.T) {
	t.Parallel()
	for name, stale := range map[string]uint64{"a short log": 1, "a deposed leader's log as long": 10, "a longer one": 15} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newScriptedLeader(t)
			l.installOver(t, stale)
			request := raft.AppendEntriesRequest{Term: 2, PrevLogEntry: 10, PrevLogTerm: 2, LeaderCommitIndex: 12}
			if !l.send(request) || l.follower.AppliedIndex() != 10 {
				t.Errorf("a request without entries was refused, or led to applying up to %d", l.follower.AppliedIndex())
			}
			request.Entries = entries(11, 12, 2)
			for _, attempt := range []string{"the request", "its repetition after a lost reply"} {
				if !l.send(request) {
					t.Errorf("%s was refused", attempt)
				}
			}
			if !l.send(raft.AppendEntriesRequest{Term: 2, PrevLogEntry: 8, PrevLogTerm: 2, Entries: entries(9, 13, 2), LeaderCommitIndex: 13}) {
				t.Error("entries that begin inside the snapshot were refused")
			}
			if last, applied := l.follower.LastIndex(), l.follower.AppliedIndex(); last != 13 || applied != 13 {
				t.Errorf("the log ends at %d, and is applied up to %d", last, applied)
			}
		})
	}
}

// As the leader, this member would send them to others as committed.
func TestASnapshotEndsTheEntriesThatItContradicts(t *testing.T) {
	t.Parallel()
	l := newScriptedLeader(t)
	l.installOver(t, 5)
	if err := l.follower.log.GetLog(5, new(raft.Log)); !errors.Is(err, raft.ErrLogNotFound) {
		t.Errorf("reading a deposed leader's entry returns %v", err)
	}
}

func storeSnapshot(store *snapshotStore, index, term uint64) error {
	sink, err := store.Create(raft.SnapshotVersionMax, index, term, groupOf("vn"), 1, nil)
	if err != nil {
		return err
	}
	return errors.Join(imageSnapshot{new(metadata.Image)}.Persist(sink), sink.Close())
}

func TestAStartEndsOnlyTheEntriesThatTheSnapshotContradicts(t *testing.T) {
	t.Parallel()
	for term, wantFirst := range map[uint64]uint64{1: 1, 2: 11} {
		logger := slog.New(slog.DiscardHandler)
		s, err := createStores(t.TempDir(), 2, 1, logger)
		must(t, err)
		must(t, errors.Join(s.log.StoreLogs(entries(1, 12, 1)), storeSnapshot(s.snapshots, 10, term)))
		node, err := peer.New(peer.Config{ID: 2})
		must(t, err)
		g, err := startGroup(node, anybody, newFSM(func(_, _ *metadata.Image, _ bool) {}), s, logger)
		must(t, err)
		if first, _ := s.log.FirstIndex(); first != wantFirst {
			t.Errorf("with a snapshot of term %d, a log of term 1 begins at %d", term, first)
		}
		must(t, errors.Join(g.shutDown(), node.Close(), s.log.Close()))
	}
}

// Raft takes its own snapshots on one goroutine, and installs the leader's on another.
func TestASnapshotNeverReplacesALaterOne(t *testing.T) {
	t.Parallel()
	store := &snapshotStore{path: filepath.Join(t.TempDir(), snapshotFile)}
	must(t, storeSnapshot(store, 3000, 2))
	if storeSnapshot(store, 500, 1) == nil {
		t.Error("Raft is told that the earlier snapshot was stored")
	}
	must(t, store.load())
	if index := store.meta().Index; index != 3000 {
		t.Errorf("the file holds the snapshot at %d", index)
	}
}
