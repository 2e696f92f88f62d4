package broker_test

import (
	"log/slog"
	"os"
	"testing"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/controller"
	"github.com/millrace/millrace/broker/internal/peer"
)

// askAsBroker sends what another member would, whose request was delayed or whose metadata differs.
func (r *rig) askAsBroker(kind peer.Kind, request map[string]any, reply any) {
	r.t.Helper()
	node, err := peer.New(peer.Config{ID: 9, Members: r.config.Members, Secret: r.config.Secret, Protocols: controller.Protocols, Logger: slog.New(slog.DiscardHandler)})
	must(r.t, err)
	defer node.Close()
	must(r.t, node.Call(r.t.Context(), r.config.ID, kind, request, reply))
}

// repeatFirstMarker sends the commit of a coordinator's first transaction once more.
func (r *rig) repeatFirstMarker(p *txnProducer, topicID uuid.UUID) int16 {
	r.t.Helper()
	var codes []int16
	r.askAsBroker(peer.KindMarkers, map[string]any{
		"producer_id": p.id, "producer_epoch": p.epoch, "coordinator_epoch": 0, "commit": true, "serial": 1,
		"partitions": []map[string]any{{"topic": "t", "topic_id": topicID, "index": 0, "leader_epoch": 0}},
	}, &codes)
	return codes[0]
}

// afterOneCommit returns a broker on which a producer has committed a record to the topic "t".
func afterOneCommit(t *testing.T) (r *rig, p *txnProducer, topicID uuid.UUID) {
	r = startCluster(t, 1, fewPartitions...).any()
	r.create("t", "segment.bytes=1024")
	p = r.newTxnProducer("p")
	p.write(r.conn, "t", "committed")
	p.finish(true)
	return r, p, r.describe("t", false).TopicID
}

func TestALateMarkerOfADeletedTopicEndsNothingInItsNamesake(t *testing.T) {
	t.Parallel()
	r, p, deleted := afterOneCommit(t)
	expectCode(t, "the deletion", r.tryDelete("t"), nil)
	r.create("t")
	p.write(r.conn, "t", "aborted")
	expectCode(t, "the late marker", r.repeatFirstMarker(p, deleted), kerr.UnknownTopicID)
	p.finish(false)
	r.awaitCommitted("t", "")
}

func TestALateMarkerEndsNothingInALogThatWasOpenedAnew(t *testing.T) {
	t.Parallel()
	r, p, topicID := afterOneCommit(t)
	other := r.newTxnProducer("other")
	other.write(r.conn, "t", "x")
	other.finish(false)
	p.write(r.conn, "t", padded("aborted", 900))
	must(t, os.Remove(files(t, r.config, "topics/t.*/0/*/aborts")[0]))
	expectCode(t, "a fetch without the list", fetched(r.ask(committedFetch(0))).ErrorCode, kerr.KafkaStorageError)
	eventually(t, "the list to be rebuilt", func() bool { return r.abortsFrom(2) == "<nil> [2]" })

	expectCode(t, "the late marker", r.repeatFirstMarker(p, topicID), nil)
	p.finish(false)
	r.awaitCommitted("t", "committed")
}

// Its marker would go to the topic that it knows, and the transaction would hang in the other.
func TestACoordinatorPermitsNoWriteToATopicThatItKnowsOnlyByName(t *testing.T) {
	t.Parallel()
	r, p, known := afterOneCommit(t)
	expectCode(t, "adding the topic", p.add("t"), nil)
	var reply struct{ Codes []int16 }
	r.askAsBroker(peer.KindVerify, map[string]any{
		"transactional_id": []byte(p.name), "producer_id": p.id, "producer_epoch": p.epoch,
		"partitions": []map[string]any{{"topic": "t", "topic_id": known, "index": 0}, {"topic": "t", "topic_id": uuid.New(), "index": 0}},
	}, &reply)
	expectCode(t, "the topic that it knows", reply.Codes[0], nil)
	expectCode(t, "one that was made anew", reply.Codes[1], kerr.UnknownTopicID)
}
