package coordinator

import (
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/statetopic"
	"github.com/millrace/millrace/broker/internal/txn"
	"github.com/millrace/millrace/internal/mangle"
)

// FuzzStateRecords replays a record as one of __consumer_offsets and as one of __transaction_state.
// What is not refused must give groups and transactions that can be run, and be stored again unchanged.
func FuzzStateRecords(f *testing.F) {
	name := partition.Name{Topic: "logs", Index: 1}
	member := kmsg.GroupMetadataValueMember{MemberID: "m", InstanceID: new("i"), SessionTimeoutMillis: 1000, Subscription: (&kmsg.ConsumerMemberMetadata{Topics: []string{"logs"}}).AppendTo(nil)}
	for _, record := range []kmsg.Record{
		offsetRecord("g", name, &kmsg.OffsetCommitValue{Offset: 7, Metadata: "note"}),
		offsetRecord("g", name, &kmsg.OffsetCommitValue{Offset: 7, ExpireTimestamp: 9}),
		groupRecord("g", &kmsg.GroupMetadataValue{Version: 3, ProtocolType: "consumer", Protocol: new("range"), Leader: new("m"), Members: []kmsg.GroupMetadataValueMember{member}}),
		txn.Save{ID: "t", Status: &txn.Status{State: txn.Ongoing, Partitions: []partition.Name{name}}}.Record(),
		txn.Save{ID: "t", Status: &txn.Status{State: txn.PrepareCommit, BumpedFrom: txn.Nobody}}.Record(),
	} {
		f.Add(record.Key, record.Value, false)
	}
	f.Fuzz(func(t *testing.T, key, value []byte, transactional bool) {
		mangle.Watch(t)
		record := kmsg.Record{Key: key, Value: value}
		replayAsOffsets(t, record, transactional)
		replayAsTransactions(t, record)
	})
}

func replayAsOffsets(t *testing.T, record kmsg.Record, transactional bool) {
	s, b, now := new(Coordinator).newShard(nil), statetopic.NewBatch([]kmsg.Record{record}, 1), time.Now()
	if transactional {
		b.JoinTransaction(1, 0)
	}
	if replay(b, s) != nil {
		return
	}
	if err := replay(records.Marker{ProducerID: 1, Commit: true}.Batch(1), s); err != nil {
		t.Fatal(err)
	}
	s.restore(now)
	for name, e := range s.entries {
		e.Describe(new(kmsg.DescribeGroupsResponseGroup))
		e.Expiry(time.Hour, now)
		const year = 365 * 24 * time.Hour
		if e.Tick(now.Add(year)); !e.IsIdle() || len(e.pending) > 0 {
			t.Fatalf("after a year, group %q is %s, with %d offsets pending", name, e.State(), len(e.pending))
		}
	}
}

func replayAsTransactions(t *testing.T, record kmsg.Record) {
	saved, again := map[string]*txn.Status{}, map[string]*txn.Status{}
	if txn.Replay(saved, record) != nil {
		return
	}
	for id, status := range saved {
		if err := txn.Replay(again, txn.Save{ID: id, Status: status}.Record()); err != nil || !reflect.DeepEqual(again[id], status) {
			t.Fatalf("%+v is read back as %+v, %v", status, again[id], err)
		}
		if status.State < txn.Empty || status.State > txn.CompleteAbort {
			t.Fatalf("the state is %d", status.State)
		}
	}
	table := txn.NewTable(saved, 1)
	table.AbortOverdue(time.Now().UnixMilli())
	for _, save := range table.TakeSaves() {
		table.Saved(save)
	}
	for _, ending := range table.TakeEndings() {
		table.Ended(ending, 1)
	}
}
