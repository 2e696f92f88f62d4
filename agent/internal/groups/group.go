package groups

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
)

// group is a coordinator's account of a group.
type group struct {
	Group         string   `json:"group"`
	State         string   `json:"state"`
	Strategy      string   `json:"assignment_strategy"`
	Coordinator   string   `json:"coordinator"`
	CoordinatorID int32    `json:"coordinator_id"`
	Members       []member `json:"members"`
	Offsets       []offset `json:"offsets"`
}

type member struct {
	ID         string             `json:"consumer_id"`
	InstanceID string             `json:"group_instance_id,omitempty"`
	Host       string             `json:"host"`
	ClientID   string             `json:"client_id"`
	Assignment map[string][]int32 `json:"assignment"`
}

// inspect returns a group without its offsets. One that does not exist is dead.
func (a *Admin) inspect(ctx context.Context, name string) (g group, err error) {
	err = a.askCoordinator(ctx, name, func(broker *sarama.Broker) error {
		g = group{Group: name, Members: []member{}, Offsets: []offset{}}
		if err := g.readClassic(broker); err != nil || g.State != dead {
			return err
		}
		return g.readModern(broker)
	})
	if err != nil {
		return g, err
	}
	slices.SortFunc(g.Members, func(a, b member) int { return strings.Compare(a.ID, b.ID) })
	coordinator, err := a.cluster.Coordinator(ctx, name)
	g.Coordinator, g.CoordinatorID = coordinator.Addr, coordinator.ID
	return g, err
}

func (g *group) readClassic(broker *sarama.Broker) error {
	response, err := broker.DescribeGroups(&sarama.DescribeGroupsRequest{Version: 5, Groups: []string{g.Group}})
	if err != nil {
		return err
	}
	if len(response.Groups) != 1 {
		return sarama.ErrIncompleteResponse
	}
	described := response.Groups[0]
	if described.Err != sarama.ErrNoError {
		return described.Err
	}
	if !ofConsumers(described.ProtocolType) {
		return fmt.Errorf("its members are of type %q, not consumers: %w", described.ProtocolType, sarama.ErrInconsistentGroupProtocol)
	}
	g.State, g.Strategy = described.State, described.Protocol
	for id, m := range described.Members {
		var share map[string][]int32
		// What a group's leader wrote is opaque to the broker. A member with nonsense there is still a member.
		if assignment, err := m.GetMemberAssignment(); err == nil && assignment != nil {
			share = assignment.Topics
		}
		g.add(member{ID: id, Host: m.ClientHost, ClientID: m.ClientId}, m.GroupInstanceId, share)
	}
	return nil
}

// readModern finds a group of Kafka 4's consumer protocol, which DescribeGroups calls dead.
func (g *group) readModern(broker *sarama.Broker) error {
	response, err := broker.ConsumerGroupDescribe(&sarama.ConsumerGroupDescribeRequest{GroupIDs: []string{g.Group}})
	if err == nil && len(response.Groups) != 1 {
		err = sarama.ErrIncompleteResponse
	}
	if err == nil {
		err = kafkaclient.Refusal(response.Groups[0].ErrorCode)
	}
	if errors.Is(err, sarama.ErrUnsupportedVersion) || errors.Is(err, sarama.ErrGroupIDNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	described := response.Groups[0]
	g.State, g.Strategy = described.GroupState, described.AssignorName
	for _, m := range described.Members {
		share := map[string][]int32{}
		for _, topic := range m.Assignment.TopicPartitions {
			share[topic.TopicName] = topic.Partitions
		}
		g.add(member{ID: m.MemberID, Host: m.ClientHost, ClientID: m.ClientID}, m.InstanceID, share)
	}
	return nil
}

func (g *group) add(m member, instanceID *string, share map[string][]int32) {
	if instanceID != nil {
		m.InstanceID = *instanceID
	}
	m.Assignment = map[string][]int32{}
	for topic, numbers := range share {
		if len(numbers) > 0 {
			m.Assignment[topic] = slices.Sorted(slices.Values(numbers))
		}
	}
	g.Members = append(g.Members, m)
}
