package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
)

const (
	// rebalanceTimeout is how long the group may wait for us to join again.
	rebalanceTimeout = 30 * time.Second
	joinTimeout      = rebalanceTimeout + 5*time.Second
)

// strategies are in the order of preference. Round robin spreads topics of one partition too; range is the one
// that other clients offer by default.
var strategies = []sarama.BalanceStrategy{sarama.NewBalanceStrategyRoundRobin(), sarama.NewBalanceStrategyRange()}

// session is one generation of our membership.
type session struct {
	kafkaclient.Membership
	cursors map[kafkaclient.Partition]*cursor
	shape   shape
	// foreign are the topics that only other members read. The group's leader watches those too.
	foreign []string
	heardAt time.Time // when the coordinator last knew us
}

// join replaces the session, once it has the new generation's share and offsets. So the cursors of one
// generation are never committed in the name of another.
func (c *Consumer) join(ctx context.Context) error {
	layout, err := c.cluster.Layout(ctx, c.config.Topics...)
	if err != nil {
		return err
	}
	joined, err := c.enter(ctx, c.config.subscription(layout))
	if err != nil {
		return err
	}
	s := &session{
		Membership: kafkaclient.Membership{Group: c.config.Group, MemberID: joined.MemberId, Generation: joined.GenerationId},
		cursors:    map[kafkaclient.Partition]*cursor{}, shape: shapeOf(layout, c.config.wants),
	}
	request := &sarama.SyncGroupRequest{Version: 4, GroupId: s.Group, MemberId: s.MemberID, GenerationId: s.Generation}
	if joined.LeaderId == joined.MemberId {
		if err := c.assign(ctx, s, joined, request); err != nil {
			return fmt.Errorf("assign partitions: %w", err)
		}
	}
	share, err := c.sync(ctx, request)
	if err != nil {
		return err
	}
	s.heardAt = time.Now()
	return c.takeUp(ctx, s, layout, share)
}

func (c *Consumer) enter(ctx context.Context, topics []string) (joined *sarama.JoinGroupResponse, err error) {
	request := sarama.NewJoinGroupRequest(sarama.V2_8_0_0)
	request.GroupId, request.ProtocolType = c.config.Group, "consumer"
	request.SessionTimeout = int32(c.config.SessionTimeout.Milliseconds())
	request.RebalanceTimeout = int32(rebalanceTimeout.Milliseconds())
	for _, strategy := range strategies {
		if err := request.AddGroupProtocolMetadata(strategy.Name(), &sarama.ConsumerGroupMemberMetadata{Topics: topics}); err != nil {
			return nil, err
		}
	}
	ask := func(broker *sarama.Broker) (err error) {
		request.MemberId = c.memberID
		if joined, err = broker.JoinGroup(request); err != nil {
			return err
		}
		if joined.Err == sarama.ErrNoError || joined.Err == sarama.ErrMemberIdRequired {
			c.memberID = joined.MemberId
		}
		if joined.Err == sarama.ErrInvalidSessionTimeout {
			return fmt.Errorf("a session timeout of %v is outside the broker's group.min.session.timeout.ms and group.max.session.timeout.ms: %w", c.config.SessionTimeout, kafkaclient.Refusal(joined.Err))
		}
		return kafkaclient.Refusal(joined.Err)
	}
	if err = c.ask(ctx, joinTimeout, ask); errors.Is(err, sarama.ErrMemberIdRequired) {
		err = c.ask(ctx, joinTimeout, ask)
	}
	return joined, err
}

// ask is for requests in our name. It forgets an id that the coordinator has forgotten.
func (c *Consumer) ask(ctx context.Context, timeout time.Duration, ask func(*sarama.Broker) error) error {
	err := c.cluster.AskCoordinator(ctx, c.config.Group, timeout, ask)
	if errors.Is(err, sarama.ErrUnknownMemberId) {
		c.memberID = ""
	}
	return err
}

// assign is the leader's duty: it puts every member's share in the request.
func (c *Consumer) assign(ctx context.Context, s *session, joined *sarama.JoinGroupResponse, request *sarama.SyncGroupRequest) error {
	members, err := joined.GetMembers()
	if err != nil {
		return err
	}
	if err := c.addForeignTopics(ctx, s, members); err != nil {
		return err
	}
	plan, err := planFor(joined.GroupProtocol, members, s.shape)
	if err != nil {
		return err
	}
	for id := range members {
		if err := request.AddGroupAssignmentMember(id, &sarama.ConsumerGroupMemberAssignment{Topics: plan[id]}); err != nil {
			return err
		}
	}
	return nil
}

func (c *Consumer) addForeignTopics(ctx context.Context, s *session, members map[string]sarama.ConsumerGroupMemberMetadata) error {
	own, foreign := members[s.MemberID].Topics, map[string]bool{}
	for _, member := range members {
		for _, topic := range member.Topics {
			foreign[topic] = true
		}
	}
	for _, topic := range own {
		delete(foreign, topic)
	}
	if s.foreign = slices.Sorted(maps.Keys(foreign)); len(s.foreign) == 0 {
		return nil
	}
	layout, err := c.cluster.Layout(ctx, s.foreign...)
	maps.Copy(s.shape, shapeOf(layout, func(topic string) bool { return foreign[topic] }))
	return err
}

func planFor(strategy string, members map[string]sarama.ConsumerGroupMemberMetadata, topics shape) (sarama.BalanceStrategyPlan, error) {
	chosen := slices.IndexFunc(strategies, func(s sarama.BalanceStrategy) bool { return s.Name() == strategy })
	if chosen < 0 {
		return nil, fmt.Errorf("the coordinator chose %q, which we did not offer", strategy)
	}
	if len(topics) == 0 {
		return nil, nil
	}
	numbers := map[string][]int32{}
	for name, topic := range topics {
		for number := range int32(topic.partitions) {
			numbers[name] = append(numbers[name], number)
		}
	}
	return strategies[chosen].Plan(members, numbers)
}

func (c *Consumer) sync(ctx context.Context, request *sarama.SyncGroupRequest) (share []kafkaclient.Partition, err error) {
	err = c.ask(ctx, joinTimeout, func(broker *sarama.Broker) error {
		response, err := broker.SyncGroup(request)
		if err != nil {
			return err
		}
		if response.Err != sarama.ErrNoError || len(response.MemberAssignment) == 0 {
			return kafkaclient.Refusal(response.Err)
		}
		assignment, err := response.GetMemberAssignment()
		if err == nil {
			share = kafkaclient.Partitions(assignment.Topics)
		}
		return err
	})
	return share, err
}

// awaitMarks waits for transactions that have an offset pending in the share, as a partition's last owner may have
// left. It sends heartbeats meanwhile, since to join again would make the whole group rebalance.
func (c *Consumer) awaitMarks(ctx context.Context, s *session, share []kafkaclient.Partition) ([]kafkaclient.Mark, error) {
	for {
		marks, err := c.cluster.StableMarks(ctx, s.Group, share, c.callTimeout())
		if !errors.Is(err, sarama.ErrUnstableOffsetCommit) {
			return marks, err
		}
		_ = c.troubles.note(ctx, attending, fmt.Errorf("an open transaction holds the group's offset: %w", err))
		sleep(ctx, retryPause)
		if err := c.heartbeat(ctx, s); err != nil {
			return nil, err
		}
	}
}

// takeUp finds our place in each partition of the share.
func (c *Consumer) takeUp(ctx context.Context, s *session, layout kafkaclient.Layout, share []kafkaclient.Partition) error {
	for _, p := range share {
		if _, known := layout.Topics[p.Topic]; !known {
			return fmt.Errorf("we were given %v: %w", p, sarama.ErrUnknownTopicOrPartition) // it is newer than our metadata
		}
	}
	marks, err := c.awaitMarks(ctx, s, share)
	if err != nil {
		return fmt.Errorf("fetch offsets: %w", err)
	}
	committed := map[kafkaclient.Partition]position{}
	for _, mark := range marks {
		if !isOfFormerTopic(mark, layout) {
			committed[mark.Partition] = storedPosition(mark, layout)
		}
	}
	for _, p := range share {
		stored, found := committed[p]
		if !found {
			stored = at(noOffset)
		}
		s.cursors[p] = c.place(p, streamOf(layout, p), stored)
	}
	c.session = s
	if c.config.Joined != nil && c.config.absent(layout) == nil {
		c.config.Joined(c.config.streams(layout))
	}
	c.config.Log.Info("joined the group", "group", s.Group, "generation", s.Generation, "partitions", len(share))
	return nil
}
