package api

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/txn"
)

// addPartitionsToTxn adds all or none. Versions above 3 are for Kafka's brokers among themselves.
func (s *session) addPartitionsToTxn(ctx context.Context, req *kmsg.AddPartitionsToTxnRequest) kmsg.Response {
	var names []partition.Name
	refused := map[partition.Name]error{}
	for _, t := range req.Topics {
		for _, index := range t.Partitions {
			name := partition.Name{Topic: t.Topic, Index: index}
			if err := s.checkWritable(req.TransactionalID, name); err != nil {
				refused[name] = err
			}
			names = append(names, name)
		}
	}
	var err error = kerr.OperationNotAttempted
	if len(refused) == 0 && s.allowed(toWrite, theTransaction(req.TransactionalID)) {
		err = s.Transactions.Add(ctx, req.TransactionalID, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, names)
	}
	resp := kmsg.NewPtrAddPartitionsToTxnResponse()
	for _, t := range req.Topics {
		out := kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			code := transactionCode(cmp.Or(refused[partition.Name{Topic: t.Topic, Index: index}], err), req.Version >= firstFencedChange)
			out.Partitions = append(out.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: code})
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

func (s *session) checkWritable(transactionalID string, name partition.Name) error {
	if err := s.need(toWrite, theTransaction(transactionalID)); err != nil {
		return err
	}
	if err := s.need(toWrite, theTopic(name.Topic)); err != nil {
		return err
	}
	if metadata.IsInternal(name.Topic) {
		return kerr.InvalidTopicException
	}
	_, _, err := s.Controller.Image().FindPartition(name.Topic, name.Index)
	return err
}
