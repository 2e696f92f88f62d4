package consumer

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// batch has a record at each of the offsets, and spans those from first to last.
func batch(first, last int64, offsets ...int64) *sarama.Records {
	b := &sarama.RecordBatch{Version: 2, FirstOffset: first, LastOffsetDelta: int32(last - first), ProducerID: -1}
	for _, offset := range offsets {
		b.Records = append(b.Records, &sarama.Record{OffsetDelta: offset - first, Value: []byte("v")})
	}
	return &sarama.Records{RecordBatch: b}
}

func transactional(producer, offset int64) *sarama.Records {
	set := batch(offset, offset, offset)
	set.RecordBatch.ProducerID, set.RecordBatch.IsTransactional = producer, true
	return set
}

func marker(producer, offset int64) *sarama.Records {
	set := transactional(producer, offset)
	set.RecordBatch.Control = true
	return set
}

func expectUnpacked(t *testing.T, block *sarama.FetchResponseBlock, from, end int64, isolation sarama.IsolationLevel, wantNext int64, want ...int64) {
	t.Helper()
	records, next := unpack(block, from, end, isolation)
	var got []int64
	for _, record := range records {
		got = append(got, record.Offset)
	}
	if !slices.Equal(got, want) || next != wantNext {
		t.Errorf("got the offsets %v and then %d, want %v and %d", got, next, want, wantNext)
	}
}

func blockOf(sets ...*sarama.Records) *sarama.FetchResponseBlock {
	return &sarama.FetchResponseBlock{RecordsSet: sets}
}

func TestOnlyTheWantedRangeIsUnpacked(t *testing.T) {
	block := blockOf(batch(0, 3, 0, 1, 2, 3), batch(6, 9, 7))
	expectUnpacked(t, block, 2, math.MaxInt64, sarama.ReadCommitted, 10, 2, 3, 7)
	expectUnpacked(t, block, 1, 3, sarama.ReadCommitted, 3, 1, 2)
	expectUnpacked(t, block, 7, 3, sarama.ReadCommitted, 7)
	expectUnpacked(t, blockOf(), 5, math.MaxInt64, sarama.ReadCommitted, 5)
}

func TestAbortedRecordsAndMarkersArePassedOver(t *testing.T) {
	block := blockOf(
		transactional(1, 0), marker(1, 1), transactional(1, 2), transactional(2, 3), marker(1, 4),
		transactional(1, 5), transactional(2, 6), marker(2, 7), marker(1, 8))
	block.AbortedTransactions = []*sarama.AbortedTransaction{{ProducerID: 2, FirstOffset: 3}, {ProducerID: 1, FirstOffset: 2}}
	expectUnpacked(t, block, 0, math.MaxInt64, sarama.ReadCommitted, 9, 0, 5)
	expectUnpacked(t, block, 0, math.MaxInt64, sarama.ReadUncommitted, 9, 0, 2, 3, 5, 6)
}

func TestABatchThatIsCutOffIsFetchedAgain(t *testing.T) {
	cut := batch(5, 9)
	cut.RecordBatch.PartialTrailingRecord = true
	expectUnpacked(t, blockOf(cut), 7, math.MaxInt64, sarama.ReadCommitted, 7)
	expectUnpacked(t, blockOf(cut), 2, math.MaxInt64, sarama.ReadCommitted, 5)
}

func TestABatchMayMixRecordsWithAndWithoutATime(t *testing.T) {
	at := time.UnixMilli(1_700_000_000_000)
	gap := at.Sub(time.UnixMilli(-1))
	if got := timeOf(&sarama.RecordBatch{FirstTimestamp: at}, &sarama.Record{TimestampDelta: -gap}); !got.IsZero() {
		t.Errorf("a record without a time has %v", got)
	}
	if got := timeOf(&sarama.RecordBatch{}, &sarama.Record{TimestampDelta: gap}); !got.Equal(at) {
		t.Errorf("a record after one without a time has %v, want %v", got, at)
	}
}

func TestOldMessageSetsAreUnpacked(t *testing.T) {
	inner := &sarama.MessageSet{Messages: []*sarama.MessageBlock{{Offset: 0, Msg: &sarama.Message{Version: 1}}, {Offset: 1, Msg: &sarama.Message{Version: 1}}}}
	set := &sarama.MessageSet{Messages: []*sarama.MessageBlock{{Offset: 4, Msg: &sarama.Message{}}, {Offset: 6, Msg: &sarama.Message{Version: 1, Set: inner}}}}
	expectUnpacked(t, blockOf(&sarama.Records{MsgSet: set}), 4, math.MaxInt64, sarama.ReadCommitted, 7, 4, 5, 6)
}

// It goes through Sarama's decoder, and so fails if a release renames the field that AfterEmptyBatches reads.
func TestAnAnswerOfOnlyEmptyBatchesMovesTheOffset(t *testing.T) {
	server := sarama.NewMockBroker(t, 1)
	defer server.Close()
	server.SetHandlerByMap(map[string]sarama.MockResponse{"FetchRequest": sarama.NewMockWrapper(&sarama.FetchResponse{
		Version: 10, Blocks: map[string]map[int32]*sarama.FetchResponseBlock{"t": {0: blockOf(batch(3, 8))}},
	})})
	cluster := kafkaclient.Access{}.Cluster(nil, func(config *sarama.Config) { config.ApiVersionsRequest = false })
	defer cluster.Close()
	err := cluster.Ask(t.Context(), server.Addr(), time.Minute, func(broker *sarama.Broker) error {
		response, err := broker.Fetch(&sarama.FetchRequest{Version: 10})
		if err == nil {
			expectUnpacked(t, response.GetBlock("t", 0), 3, math.MaxInt64, sarama.ReadCommitted, 9)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheWindowSettlesWhereAnswersFitTheBudget(t *testing.T) {
	const budget = 2 << 20
	w := newWindow(budget)
	for _, inflation := range []int{1, 100, 3, 1000, 1} {
		for range 20 {
			w.adapt(w.bytes * inflation)
		}
		w.adapt(0) // an idle partition
		if weight := w.bytes * inflation; weight > budget || weight < budget/2 {
			t.Errorf("answers that inflate %d times weigh %d bytes", inflation, weight)
		}
	}
}
