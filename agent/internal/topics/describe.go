package topics

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/IBM/sarama"
)

type description struct {
	Name              string            `json:"name"`
	ID                string            `json:"id"`
	ReplicationFactor int               `json:"replication_factor"`
	Configs           map[string]string `json:"configs"` // those that differ from Kafka's built-in defaults
	Partitions        []partition       `json:"partitions"`
}

type partition struct {
	Partition int32   `json:"partition"`
	Leader    int32   `json:"leader"` // -1: none
	Replicas  []int32 `json:"replicas"`
	ISR       []int32 `json:"isr"`
}

// List prints the matching topics' names.
func (a *Admin) List(out io.Writer, r Request) error {
	matches, err := a.find(r.Pattern)
	if err != nil {
		return err
	}
	names := make([]string, len(matches))
	for i, topic := range matches {
		names[i] = topic.Name
	}
	return report(out, names, r.JSON, func(name string) string { return name + "\n" })
}

// Describe prints the matching topics' configs and partitions.
func (a *Admin) Describe(out io.Writer, r Request) error {
	matches, err := a.findRequired(r)
	if err != nil {
		return err
	}
	configs, err := a.configs(matches)
	if err != nil {
		return fmt.Errorf("describe configs: %w", err)
	}
	descriptions := make([]description, len(matches))
	for i, topic := range matches {
		descriptions[i] = describe(topic, configs[topic.Name])
	}
	return report(out, descriptions, r.JSON, description.text)
}

func (a *Admin) configs(topics []*sarama.TopicMetadata) (map[string][]sarama.ConfigEntry, error) {
	var resources []*sarama.ConfigResource
	for _, topic := range topics {
		resources = append(resources, &sarama.ConfigResource{Type: sarama.TopicResource, Name: topic.Name})
	}
	results, err := a.cluster.DescribeConfigs(resources, sarama.DescribeConfigsOptions{})
	if err != nil {
		return nil, err
	}
	configs := map[string][]sarama.ConfigEntry{}
	for _, result := range results {
		if result.ErrorCode != sarama.ErrNoError {
			return nil, fmt.Errorf("topic %q: %w", result.Name, result.ErrorCode)
		}
		configs[result.Name] = result.Configs
	}
	return configs, nil
}

func describe(topic *sarama.TopicMetadata, configs []sarama.ConfigEntry) description {
	d := description{Name: topic.Name, ID: base64.RawURLEncoding.EncodeToString(topic.Uuid[:]), Configs: map[string]string{}}
	for _, config := range configs {
		if !config.Default {
			d.Configs[config.Name] = config.Value
		}
	}
	for _, p := range topic.Partitions {
		d.Partitions = append(d.Partitions, partition{p.ID, p.Leader, p.Replicas, append([]int32{}, p.Isr...)})
	}
	slices.SortFunc(d.Partitions, func(a, b partition) int { return cmp.Compare(a.Partition, b.Partition) })
	if len(d.Partitions) > 0 {
		d.ReplicationFactor = len(d.Partitions[0].Replicas)
	}
	return d
}

// text lays the topic out as kafka-topics.sh does.
func (d description) text() string {
	var configs []string
	for _, name := range slices.Sorted(maps.Keys(d.Configs)) {
		configs = append(configs, name+"="+d.Configs[name])
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Topic: %s\tTopicId: %s\tPartitionCount: %d\tReplicationFactor: %d\tConfigs: %s\n",
		d.Name, d.ID, len(d.Partitions), d.ReplicationFactor, strings.Join(configs, ","))
	for _, p := range d.Partitions {
		leader := "none"
		if p.Leader >= 0 {
			leader = strconv.Itoa(int(p.Leader))
		}
		fmt.Fprintf(&text, "\tTopic: %s\tPartition: %d\tLeader: %s\tReplicas: %s\tIsr: %s\n",
			d.Name, p.Partition, leader, joinIDs(p.Replicas), joinIDs(p.ISR))
	}
	return text.String()
}

func joinIDs(ids []int32) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = strconv.Itoa(int(id))
	}
	return strings.Join(texts, ",")
}

func report[Item any](out io.Writer, items []Item, asJSON bool, text func(Item) string) error {
	if asJSON {
		return json.NewEncoder(out).Encode(items)
	}
	for _, item := range items {
		if _, err := io.WriteString(out, text(item)); err != nil {
			return err
		}
	}
	return nil
}
