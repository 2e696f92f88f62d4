package topics

import (
	"fmt"
	"slices"
	"strings"

	"github.com/IBM/sarama"
)

// noEffect begins the bundled broker's documentation of a config that it accepts and does not act on.
const noEffect = "No effect: "

// changeConfigs sets and deletes in one step, and leaves the topic's other configs alone.
func (a *Admin) changeConfigs(topic string, r Request) error {
	edits := map[string]sarama.IncrementalAlterConfigsEntry{}
	for name, value := range r.Configs {
		edits[name] = sarama.IncrementalAlterConfigsEntry{Operation: sarama.IncrementalAlterConfigsOperationSet, Value: new(strings.TrimSpace(value))}
	}
	for _, name := range r.DeleteConfigs {
		edits[name] = sarama.IncrementalAlterConfigsEntry{Operation: sarama.IncrementalAlterConfigsOperationDelete}
	}
	if len(edits) == 0 {
		return nil
	}
	a.warnOfUnset(topic, r)
	if err := a.cluster.IncrementalAlterConfig(sarama.TopicResource, topic, edits, false); err != nil {
		return err
	}
	a.warnOfInert(topic, r)
	return nil
}

// warnOfUnset is there because brokers delete any name without complaint, a mistyped one too.
func (a *Admin) warnOfUnset(topic string, r Request) {
	if len(r.DeleteConfigs) == 0 {
		return
	}
	own, ok := a.ownConfigs(topic)
	for _, name := range r.DeleteConfigs {
		if ok && !slices.ContainsFunc(own, func(c sarama.ConfigEntry) bool { return c.Name == name }) {
			r.Warn(fmt.Sprintf("topic %q has no %s of its own to delete", topic, name))
		}
	}
}

func (a *Admin) warnOfInert(topic string, r Request) {
	if len(r.Configs) == 0 {
		return
	}
	own, _ := a.ownConfigs(topic)
	for _, c := range own {
		if _, given := r.Configs[c.Name]; given && c.Documentation != nil && strings.HasPrefix(*c.Documentation, noEffect) {
			r.Warn(fmt.Sprintf("%s has no effect on topic %q: %s", c.Name, topic, strings.Trim(strings.TrimPrefix(*c.Documentation, noEffect), ".")))
		}
	}
}

// ownConfigs is only for warnings, so it may fail: Apache Kafka does not know a new topic at once.
func (a *Admin) ownConfigs(topic string) (own []sarama.ConfigEntry, ok bool) {
	resource := &sarama.ConfigResource{Type: sarama.TopicResource, Name: topic}
	results, err := a.cluster.DescribeConfigs([]*sarama.ConfigResource{resource}, sarama.DescribeConfigsOptions{IncludeDocumentation: true})
	if err != nil || len(results) != 1 || results[0].ErrorCode != sarama.ErrNoError {
		return nil, false
	}
	return slices.DeleteFunc(results[0].Configs, func(c sarama.ConfigEntry) bool { return c.Source != sarama.SourceTopic }), true
}
