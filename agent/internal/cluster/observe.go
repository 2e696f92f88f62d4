package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/kafkaclient"
)

var errNoController = pending{errors.New("the cluster has no controller"), true}

// watch calls step with a fresh state, until it returns anything but a pending error.
func (a *Admin) watch(ctx context.Context, step func(*state) error) error {
	return a.persist(ctx, func() error {
		s, err := a.observe(ctx)
		if err != nil {
			return err
		}
		return step(s)
	})
}

// look returns the present state.
func (a *Admin) look(ctx context.Context) (s *state, err error) {
	err = a.watch(ctx, func(seen *state) error { s = seen; return nil })
	return s, err
}

// observe asks for the moves first. The other way round, one that ended in between would leave its old and new
// replicas looking like the partition's own.
func (a *Admin) observe(ctx context.Context) (*state, error) {
	moves, err := listMoves(ctx, a, a.target.RequestMillis())
	if err != nil {
		return nil, err
	}
	s, err := a.survey(ctx)
	if err != nil {
		return nil, err
	}
	if s.controller == none {
		return nil, errNoController
	}
	s.addMoves(moves)
	return s, nil
}

type moveStatus = kmsg.ListPartitionReassignmentsResponseTopicPartition

func listMoves(ctx context.Context, broker kmsg.Requestor, timeoutMillis int32) (map[PartitionID]moveStatus, error) {
	request := kmsg.NewPtrListPartitionReassignmentsRequest()
	request.TimeoutMillis = timeoutMillis
	response, err := request.RequestWith(ctx, broker)
	if errors.Is(err, kafkaclient.ErrUnsupported) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	moves := map[PartitionID]moveStatus{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			moves[PartitionID{topic.Topic, p.Partition}] = p
		}
	}
	return moves, refusal(response.ErrorCode, response.ErrorMessage)
}

func (s *state) addMoves(moves map[PartitionID]moveStatus) {
	for i := range s.partitions {
		p := &s.partitions[i]
		if move, ok := moves[p.PartitionID]; ok {
			p.moving, p.Replicas, p.Adding, p.Removing = true, move.Replicas, move.AddingReplicas, move.RemovingReplicas
		}
	}
}

// survey returns the state without its moves, which a broker can tell also when there is no controller.
func (a *Admin) survey(ctx context.Context) (*state, error) { return survey(ctx, a, a.learn) }

// survey passes the address of each member that is up to learn.
func survey(ctx context.Context, broker kmsg.Requestor, learn func(addr string)) (*state, error) {
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	s := &state{id: orEmpty(metadata.ClusterID), controller: metadata.ControllerID}
	for _, b := range metadata.Brokers {
		s.addMember(member{b.NodeID, address(b.Host, b.Port), orEmpty(b.Rack), true})
		learn(address(b.Host, b.Port))
	}
	if err := s.addCluster(ctx, broker); err != nil {
		return nil, err
	}
	for _, topic := range metadata.Topics {
		if err := s.addTopic(topic); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(s.members, func(a, b member) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(s.partitions, func(a, b partition) int { return a.compare(b.PartitionID) })
	return s, nil
}

// addCluster adds the members that are down; before Kafka 4.0, only those that hold a replica can be known. It also
// corrects the controller, since Metadata names some broker for admin requests even when there is none.
func (s *state) addCluster(ctx context.Context, broker kmsg.Requestor) error {
	request := kmsg.NewPtrDescribeClusterRequest()
	request.IncludeFencedBrokers = true
	response, err := request.RequestWith(ctx, broker)
	if errors.Is(err, kafkaclient.ErrUnsupported) {
		return nil
	}
	if err != nil {
		return err
	}
	s.controller = response.ControllerID
	for _, b := range response.Brokers {
		s.addMember(member{b.NodeID, address(b.Host, b.Port), orEmpty(b.Rack), false})
	}
	return refusal(response.ErrorCode, response.ErrorMessage)
}

func (s *state) addMember(m member) {
	if _, known := s.member(m.ID); !known {
		s.members = append(s.members, m)
	}
}

func (s *state) addTopic(topic kmsg.MetadataResponseTopic) error {
	name := orEmpty(topic.Topic)
	if err := refusal(topic.ErrorCode, nil); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return fmt.Errorf("describe topic %q: %w", name, err)
	}
	for _, p := range topic.Partitions {
		for _, id := range p.Replicas {
			s.addMember(member{ID: id})
		}
		if !s.isUp(p.Leader) {
			p.Leader = none
		}
		s.partitions = append(s.partitions, partition{
			PartitionID: PartitionID{name, p.Partition}, Leader: p.Leader, Replicas: p.Replicas, ISR: append([]int32{}, p.ISR...),
			internal: topic.IsInternal,
		})
	}
	return nil
}

func address(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
