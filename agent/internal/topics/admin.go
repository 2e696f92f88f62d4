// Package topics does the work of `agent topics`.
package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/agent/internal/kafkacli"
)

// brokerDefault asks the broker for its own number of partitions or replicas.
const brokerDefault = -1

// Request is what the user asked for. Each action reads the fields that concern it.
type Request struct {
	Topic       string           // the topic to create
	Pattern     kafkacli.Pattern // the topics of any other action
	Partitions  int32            // 0: the broker's default
	Replicas    int16            // 0: the broker's default
	Assignment  [][]int32        // the replicas of each partition; nil: the broker chooses
	Filters     []Filter         // describe only partitions that one of them picks
	Configs     map[string]string
	IfNotExists bool
	IfExists    bool
	JSON        bool

	DeleteConfigs   []string
	ExcludeInternal bool
	WithOverrides   bool // describe only topics whose configs differ from the defaults, without partitions
	Warn            func(string)
}

// Admin manages one cluster's topics. Its actions print their results to a writer.
type Admin struct{ cluster sarama.ClusterAdmin }

// Connect connects to a cluster until Close, or until ctx ends.
func Connect(ctx context.Context, target kafkacli.Target) (*Admin, error) {
	client, err := target.Connect(ctx)
	if err != nil {
		return nil, err
	}
	cluster, err := sarama.NewClusterAdminFromClient(client)
	if err != nil {
		_ = client.Close()
		return nil, fmt.Errorf("find the controller: %w", err)
	}
	return &Admin{cluster}, nil
}

// Close closes the connections.
func (a *Admin) Close() { _ = a.cluster.Close() }

// Create creates a topic.
func (a *Admin) Create(out io.Writer, r Request) error {
	detail := sarama.TopicDetail{
		NumPartitions:     cmp.Or(r.Partitions, brokerDefault),
		ReplicationFactor: cmp.Or(r.Replicas, brokerDefault),
		ConfigEntries:     map[string]*string{},
	}
	if r.Assignment != nil {
		detail.ReplicaAssignment = map[int32][]int32{}
		for i, replicas := range r.Assignment {
			detail.ReplicaAssignment[int32(i)] = replicas
		}
	}
	for name, value := range r.Configs {
		detail.ConfigEntries[name] = new(strings.TrimSpace(value))
	}
	err := a.cluster.CreateTopic(r.Topic, &detail, false)
	if r.IfNotExists && errors.Is(err, sarama.ErrTopicAlreadyExists) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("create topic %q: %w", r.Topic, brokersReason(err))
	}
	a.warnOfInert(r.Topic, r)
	_, err = fmt.Fprintf(out, "Created topic %s.\n", r.Topic)
	return err
}

// Alter changes the matching topics' configs, and then raises their number of partitions, which cannot
// be undone. Like Kafka's script, it prints nothing. As there, an assignment covers the present
// partitions too, and is ignored for them.
func (a *Admin) Alter(_ io.Writer, r Request) error {
	return a.changeEach(r, "alter", func(topic *sarama.TopicMetadata) error {
		if err := a.changeConfigs(topic.Name, r); err != nil || r.Partitions == 0 {
			return err
		}
		added := r.Assignment[min(len(topic.Partitions), len(r.Assignment)):]
		return a.cluster.CreatePartitions(topic.Name, r.Partitions, added, false)
	})
}

// Delete deletes the matching topics.
func (a *Admin) Delete(out io.Writer, r Request) error {
	return a.changeEach(r, "delete", func(topic *sarama.TopicMetadata) error {
		if err := a.cluster.DeleteTopic(topic.Name); topic.IsInternal && errors.Is(err, sarama.ErrInvalidRequest) {
			return errors.New("it is the broker's own, and cannot be deleted")
		} else if err != nil {
			return err
		}
		// Kafka says nothing, but a name with a dot may match more than was meant.
		_, err := fmt.Fprintf(out, "Deleted topic %s.\n", topic.Name)
		return err
	})
}

// changeEach goes on past a topic that fails, and reports all that did.
func (a *Admin) changeEach(r Request, verb string, change func(*sarama.TopicMetadata) error) error {
	matches, err := a.findRequired(r)
	if err != nil {
		return err
	}
	var failures []error
	for _, topic := range matches {
		if err := change(topic); err != nil {
			failures = append(failures, fmt.Errorf("%s topic %q: %w", verb, topic.Name, brokersReason(err)))
		}
	}
	return errors.Join(failures...)
}

// find returns the matching topics, sorted by name.
func (a *Admin) find(r Request) ([]*sarama.TopicMetadata, error) {
	all, err := a.cluster.DescribeTopics(nil)
	if err != nil {
		return nil, fmt.Errorf("list topics: %w", err)
	}
	matches := slices.DeleteFunc(all, func(topic *sarama.TopicMetadata) bool {
		return !r.Pattern.Matches(topic.Name) || r.ExcludeInternal && topic.IsInternal
	})
	slices.SortFunc(matches, func(a, b *sarama.TopicMetadata) int { return strings.Compare(a.Name, b.Name) })
	return matches, nil
}

// findRequired is find, where a pattern that matches nothing is an error unless the request allows it.
func (a *Admin) findRequired(r Request) ([]*sarama.TopicMetadata, error) {
	matches, err := a.find(r)
	if err == nil && len(matches) == 0 && r.Pattern.String() != "" && !r.IfExists {
		return nil, fmt.Errorf("topic %q does not exist", r.Pattern)
	}
	return matches, err
}

// brokersReason prefers the broker's own message to Sarama's general text for the error code.
func brokersReason(err error) error {
	var message *string
	if refusal, ok := errors.AsType[*sarama.TopicError](err); ok {
		message = refusal.ErrMsg
	} else if refusal, ok := errors.AsType[*sarama.TopicPartitionError](err); ok {
		message = refusal.ErrMsg
	} else if code, ok := errors.AsType[sarama.KError](err); ok {
		message = new(strings.TrimPrefix(err.Error(), code.Error()+": "))
	}
	if message == nil || *message == "" {
		return err
	}
	return errors.New(*message)
}
