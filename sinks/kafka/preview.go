package kafka

import "github.com/millrace/millrace/pipelines/event"

// Refuses is optional.Judge.
func (s *settings) Refuses(b *event.Batch, i int) error {
	topic, err := s.Topic.Append(nil, b, i)
	if err != nil {
		return err
	}
	return checkTopic(string(topic))
}
