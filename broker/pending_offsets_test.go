package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const unstable = "unstable"

// stableOffset returns the offset that a fetch with require_stable gets.
func (m *member) stableOffset() string {
	m.t.Helper()
	req := &kmsg.OffsetFetchRequest{Version: 7, Group: m.group, RequireStable: true, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: m.topic, Partitions: []int32{0}}}}
	p := m.ask(req).(*kmsg.OffsetFetchResponse).Topics[0].Partitions[0]
	if p.ErrorCode == kerr.UnstableOffsetCommit.Code {
		return unstable
	}
	return fmt.Sprint(p.Offset)
}

func TestMemoryAReplayAndACompactedReplayAgreeOnTransactionalOffsets(t *testing.T) {
	t.Parallel()
	r := start(t, append(fewPartitions, quickCleaner)...)
	r.create("t")
	// Each script has a group and two producers of its own. A number is a plain commit.
	scripts := map[string]string{
		"1 a=2":                       unstable,
		"1 a=2 a+":                    "2",
		"1 a=2 a-":                    "1",
		"a=2 3 a+":                    "3",
		"a=1 b=2 b+ a+":               "2",
		"a=1 b=2 b- a+":               "1",
		"a=1 b=2 a+":                  unstable,
		"1 a=2 delete-offset a+":      "-1",
		"1 a=2 delete-group a+":       "-1",
		"a=1 delete-group a=2 a+":     "2",
		"a=1 a+ a=2 a- a=3 a+ a=4 a-": "3",
	}
	for script := range scripts {
		m := r.newMember(script, "t")
		producers := map[byte]*txnProducer{'a': r.newTxnProducer("a" + script), 'b': r.newTxnProducer("b" + script)}
		for step := range strings.FieldsSeq(script) {
			switch p, digit := producers[step[0]], int64(step[len(step)-1]-'0'); {
			case step == "delete-offset":
				expectCode(t, step, m.deleteOffset(), nil)
			case step == "delete-group":
				expectCode(t, step, m.deleteGroup(), nil)
			case p == nil:
				expectCode(t, step, m.commit(digit), nil)
			case step[1] == '=':
				p.commitOffset(m, digit)
			default:
				p.finish(step[1] == '+')
			}
		}
		if scripts[script] == unstable { // it is then aborted, or it would hold compaction back
			equal(t, "the offset after "+script, m.stableOffset(), unstable)
			r = r.restart()
			equal(t, "the offset after a replay of "+script, r.newMember(script, "t").stableOffset(), unstable)
			r.newTxnProducer("a" + script)
			r.newTxnProducer("b" + script)
			scripts[script] = "1"
		}
	}
	expect := func(when string) {
		t.Helper()
		for script, want := range scripts {
			equal(t, fmt.Sprintf("the offset after %q, %s,", script, when), r.newMember(script, "t").stableOffset(), want)
		}
	}
	expect("in memory")
	r = r.restart()
	expect("in a replay")
	r.alter(ofTopic("__consumer_offsets"), "max.compaction.lag.ms=1", "delete.retention.ms=0")
	eventually(t, "tombstones and markers to go", func() bool { return r.log.count("compacted the log") >= 2 })
	r = r.restart()
	expect("in a compacted replay")
}

func TestAPendingOffsetKeepsItsGroupAndItsOldOffsetFromExpiring(t *testing.T) {
	t.Parallel()
	r := start(t, append(fewPartitions, "offsets.retention.check.interval.ms=1")...)
	r.create("t")
	m, witness, p := r.newMember("g", "t"), r.newMember("witness", "t"), r.newTxnProducer("p")
	p.commitOffset(m, 1)
	for _, brief := range []*member{m, witness} {
		req := brief.commitRequest(2)
		req.Version, req.RetentionTimeMillis = 4, 1
		expectCode(t, "the commit", committed(brief.ask(req)), nil)
	}
	eventually(t, "the other group to go", func() bool { return witness.describeGroup().State == "Dead" })
	equal(t, "the offsets", m.offset()+", "+m.stableOffset(), "2 -1 note, "+unstable)
	p.finish(false)
	eventually(t, "the group to go", func() bool { return m.describeGroup().State == "Dead" })
}

func TestACommitInATransactionIsFencedByItsGroupAndByItsCoordinator(t *testing.T) {
	t.Parallel()
	r := start(t, fewPartitions...)
	r.create("t")
	m, p := r.newMember("g", "t").settle(), r.newTxnProducer("p")
	commit := func(memberID string, generation int32) int16 {
		return r.ask(&kmsg.TxnOffsetCommitRequest{
			Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: m.group, MemberID: memberID, Generation: generation,
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "t", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 7}}}},
		}).(*kmsg.TxnOffsetCommitResponse).Topics[0].Partitions[0].ErrorCode
	}
	expectCode(t, "before AddOffsetsToTxn", commit(m.id, m.generation), kerr.InvalidTxnState)
	p.commitOffset(m, 1) // names no member
	expectCode(t, "a stranger", commit("stranger", m.generation), kerr.UnknownMemberID)
	m.join() // the rebalance waits for its assignment
	expectCode(t, "the last generation", commit(m.id, m.generation-1), kerr.IllegalGeneration)
	expectCode(t, "during the rebalance", commit(m.id, m.generation), nil)
	expectCode(t, "EndTxn", p.end(true), nil)
	if got := m.stableOffset(); got != unstable && got != "7" {
		t.Errorf("just after EndTxn, the stable offset is %s", got)
	}
	p.awaitState("CompleteCommit")
	equal(t, "the stable offset", m.stableOffset(), "7")
	expectCode(t, "after the marker", commit(m.id, m.generation), kerr.InvalidTxnState)
	p.commitOffset(m, 8)
	r.newTxnProducer("p")
	equal(t, "the stable offset after InitProducerId", m.stableOffset(), "7")
	expectCode(t, "a fenced producer", commit(m.id, m.generation), kerr.InvalidProducerEpoch)
}
