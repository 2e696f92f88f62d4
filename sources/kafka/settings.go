// Package kafka is the source that reads Kafka topics as a member of a consumer group.
//
// Its cursor is the group's offsets. Each partition is a stream, in which an event lies from its offset to the
// next. Only for exactly once does it keep anything in the data directory (once.go).
package kafka

import (
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/pipelines/component"
)

// Type returns the "kafka" source type.
func Type() component.Type[component.Source] {
	return component.Type[component.Source]{
		Name: "kafka",
		Settings: func() component.Opener[component.Source] {
			return &settings{StartAt: "beginning", FetchSize: 2 << 20, SessionTimeout: 10 * time.Second, Poll: 5 * time.Second}
		},
	}
}

type settings struct {
	kafkaclient.Endpoint
	Topics         []string       `hcl:"topics"`
	TopicRegex     *wholeName     `hcl:"topic_regex"`
	Group          *string        `hcl:"group,required"`
	StartAt        string         `hcl:"start_at" oneof:"beginning,end"`
	FetchSize      component.Size `hcl:"fetch_size" min:"16KiB" max:"64MiB"`
	SessionTimeout time.Duration  `hcl:"session_timeout" min:"1s" max:"30m"`
	Poll           time.Duration  `hcl:"poll" min:"250ms" max:"1h"`
}

// wholeName is a regular expression that must match all of a name, as in Kafka's consumer.
type wholeName struct{ expression *regexp.Regexp }

func (w *wholeName) UnmarshalText(text []byte) (err error) {
	// Checked alone first: "a)(b" would compile once it is wrapped.
	if _, err = regexp.Compile(string(text)); err == nil {
		w.expression, err = regexp.Compile("^(?:" + string(text) + ")$")
	}
	return err
}

func (s *settings) Check(c component.Checker) {
	s.CheckEndpoint(c, "read from")
	s.checkTopics(c)
	if s.Group != nil && (*s.Group == "" || len(*s.Group) > math.MaxInt16) {
		c.Errorf("group", "a group's name has 1 to %d bytes", math.MaxInt16)
	}
}

func (s *settings) checkTopics(c component.Checker) {
	switch {
	case s.Topics != nil && s.TopicRegex != nil:
		c.Errorf("topic_regex", "set either topics or topic_regex, not both")
	case s.Topics != nil && len(s.Topics) == 0:
		c.Errorf("topics", "list at least one topic")
	case s.Topics == nil && s.TopicRegex == nil:
		c.Errorf("topic_regex", `say what to read: topics = ["logs"], or topic_regex = "logs-.*"`)
	}
	for i, topic := range s.Topics {
		if err := kafkaclient.CheckTopic(topic); err != nil {
			c.Errorf("topics", "%v", err)
		} else if slices.Contains(s.Topics[:i], topic) {
			c.Errorf("topics", "%q is listed twice", topic)
		}
	}
}

func (s *settings) ReadsFrom() (brokers []string, reads func(topic string) bool) {
	return s.Brokers, s.reads
}

func (s *settings) reads(topic string) bool {
	return slices.Contains(s.Topics, topic) || s.TopicRegex != nil && s.TopicRegex.expression.MatchString(topic)
}

func (s *settings) Open(env component.Env) (component.Source, error) {
	cluster, err := s.Cluster(env)
	if err != nil {
		return nil, err
	}
	src := &source{settings: s, env: env, cluster: cluster}
	if env.ExactlyOnce {
		src.readings, err = loadReadings(env, *s.Group)
	}
	return src, err
}
