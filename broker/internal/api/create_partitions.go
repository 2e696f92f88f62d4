package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// createPartitions grows topics to a total number of partitions.
func (s *session) createPartitions(req *kmsg.CreatePartitionsRequest) kmsg.Response {
	resp := kmsg.NewPtrCreatePartitionsResponse()
	eachOnce(req.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic }, func(t kmsg.CreatePartitionsRequestTopic, err error) {
		if err == nil {
			err = s.growTopic(t, req.ValidateOnly)
		}
		out := kmsg.CreatePartitionsResponseTopic{Topic: t.Topic}
		out.ErrorCode, out.ErrorMessage = refusal.Describe(err)
		resp.Topics = append(resp.Topics, out)
	})
	return resp
}

func (s *session) growTopic(t kmsg.CreatePartitionsRequestTopic, validateOnly bool) error {
	if err := s.need(toAlter, theTopic(t.Topic)); err != nil {
		return err
	}
	image := s.Controller.Image()
	topic, err := findTopic(image, t.Topic)
	if err != nil {
		return err
	}
	replicas, err := placeGrowth(image, topic, t)
	if err != nil {
		return err
	}
	_, err = s.change(metadata.Command{AddPartitions: &metadata.AddPartitions{ID: topic.ID, From: len(topic.Partitions), Replicas: replicas}}, validateOnly)
	return err
}

func placeGrowth(image *metadata.Image, topic *metadata.Topic, t kmsg.CreatePartitionsRequestTopic) ([][]int32, error) {
	added := int(t.Count) - len(topic.Partitions)
	switch {
	case added <= 0:
		return nil, refusal.New(kerr.InvalidPartitions, "topic %q has %d partitions, so %d would not be an increase", t.Topic, len(topic.Partitions), t.Count)
	case t.Assignment == nil:
		return image.Place(topic, added, topic.Partitions[0].Copies())
	case len(t.Assignment) != added:
		return nil, refusal.New(kerr.InvalidReplicaAssignment, "%d partitions are added, but the assignment is for %d", added, len(t.Assignment))
	}
	replicas := make([][]int32, added)
	for i, a := range t.Assignment {
		replicas[i] = a.Replicas
	}
	return replicas, nil
}
