package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/replica"
)

// writeTxnMarkers lets an operator abort a transaction that hangs, as kafka-transactions.sh does. It
// commits nothing: coordinators send their markers through the cluster port.
func (s *session) writeTxnMarkers(req *kmsg.WriteTxnMarkersRequest) kmsg.Response {
	ctx, cancel := context.WithTimeout(context.Background(), minFsyncWait)
	defer cancel()
	resp := kmsg.NewPtrWriteTxnMarkersResponse()
	for _, m := range req.Markers {
		marker := kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID}
		for _, t := range m.Topics {
			topic := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic}
			for _, index := range t.Partitions {
				code := refusal.Code(s.abortByHand(ctx, m, t.Topic, index))
				topic.Partitions = append(topic.Partitions, kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: index, ErrorCode: code})
			}
			marker.Topics = append(marker.Topics, topic)
		}
		resp.Markers = append(resp.Markers, marker)
	}
	return resp
}

func (s *session) abortByHand(ctx context.Context, m kmsg.WriteTxnMarkersRequestMarker, topic string, index int32) error {
	if m.Committed || !s.allowed(toActAsBroker, theCluster) && s.need(toAlter, theCluster) != nil {
		return kerr.ClusterAuthorizationFailed
	}
	target, err := s.Replicas.Get(topic, index)
	if err != nil {
		return err
	}
	if err := checkCoordinatorEpoch(target, m); err != nil {
		return err
	}
	receipt, err := target.Abort(m.ProducerID, m.ProducerEpoch, time.Now())
	if err != nil {
		return err
	}
	return receipt.Await(ctx)
}

// checkCoordinatorEpoch refuses an abort that rests on an old description of the producer. A higher epoch is
// taken but not stored, so that a slip of the operator's cannot fence the real coordinator.
func checkCoordinatorEpoch(target *replica.Replica, m kmsg.WriteTxnMarkersRequestMarker) error {
	producers, err := target.Producers()
	for _, p := range producers {
		if p.ID == m.ProducerID && p.Epoch == m.ProducerEpoch && p.CoordinatorEpoch > m.CoordinatorEpoch {
			return kerr.TransactionCoordinatorFenced
		}
	}
	return err
}
