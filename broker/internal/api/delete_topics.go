package api

import (
	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/refusal"
)

const firstDeletionDisabledError = 3

// deleteTopics answers when the deletions are durable. The files are removed in the background.
// From version 6 a topic may be named by its id.
func (s *session) deleteTopics(req *kmsg.DeleteTopicsRequest) kmsg.Response {
	for _, name := range req.TopicNames {
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	resp := kmsg.NewPtrDeleteTopicsResponse()
	ref := func(t kmsg.DeleteTopicsRequestTopic) topicRef { return refTo(t.Topic, t.TopicID) }
	eachOnce(req.Topics, ref, func(t kmsg.DeleteTopicsRequestTopic, err error) {
		out := kmsg.DeleteTopicsResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		if err == nil {
			err = s.deleteTopic(req.Version, &out)
		}
		out.ErrorCode, out.ErrorMessage = refusal.Describe(err)
		resp.Topics = append(resp.Topics, out)
	})
	return resp
}

// deleteTopic deletes the topic that out names, and fills in its name or its id.
func (s *session) deleteTopic(version int16, out *kmsg.DeleteTopicsResponseTopic) error {
	switch allowed := s.Replicas.InForce().DeleteTopics; {
	case !allowed && version < firstDeletionDisabledError:
		return kerr.InvalidRequest
	case !allowed:
		return refusal.New(kerr.TopicDeletionDisabled, "delete.topic.enable is false")
	case (out.Topic == nil) == (out.TopicID == uuid.Nil):
		return refusal.New(kerr.InvalidRequest, "give either a topic's name or its id")
	}
	topic, err := s.findVisible(s.Controller.Image(), refTo(out.Topic, out.TopicID))
	if err == nil {
		err = s.need(toDelete, theTopic(topic.Name))
	}
	if err != nil {
		return err
	}
	if _, err := s.change(metadata.Command{DeleteTopic: &metadata.DeleteTopic{ID: topic.ID}}, false); err != nil {
		return err
	}
	s.Logger.Info("deleted a topic", "topic", topic.Name)
	out.Topic, out.TopicID = &topic.Name, topic.ID
	return nil
}
