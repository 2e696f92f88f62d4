package kafkaclient

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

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

// EpochEnds asks the leader at addr, and has an answer to each question. It takes a connection of its own, since
// Sarama has no OffsetForLeaderEpoch request and can't set a fetch's LastFetchedEpoch.
func (a Access) EpochEnds(ctx context.Context, addr string, questions map[Partition]EpochQuestion) map[Partition]EpochEnd {
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	for p, q := range questions {
		at := slices.IndexFunc(request.Topics, func(t kmsg.OffsetForLeaderEpochRequestTopic) bool { return t.Topic == p.Topic })
		if at < 0 {
			at, request.Topics = len(request.Topics), append(request.Topics, kmsg.OffsetForLeaderEpochRequestTopic{Topic: p.Topic})
		}
		request.Topics[at].Partitions = append(request.Topics[at].Partitions,
			kmsg.OffsetForLeaderEpochRequestTopicPartition{Partition: p.Number, LeaderEpoch: q.Epoch, CurrentLeaderEpoch: q.Current})
	}
	response, err := a.askOnce(ctx, addr, request)
	unanswered := EpochEnd{Epoch: NoEpoch, Err: sarama.ErrIncompleteResponse}
	if errors.Is(err, sarama.ErrUnsupportedVersion) {
		unanswered.Err = nil
	} else if err != nil {
		unanswered.Err = fmt.Errorf("broker %s: %w", addr, err)
	}
	ends := map[Partition]EpochEnd{}
	for p := range questions {
		ends[p] = unanswered
	}
	if err == nil {
		for _, t := range response.(*kmsg.OffsetForLeaderEpochResponse).Topics {
			for _, p := range t.Partitions {
				ends[Partition{t.Topic, p.Partition}] = EpochEnd{p.LeaderEpoch, p.EndOffset, Refusal(sarama.KError(p.ErrorCode))}
			}
		}
	}
	return ends
}

// askOnce connects and logs in for one request. It returns sarama.ErrUnsupportedVersion if the broker lacks that.
func (a Access) askOnce(ctx context.Context, addr string, request kmsg.Request) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	conn, err := a.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	plain := plainConn{conn}
	served, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, plain)
	if err != nil {
		return nil, err
	}
	if version := plainVersions[kmsg.Key(request.Key())]; !slices.ContainsFunc(served.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool {
		return api.ApiKey == request.Key() && api.MinVersion <= version && version <= api.MaxVersion
	}) {
		return nil, sarama.ErrUnsupportedVersion
	}
	if a.Login != nil {
		if err := a.Login.Perform(ctx, plain); err != nil {
			return nil, err
		}
	}
	return plain.Request(ctx, request)
}

// plainVersions have no tagged fields, and Kafka serves them from 2.3 on.
var plainVersions = map[kmsg.Key]int16{kmsg.ApiVersions: 0, kmsg.SASLHandshake: 1, kmsg.SASLAuthenticate: 1, kmsg.OffsetForLeaderEpoch: 3}

// plainConn is a kmsg.Requestor for plainVersions, one request at a time. Only the context of Dial interrupts it.
type plainConn struct{ net.Conn }

func (c plainConn) Request(_ context.Context, request kmsg.Request) (kmsg.Response, error) {
	const correlationBytes, maxResponseBytes = 4, 16 << 20
	request.SetVersion(plainVersions[kmsg.Key(request.Key())])
	if _, err := c.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)).AppendRequest(nil, request, 0)); err != nil {
		return nil, err
	}
	var size uint32
	if err := binary.Read(c, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size < correlationBytes || size > maxResponseBytes {
		return nil, fmt.Errorf("the answer to %s claims %d bytes", kmsg.NameForKey(request.Key()), size)
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(c, frame); err != nil {
		return nil, err
	}
	response := request.ResponseKind()
	return response, response.ReadFrom(frame[correlationBytes:])
}
