// Package txn decides what becomes of transactions, by version 1 of Kafka's protocol for them. It takes
// requests and the time, and touches no disk, network or clock. Its caller must:
//
//  1. replicate what TakeSaves returns, in that order and however long it takes, and call Saved for each;
//  2. hold back a request's success while IsSaving its id;
//  3. write the markers that TakeEndings returns, and call Ended when all of one are committed.
package txn

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// The states of a transactional id, under Kafka's numbers and names.
const (
	Empty          = kmsg.TransactionStateEmpty
	Ongoing        = kmsg.TransactionStateOngoing
	PrepareCommit  = kmsg.TransactionStatePrepareCommit
	PrepareAbort   = kmsg.TransactionStatePrepareAbort
	CompleteCommit = kmsg.TransactionStateCompleteCommit
	CompleteAbort  = kmsg.TransactionStateCompleteAbort
)

const (
	// bytesPerID, for each id that a table may have, is its room for their names and partitions.
	bytesPerID     = 128
	partitionBytes = 32 // without the topic's name
	minRoomBytes   = 1 << 20
)

// NoStart is the start of a transaction that has not begun.
const NoStart = -1

// Producer is one life of a producer.
type Producer struct {
	ID    int64
	Epoch int16
}

// Nobody stands where there is no Producer.
var Nobody = Producer{ID: -1, Epoch: -1}

// Status is all that is kept of a transactional id. It is replaced, never changed.
type Status struct {
	Producer Producer
	// BumpedFrom asked for Producer, and may ask again if it missed the answer.
	BumpedFrom Producer
	State      kmsg.TransactionState
	TimeoutMs  int32
	Partitions []partition.Name // in order
	StartedMs  int64
	UpdatedMs  int64
}

func (s *Status) isEnding() bool { return s.State == PrepareCommit || s.State == PrepareAbort }

func (s *Status) has(name partition.Name) bool {
	_, found := slices.BinarySearchFunc(s.Partitions, name, compareNames)
	return found
}

func compareNames(a, b partition.Name) int {
	return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
}

// Save is a change to replicate.
type Save struct {
	ID     string
	Status *Status // nil forgets the id
	// InForce is set if nothing waits for the change. If it is lost, markers are only written twice.
	InForce bool
}

// Ending is a transaction whose outcome is replicated, and whose partitions need their markers.
type Ending struct {
	ID         string
	Producer   Producer
	Commit     bool
	Partitions []partition.Name
}

// Table holds the transactional ids of one coordinator. It is not safe for concurrent use.
type Table struct {
	maxIDs  int
	ids     map[string]*Status // in force
	ongoing map[string]bool
	saving  map[string]bool
	arrived int // ids whose first Save is under way
	bytes   int // of the ids' names and partitions, as they are once all is saved

	saves   []Save
	endings []Ending
}

// NewTable takes over the latest saved status of each id, and ends the transactions that were ending.
func NewTable(saved map[string]*Status, maxIDs int) *Table {
	t := &Table{maxIDs: maxIDs, ids: saved, ongoing: map[string]bool{}, saving: map[string]bool{}}
	for id, status := range saved {
		t.bytes += bytesOf(id, status)
		t.enter(id, status)
	}
	slices.SortFunc(t.endings, func(a, b Ending) int { return strings.Compare(a.ID, b.ID) })
	return t
}

// Status returns nil for an id that is not known.
func (t *Table) Status(id string) *Status { return t.ids[id] }

// All yields the ids in no order.
func (t *Table) All() iter.Seq2[string, *Status] { return maps.All(t.ids) }

// IsSaving reports whether a change to an id waits for Saved.
func (t *Table) IsSaving(id string) bool { return t.saving[id] }

// TakeSaves returns each Save once.
func (t *Table) TakeSaves() (saves []Save) {
	saves, t.saves = t.saves, nil
	return saves
}

// TakeEndings returns each Ending once.
func (t *Table) TakeEndings() (endings []Ending) {
	endings, t.endings = t.endings, nil
	return endings
}

// Saved puts a change in force.
func (t *Table) Saved(save Save) {
	if save.InForce {
		return
	}
	if t.ids[save.ID] == nil {
		t.arrived--
	}
	delete(t.saving, save.ID)
	delete(t.ongoing, save.ID)
	if save.Status == nil {
		delete(t.ids, save.ID)
		return
	}
	t.ids[save.ID] = save.Status
	t.enter(save.ID, save.Status)
}

// Ended completes a transaction. The next need not wait for that to be saved: its own Save comes later,
// and it writes nothing before that is in force.
func (t *Table) Ended(e Ending, nowMs int64) {
	next := *t.ids[e.ID]
	if next.State, next.Partitions, next.UpdatedMs = CompleteAbort, nil, nowMs; e.Commit {
		next.State = CompleteCommit
	}
	t.bytes += bytesOf(e.ID, &next) - bytesOf(e.ID, t.ids[e.ID])
	t.ids[e.ID] = &next
	t.saves = append(t.saves, Save{ID: e.ID, Status: &next, InForce: true})
}

func (t *Table) enter(id string, status *Status) {
	if status.State == Ongoing {
		t.ongoing[id] = true
	} else if status.isEnding() {
		t.endings = append(t.endings, Ending{id, status.Producer, status.State == PrepareCommit, status.Partitions})
	}
}

func bytesOf(id string, s *Status) int {
	if s == nil {
		return 0
	}
	bytes := len(id)
	for i, name := range s.Partitions {
		if bytes += partitionBytes; i == 0 || name.Topic != s.Partitions[i-1].Topic {
			bytes += len(name.Topic)
		}
	}
	return bytes
}

// checkRoom leaves the last quarter to the transactions of ids that exist.
func (t *Table) checkRoom(id string, next *Status) error {
	room := max(t.maxIDs*bytesPerID, minRoomBytes)
	if t.ids[id] == nil {
		room -= room / 4
	}
	if t.bytes+bytesOf(id, next)-bytesOf(id, t.ids[id]) > room {
		return refusal.New(kerr.PolicyViolation, "the transactional ids of a partition of the state topic, with their open transactions, take at most %d bytes", room)
	}
	return nil
}

func (t *Table) propose(id string, next *Status) {
	if t.ids[id] == nil {
		t.arrived++
	}
	t.saving[id] = true
	t.bytes += bytesOf(id, next) - bytesOf(id, t.ids[id])
	t.saves = append(t.saves, Save{ID: id, Status: next})
}
