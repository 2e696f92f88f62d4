package controller

import (
	"strings"
	"testing"

	"github.com/hashicorp/raft"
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
