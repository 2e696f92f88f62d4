package api

import (
	"cmp"
	"errors"
	"slices"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// firstMetadataByID is two versions after the request got a place for ids: only here may a reply's topic lack a name.
const firstMetadataByID = 12

// firstListenerNotFound is the version from which clients know the code for a leader that lacks their listener.
const firstListenerNotFound = 6

// metadata describes brokers and topics. An empty list means all topics in version 0, and none
// later, where null means all. A topic that it creates is described at once, ready for use.
func (s *session) metadata(req *kmsg.MetadataRequest) kmsg.Response {
	if req.Version < firstMetadataByID && slices.ContainsFunc(req.Topics, asksByID) {
		return refuseTopicIDs(req)
	}
	image := s.Controller.Image()
	resp := kmsg.NewPtrMetadataResponse()
	resp.ClusterID, resp.ControllerID = &image.ClusterID, s.controllerID(image)
	for _, id := range image.BrokerIDs() {
		if out, listens := s.describeBroker(image.Brokers[id]); listens && image.Brokers[id].Active() {
			resp.Brokers = append(resp.Brokers, out)
		}
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.AuthorizedOperations = s.clusterRights()
	}
	describe := func(topic *metadata.Topic) kmsg.MetadataResponseTopic {
		out := s.describeTopic(image, topic, req.Version)
		if req.IncludeTopicAuthorizedOperations {
			out.AuthorizedOperations = s.rightsOn(theTopic(topic.Name))
		}
		return out
	}
	if req.Topics == nil || req.Version == 0 && len(req.Topics) == 0 {
		for _, topic := range image.SortedTopics() {
			if s.allowed(toDescribe, theTopic(topic.Name)) {
				resp.Topics = append(resp.Topics, describe(topic))
			}
		}
		return resp
	}
	mayCreate := s.Replicas.InForce().AutoCreateTopics && (req.Version < 4 || req.AllowAutoTopicCreation)
	seen := map[topicRef]bool{}
	for _, asked := range req.Topics {
		if ref := refTo(asked.Topic, asked.TopicID); !seen[ref] {
			seen[ref] = true
			if topic, err := s.findOrCreate(image, ref, mayCreate); err == nil {
				resp.Topics = append(resp.Topics, describe(topic))
			} else {
				resp.Topics = append(resp.Topics, ref.refused(err))
			}
		}
	}
	return resp
}

func asksByID(t kmsg.MetadataRequestTopic) bool { return t.Topic == nil || t.TopicID != uuid.Nil }

func refuseTopicIDs(req *kmsg.MetadataRequest) kmsg.Response {
	resp := kmsg.NewPtrMetadataResponse()
	for _, asked := range req.Topics {
		out := kmsg.NewMetadataResponseTopic()
		out.ErrorCode, out.Topic, out.TopicID = kerr.InvalidRequest.Code, asked.Topic, asked.TopicID
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

// controllerID is where clients send admin requests. Any broker takes them, so while there is no
// controller it names this one.
func (s *session) controllerID(image *metadata.Image) int32 {
	id := s.Controller.Leader()
	if _, listens := image.Brokers[id].On(s.listener); listens && image.Brokers[id].Active() {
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

func findTopic(image *metadata.Image, name string) (*metadata.Topic, error) {
	if topic := image.Topics[name]; topic != nil {
		return topic, nil
	}
	return nil, refusal.New(kerr.UnknownTopicOrPartition, "there is no topic %.300q", name)
}

// findVisible tells a caller who may not describe a topic neither whether it exists nor, for an id, its name.
func (s *session) findVisible(image *metadata.Image, ref topicRef) (*metadata.Topic, error) {
	if ref.id == uuid.Nil {
		topic, err := findTopic(image, ref.name)
		return topic, cmp.Or(s.need(toDescribe, theTopic(ref.name)), err)
	}
	topic := s.topicIDs.find(image, ref.id)
	switch {
	case topic == nil:
		return nil, refusal.New(kerr.UnknownTopicID, "no topic has the id %s", ref.id)
	case s.need(toDescribe, theTopic(topic.Name)) != nil:
		return nil, kerr.TopicAuthorizationFailed
	}
	return topic, nil
}

func (s *session) findOrCreate(image *metadata.Image, ref topicRef, mayCreate bool) (*metadata.Topic, error) {
	topic, err := s.findVisible(image, ref)
	if !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return topic, err
	}
	if badName := metadata.CheckName(ref.name); badName != nil || !mayCreate {
		return nil, cmp.Or(badName, err)
	}
	if err := s.needCreate(ref.name); err != nil {
		return nil, err
	}
	return s.autoCreate(ref)
}

func (ref topicRef) refused(err error) kmsg.MetadataResponseTopic {
	out := kmsg.NewMetadataResponseTopic()
	out.ErrorCode, out.TopicID = refusal.Code(err), ref.id
	if ref.id == uuid.Nil {
		out.Topic = &ref.name
	}
	return out
}

func (s *session) autoCreate(ref topicRef) (*metadata.Topic, error) {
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
		return findTopic(s.Controller.Image(), ref.name)
	case errors.Is(err, kerr.RequestTimedOut), errors.Is(err, kerr.InvalidReplicationFactor) && s.defaultCopies() <= s.Controller.Members():
		// The controller is changing, or members have yet to join. On this code clients ask again.
		return nil, refusal.New(kerr.LeaderNotAvailable, "%v", err)
	case err != nil: // the reply has no room for the reason
		s.Logger.Warn("cannot create a topic that a client asked for", "topic", ref.name, "error", err)
	}
	return topic, err
}

// addressOf gives that of the listener that is named as the caller's, if the broker has one.
func (s *session) addressOf(b metadata.Broker) (_ metadata.Address, listens bool) {
	if s.inside {
		return s.Controller.Image().InsideAddress(b), true
	}
	return b.On(s.listener)
}

func (s *session) describeBroker(b metadata.Broker) (_ kmsg.MetadataResponseBroker, listens bool) {
	on, listens := s.addressOf(b)
	out := kmsg.MetadataResponseBroker{NodeID: b.ID, Host: on.Host, Port: on.Port}
	if b.Rack != "" {
		out.Rack = &b.Rack
	}
	return out, listens
}

func (s *session) describeTopic(image *metadata.Image, topic *metadata.Topic, version int16) kmsg.MetadataResponseTopic {
	out := kmsg.NewMetadataResponseTopic()
	out.Topic, out.TopicID, out.IsInternal = &topic.Name, topic.ID, metadata.IsInternal(topic.Name)
	for i, p := range topic.Partitions {
		described := kmsg.MetadataResponseTopicPartition{
			Partition: int32(i), Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR,
			OfflineReplicas: slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool { return image.Brokers[id].Active() }),
		}
		if _, listens := image.Brokers[p.Leader].On(s.listener); p.Leader == metadata.NoLeader || !listens {
			described.Leader, described.ErrorCode = metadata.NoLeader, kerr.LeaderNotAvailable.Code
			if p.Leader != metadata.NoLeader && version >= firstListenerNotFound {
				described.ErrorCode = kerr.ListenerNotFound.Code
			}
		}
		out.Partitions = append(out.Partitions, described)
	}
	return out
}
