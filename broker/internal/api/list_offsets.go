package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/replica"
)

const (
	firstOffsetNotAvailable      = 5
	firstMaxTimestampListOffsets = 7
)

// listOffsets finds the earliest offset, the latest, the first at or after a time, or that of the
// latest timestamp. Where no record matches, the offset is -1 and there is no error. For
// read_committed the log ends at the stable offset.
func (s *session) listOffsets(req *kmsg.ListOffsetsRequest) kmsg.Response {
	resp := kmsg.NewPtrListOffsetsResponse()
	for _, t := range req.Topics {
		topic := kmsg.ListOffsetsResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			out := kmsg.NewListOffsetsResponseTopicPartition()
			found, err := s.lookUp(req, t.Topic, p)
			if out.Partition, out.ErrorCode = p.Partition, refusal.Code(err); err == nil {
				out.Offset, out.Timestamp, out.LeaderEpoch = found.Offset, found.Timestamp, found.LeaderEpoch
			}
			topic.Partitions = append(topic.Partitions, out)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func (s *session) lookUp(req *kmsg.ListOffsetsRequest, topic string, p kmsg.ListOffsetsRequestTopicPartition) (replica.Found, error) {
	if p.Timestamp < replica.MaxTimestamp || p.Timestamp == replica.MaxTimestamp && req.Version < firstMaxTimestampListOffsets {
		return replica.Found{}, kerr.UnsupportedVersion
	}
	source, err := s.replicaFor(toDescribe, topic, p.Partition)
	if err != nil {
		return replica.Found{}, err
	}
	lookUp := source.Lookup
	if req.IsolationLevel == readCommitted {
		lookUp = source.LookupCommitted
	}
	found, err := lookUp(p.Timestamp, p.CurrentLeaderEpoch)
	if errors.Is(err, kerr.OffsetNotAvailable) && req.Version < firstOffsetNotAvailable {
		err = kerr.LeaderNotAvailable
	}
	return found, err
}
