package kafkaclient

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// EpochEnd is a leader's answer on where an epoch ends in its log.
type EpochEnd struct {
	// Epoch is the one asked for or, if the log lacks that, the last before it. It is NoEpoch if the leader can't tell.
	Epoch  int32
	Offset int64
	Err    error
}

// EpochQuestion asks where Epoch ends. A leader that is not in the epoch Current refuses it, unless that is NoEpoch.
type EpochQuestion struct{ Epoch, Current int32 }

// epochConnLife is far below the time after which brokers end an idle connection, or want a new login.
const epochConnLife = 10 * time.Second

// EpochAsker asks one leader where epochs end. It takes a connection of its own, since Sarama has no
// OffsetForLeaderEpoch request and can't set a fetch's LastFetchedEpoch. Questions in quick succession share that.
// It is for one goroutine.
type EpochAsker struct {
	Access Access
	Leader string

	conn     *Conn
	openedAt time.Time
}

// Ends has an answer to each question. Every call must have the same ctx, which the connection is bound to.
func (a *EpochAsker) Ends(ctx context.Context, questions map[Partition]EpochQuestion) map[Partition]EpochEnd {
	response, err := a.ask(ctx, epochRequest(questions))
	unanswered := EpochEnd{Epoch: NoEpoch, Err: sarama.ErrIncompleteResponse}
	if errors.Is(err, ErrUnsupported) {
		unanswered.Err = nil
	} else if err != nil {
		unanswered.Err = fmt.Errorf("broker %s: %w", a.Leader, err)
	}
	ends := map[Partition]EpochEnd{}
	for p := range questions {
		ends[p] = unanswered
	}
	if err == nil {
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				ends[Partition{t.Topic, p.Partition}] = EpochEnd{p.LeaderEpoch, p.EndOffset, Refusal(sarama.KError(p.ErrorCode))}
			}
		}
	}
	return ends
}

func epochRequest(questions map[Partition]EpochQuestion) *kmsg.OffsetForLeaderEpochRequest {
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	for _, p := range slices.SortedFunc(maps.Keys(questions), Partition.Compare) {
		if count := len(request.Topics); count == 0 || request.Topics[count-1].Topic != p.Topic {
			request.Topics = append(request.Topics, kmsg.OffsetForLeaderEpochRequestTopic{Topic: p.Topic})
		}
		topic, q := &request.Topics[len(request.Topics)-1], questions[p]
		topic.Partitions = append(topic.Partitions,
			kmsg.OffsetForLeaderEpochRequestTopicPartition{Partition: p.Number, LeaderEpoch: q.Epoch, CurrentLeaderEpoch: q.Current})
	}
	return request
}

func (a *EpochAsker) ask(ctx context.Context, request *kmsg.OffsetForLeaderEpochRequest) (*kmsg.OffsetForLeaderEpochResponse, error) {
	if a.Expire(); a.conn == nil {
		conn, err := a.Access.Connect(ctx, a.Leader, ConnConfig{ClientID: clientID, SetupTimeout: dialTimeout, RequestTimeout: RequestTimeout})
		if err != nil {
			return nil, err
		}
		a.conn, a.openedAt = conn, time.Now()
	}
	response, err := request.RequestWith(ctx, a.conn)
	if err != nil && !errors.Is(err, ErrUnsupported) {
		a.Close()
	}
	return response, err
}

// Expire closes a connection that has had its time.
func (a *EpochAsker) Expire() {
	if time.Since(a.openedAt) >= epochConnLife {
		a.Close()
	}
}

// Close closes the connection, if there is one.
func (a *EpochAsker) Close() {
	if a.conn != nil {
		a.conn.Close()
		a.conn = nil
	}
}
