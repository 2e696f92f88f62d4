package api

import (
	"errors"
	"slices"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// metadata describes brokers and topics. An empty list means all topics in version 0, and none
// later, where null means all. A topic that it creates is described at once, ready for use.
func (s *Service) metadata(req *kmsg.MetadataRequest) kmsg.Response {
	image := s.Controller.Image()
	resp := kmsg.NewPtrMetadataResponse()
	resp.ClusterID, resp.ControllerID = &image.ClusterID, s.controllerID(image)
	for _, id := range image.BrokerIDs() {
		if b := image.Brokers[id]; b.Active() {
			resp.Brokers = append(resp.Brokers, describeBroker(b))
		}
	}
	if req.Topics == nil || req.Version == 0 && len(req.Topics) == 0 {
		for _, topic := range image.SortedTopics() {
			resp.Topics = append(resp.Topics, describeTopic(image, topic))
		}
		return resp
	}
	mayCreate := s.Replicas.InForce().AutoCreateTopics && (req.Version < 4 || req.AllowAutoTopicCreation)
	seen := map[topicRef]bool{}
	for _, asked := range req.Topics {
		if ref := refTo(asked.Topic, asked.TopicID); !seen[ref] {
			seen[ref] = true
			resp.Topics = append(resp.Topics, s.describeAsked(image, ref, mayCreate))
		}
	}
	return resp
}

// controllerID is where clients send admin requests. Any broker takes them, so while there is no
// controller it names this one.
func (s *Service) controllerID(image *metadata.Image) int32 {
	if id := s.Controller.Leader(); image.Brokers[id].Active() {
		return id
	}
	return s.BrokerID
}

// topicRef names a topic by its id or, if that is zero, by its name.
type topicRef struct {
	name string
	id   uuid.UUID
}

func refTo(name *string, id uuid.UUID) topicRef {
	if name == nil || id != uuid.Nil {
		return topicRef{id: id}
	}
	return topicRef{name: *name}
}

func (ref topicRef) find(image *metadata.Image) (*metadata.Topic, error) {
	if ref.id != uuid.Nil {
		if topic := image.TopicByID(ref.id); topic != nil {
			return topic, nil
		}
		return nil, refusal.New(kerr.UnknownTopicID, "no topic has the id %s", ref.id)
	}
	if topic := image.Topics[ref.name]; topic != nil {
		return topic, nil
	}
	return nil, refusal.New(kerr.UnknownTopicOrPartition, "there is no topic %q", ref.name)
}

func (s *Service) describeAsked(image *metadata.Image, ref topicRef, mayCreate bool) kmsg.MetadataResponseTopic {
	topic, err := ref.find(image)
	if err != nil && ref.id == uuid.Nil {
		if badName := metadata.CheckName(ref.name); badName != nil {
			err = badName
		} else if mayCreate {
			topic, err = s.autoCreate(ref)
		}
	}
	if err == nil {
		return describeTopic(image, topic)
	}
	out := kmsg.NewMetadataResponseTopic()
	out.ErrorCode, out.TopicID = refusal.Code(err), ref.id
	if ref.id == uuid.Nil {
		out.Topic = &ref.name
	}
	return out
}

func (s *Service) autoCreate(ref topicRef) (*metadata.Topic, error) {
	if ref.name == metadata.OffsetsTopic {
		topic, err := s.Groups.Ensure()
		if err != nil {
			return nil, kerr.LeaderNotAvailable
		}
		return topic, nil
	}
	defer s.spreadSince(s.Controller.Image())
	topic, err := s.createTopic(kmsg.CreateTopicsRequestTopic{Topic: ref.name, NumPartitions: -1, ReplicationFactor: -1}, false)
	switch {
	case errors.Is(err, kerr.TopicAlreadyExists): // another client was quicker
		return ref.find(s.Controller.Image())
	case errors.Is(err, kerr.RequestTimedOut), errors.Is(err, kerr.InvalidReplicationFactor) && s.defaultCopies() <= s.Controller.Members():
		// The controller is changing, or members have yet to join. On this code clients ask again.
		return nil, refusal.New(kerr.LeaderNotAvailable, "%v", err)
	case err != nil: // the reply has no room for the reason
		s.Logger.Warn("cannot create a topic that a client asked for", "topic", ref.name, "error", err)
	}
	return topic, err
}

func describeBroker(b metadata.Broker) kmsg.MetadataResponseBroker {
	out := kmsg.MetadataResponseBroker{NodeID: b.ID, Host: b.Host, Port: b.Port}
	if b.Rack != "" {
		out.Rack = &b.Rack
	}
	return out
}

func describeTopic(image *metadata.Image, topic *metadata.Topic) kmsg.MetadataResponseTopic {
	out := kmsg.NewMetadataResponseTopic()
	out.Topic, out.TopicID, out.IsInternal = &topic.Name, topic.ID, metadata.IsInternal(topic.Name)
	for i, p := range topic.Partitions {
		described := kmsg.MetadataResponseTopicPartition{
			Partition: int32(i), Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR,
			OfflineReplicas: slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool { return image.Brokers[id].Active() }),
		}
		if p.Leader == metadata.NoLeader {
			described.ErrorCode = kerr.LeaderNotAvailable.Code
		}
		out.Partitions = append(out.Partitions, described)
	}
	return out
}
