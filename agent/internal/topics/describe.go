package topics

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/agent/internal/kafkacli"
	"github.com/millrace/millrace/internal/kafkaclient"
)

type description struct {
	Name              string            `json:"name"`
	ID                string            `json:"id"`
	ReplicationFactor int               `json:"replication_factor"`
	Configs           map[string]string `json:"configs"` // those that differ from Kafka's built-in defaults
	Partitions        []partition       `json:"partitions"`
	minISR            int
}

type partition struct {
	Partition int32   `json:"partition"`
	Leader    int32   `json:"leader"` // -1: none
	Replicas  []int32 `json:"replicas"`
	ISR       []int32 `json:"isr"`
	Adding    []int32 `json:"adding,omitempty"`
	Removing  []int32 `json:"removing,omitempty"`
}

// copies is the replication factor, which leaves out replicas that a move is still filling.
func (p partition) copies() int { return len(p.Replicas) - len(p.Adding) }

type topicMoves = map[int32]*sarama.PartitionReplicaReassignmentsStatus

// List prints the matching topics' names.
func (a *Admin) List(out io.Writer, r Request) error {
	matches, err := a.find(r)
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
	moves, err := a.moves(matches)
	if err != nil {
		return fmt.Errorf("list reassignments: %w", err)
	}
	descriptions := make([]description, len(matches))
	for i, topic := range matches {
		descriptions[i] = describe(topic, configs[topic.Name], moves[topic.Name])
	}
	if r.WithOverrides {
		return report(out, slices.DeleteFunc(descriptions, func(d description) bool { return len(d.Configs) == 0 }), r.JSON, description.headline)
	}
	if len(r.Filters) > 0 {
		return report(out, narrow(descriptions, r.Filters), r.JSON, description.partitionLines)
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

// moves returns the reassignments under way, or none if the cluster can't or won't tell.
func (a *Admin) moves(topics []*sarama.TopicMetadata) (map[string]topicMoves, error) {
	request := &sarama.ListPartitionReassignmentsRequest{TimeoutMs: int32(kafkaclient.RequestTimeout.Milliseconds())}
	for _, topic := range topics {
		var ids []int32
		for _, p := range topic.Partitions {
			ids = append(ids, p.ID)
		}
		request.AddBlock(topic.Name, ids)
	}
	controller, err := a.cluster.Controller()
	if err != nil {
		return nil, err
	}
	response, err := controller.ListPartitionReassignments(request)
	switch {
	case errors.Is(err, sarama.ErrUnsupportedVersion):
		return nil, nil
	case err != nil:
		return nil, err
	case response.ErrorCode != sarama.ErrNoError && response.ErrorCode != sarama.ErrClusterAuthorizationFailed:
		return nil, response.ErrorCode
	}
	return response.TopicStatus, nil
}

func describe(topic *sarama.TopicMetadata, configs []sarama.ConfigEntry, moves topicMoves) description {
	d := description{Name: topic.Name, ID: base64.RawURLEncoding.EncodeToString(topic.Uuid[:]), Configs: map[string]string{}}
	for _, config := range configs {
		if !config.Default {
			d.Configs[config.Name] = config.Value
		}
		if config.Name == "min.insync.replicas" {
			d.minISR, _ = strconv.Atoi(config.Value) // the broker has checked it
		}
	}
	for _, p := range topic.Partitions {
		described := partition{Partition: p.ID, Leader: p.Leader, Replicas: p.Replicas, ISR: append([]int32{}, p.Isr...)}
		if move := moves[p.ID]; move != nil {
			described.Replicas, described.Adding, described.Removing = move.Replicas, move.AddingReplicas, move.RemovingReplicas
		}
		d.Partitions = append(d.Partitions, described)
	}
	slices.SortFunc(d.Partitions, func(a, b partition) int { return cmp.Compare(a.Partition, b.Partition) })
	if len(d.Partitions) > 0 {
		d.ReplicationFactor = d.Partitions[0].copies()
	}
	return d
}

// text lays the topic out as kafka-topics.sh does.
func (d description) text() string { return d.headline() + d.partitionLines() }

func (d description) headline() string {
	var configs []string
	for _, name := range slices.Sorted(maps.Keys(d.Configs)) {
		configs = append(configs, name+"="+d.Configs[name])
	}
	return fmt.Sprintf("Topic: %s\tTopicId: %s\tPartitionCount: %d\tReplicationFactor: %d\tConfigs: %s\n",
		d.Name, d.ID, len(d.Partitions), d.ReplicationFactor, strings.Join(configs, ","))
}

func (d description) partitionLines() string {
	var text strings.Builder
	for _, p := range d.Partitions {
		leader := "none"
		if p.Leader >= 0 {
			leader = strconv.Itoa(int(p.Leader))
		}
		fmt.Fprintf(&text, "\tTopic: %s\tPartition: %d\tLeader: %s\tReplicas: %s\tIsr: %s",
			d.Name, p.Partition, leader, kafkacli.JoinIDs(p.Replicas), kafkacli.JoinIDs(p.ISR))
		if len(p.Adding)+len(p.Removing) > 0 {
			fmt.Fprintf(&text, "\tAdding Replicas: %s\tRemoving Replicas: %s", kafkacli.JoinIDs(p.Adding), kafkacli.JoinIDs(p.Removing))
		}
		text.WriteByte('\n')
	}
	return text.String()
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
