package api

import (
	"cmp"
	"context"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/settings"
)

var errNamedTwice = refusal.New(kerr.InvalidRequest, "the request names this topic more than once")

// createTopics answers when the topics are durable and served. -1 asks for the broker's default
// number of partitions or copies.
func (s *session) createTopics(req *kmsg.CreateTopicsRequest) kmsg.Response {
	resp := kmsg.NewPtrCreateTopicsResponse()
	eachOnce(req.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic }, func(t kmsg.CreateTopicsRequestTopic, err error) {
		out := kmsg.NewCreateTopicsResponseTopic()
		var topic *metadata.Topic
		if err == nil {
			topic, err = s.createTopic(t, req.ValidateOnly)
		}
		if err == nil {
			s.describeCreated(&out, topic)
		}
		out.Topic = t.Topic
		out.ErrorCode, out.ErrorMessage = refusal.Describe(err)
		resp.Topics = append(resp.Topics, out)
	})
	return resp
}

// eachOnce calls do once for each key among items, with errNamedTwice if several have that key.
func eachOnce[Item any, Key comparable](items []Item, key func(Item) Key, do func(Item, error)) {
	counts := make(map[Key]int, len(items))
	for _, item := range items {
		counts[key(item)]++
	}
	for _, item := range items {
		switch count := counts[key(item)]; {
		case count == 1:
			do(item, nil)
		case count > 1:
			do(item, errNamedTwice)
			delete(counts, key(item))
		}
	}
}

func (s *session) createTopic(t kmsg.CreateTopicsRequestTopic, validateOnly bool) (*metadata.Topic, error) {
	image := s.Controller.Image()
	if err := cmp.Or(s.needCreate(t.Topic), image.CheckNewName(t.Topic)); err != nil {
		return nil, err
	}
	configs, err := s.topicConfigs(t)
	if err != nil {
		return nil, err
	}
	replicas, err := s.placeTopic(image, t)
	if err != nil {
		return nil, err
	}
	create := &metadata.CreateTopic{Name: t.Topic, Configs: configs, Replicas: replicas}
	if !validateOnly {
		create.ID = uuid.New()
	}
	if image, err = s.change(metadata.Command{CreateTopic: create}, validateOnly); err != nil {
		return nil, err
	}
	if !validateOnly {
		s.Logger.Info("created a topic", "topic", t.Topic, "partitions", len(replicas))
	}
	return findTopic(image, t.Topic)
}

// change tries a command on the current image first, so that one that is refused costs no fsync.
func (s *session) change(command metadata.Command, validateOnly bool) (*metadata.Image, error) {
	image, err := s.Controller.Image().Apply(command, 0)
	if err != nil || validateOnly {
		return image, err
	}
	return s.Controller.Propose(context.Background(), command)
}

func (s *session) topicConfigs(t kmsg.CreateTopicsRequestTopic) (map[string]string, error) {
	configs := map[string]string{}
	for _, c := range t.Configs {
		if c.Value == nil {
			return nil, refusal.New(kerr.InvalidConfig, "the property %q has no value", c.Name)
		}
		if configs[c.Name] = *c.Value; len(configs) > settings.MaxProperties {
			return nil, refusal.New(kerr.InvalidConfig, "a topic takes at most %d properties", settings.MaxProperties)
		}
	}
	for _, problem := range settings.CheckTopic(configs) {
		if !problem.Warning {
			return nil, refusal.New(kerr.InvalidConfig, "%s", problem.Message)
		}
		s.Logger.Warn(problem.Message, "topic", t.Topic)
	}
	if s.Replicas.InForce().Topic(configs).Cleanup.Compact {
		return configs, s.Controller.Image().RequireProtocol(metadata.GroupsProtocol, "compaction")
	}
	return configs, nil
}

func (s *session) placeTopic(image *metadata.Image, t kmsg.CreateTopicsRequestTopic) ([][]int32, error) {
	if len(t.ReplicaAssignment) == 0 {
		return image.Place(nil, orDefault(int(t.NumPartitions), int(s.Replicas.InForce().NumPartitions)), orDefault(int(t.ReplicationFactor), s.defaultCopies()))
	}
	if t.NumPartitions != -1 || t.ReplicationFactor != -1 {
		return nil, refusal.New(kerr.InvalidRequest, "beside a replica assignment, the number of partitions and the replication factor must be -1")
	}
	replicas := make([][]int32, len(t.ReplicaAssignment))
	for _, a := range t.ReplicaAssignment {
		if a.Partition < 0 || int(a.Partition) >= len(replicas) || replicas[a.Partition] != nil {
			return nil, refusal.New(kerr.InvalidReplicaAssignment, "the assignment must name each partition from 0 to %d once", len(replicas)-1)
		}
		replicas[a.Partition] = a.Replicas
	}
	return replicas, nil
}

func (s *session) defaultCopies() int {
	return s.Replicas.InForce().DefaultCopies(s.Controller.Members())
}

func orDefault(asked, standard int) int {
	if asked == -1 {
		return standard
	}
	return asked
}

func (s *session) describeCreated(out *kmsg.CreateTopicsResponseTopic, topic *metadata.Topic) {
	if out.TopicID = topic.ID; !s.allowed(toDescribeConfigs, theTopic(topic.Name)) {
		out.ConfigErrorCode = kerr.TopicAuthorizationFailed.Code
		return
	}
	out.NumPartitions, out.ReplicationFactor = int32(len(topic.Partitions)), int16(topic.Partitions[0].Copies())
	for _, d := range s.Replicas.InForce().DescribeTopic(topic.Configs, topic.Partitions[0].Copies()) {
		out.Configs = append(out.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: d.Name, Value: &d.Value, Source: int8(d.Sources[0].Origin)})
	}
}
