package transactor

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/peer"
)

// target is a partition as one broker names it to another. A transaction knows its topics only by name, and
// either broker may not have heard that one was deleted and made anew.
type target struct {
	Topic   string    `json:"topic"`
	TopicID uuid.UUID `json:"topic_id"` // a sender may leave it out
	Index   int32     `json:"index"`
}

func (t target) name() partition.Name { return partition.Name{Topic: t.Topic, Index: t.Index} }

// check refuses a target unless it is the partition that this broker knows by its name.
func (t target) check(known metadata.PartitionID) error {
	if t.TopicID != uuid.Nil && t.TopicID != known.Topic {
		return kerr.UnknownTopicID
	}
	return nil
}

// ask calls handle if the request is for this broker, and otherwise has the other broker call it.
func ask[Request, Reply any](
	ctx context.Context, self, to int32, links *peer.Pool, kind peer.Kind,
	handle func(context.Context, peer.Greeting, Request) (Reply, error), request Request,
) (reply Reply, err error) {
	if to == self {
		return handle(ctx, peer.Greeting{}, request)
	}
	err = links.Call(ctx, to, kind, request, &reply)
	return reply, err
}

// errorAt returns one partition's result, of a request that may have failed as a whole.
func errorAt(codes []int16, i int, failed error) error {
	switch {
	case failed != nil:
		return failed
	case i >= len(codes):
		return fmt.Errorf("the reply has only %d results", len(codes))
	}
	return kerr.ErrorForCode(codes[i])
}
