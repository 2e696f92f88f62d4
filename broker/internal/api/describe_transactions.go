package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// describeTransactions names a transaction's partitions until all of them have their markers.
func (s *session) describeTransactions(req *kmsg.DescribeTransactionsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeTransactionsResponse()
	described := map[string]bool{} // one can be large
	for _, id := range req.TransactionalIDs {
		if !described[id] {
			described[id], resp.TransactionStates = true, append(resp.TransactionStates, s.describeTransaction(id))
		}
	}
	return resp
}

func (s *session) describeTransaction(id string) kmsg.DescribeTransactionsResponseTransactionState {
	if err := s.need(toDescribe, theTransaction(id)); err != nil {
		return kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: refusal.Code(err)}
	}
	status, err := s.Transactions.Describe(id)
	out := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: refusal.Code(err)}
	if err != nil {
		return out
	}
	out.State, out.TimeoutMillis, out.StartTimestamp = status.State.String(), status.TimeoutMs, status.StartedMs
	out.ProducerID, out.ProducerEpoch = status.Producer.ID, status.Producer.Epoch
	for _, t := range status.Topics() {
		if s.allowed(toDescribe, theTopic(t.Topic)) {
			out.Topics = append(out.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: t.Topic, Partitions: t.Partitions})
		}
	}
	return out
}
