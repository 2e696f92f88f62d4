package metadata

import (
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/settings"
	"github.com/millrace/millrace/internal/placement"
)

var legalName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// CheckName refuses what Kafka does not allow as a topic's name. A name that passes is safe in a path.
func CheckName(name string) error {
	if len(name) > 249 || !legalName.MatchString(name) || name == "." || name == ".." {
		return refusal.New(kerr.InvalidTopicException, `%.300q is no topic name: use 1 to 249 ASCII letters, digits, ".", "_" and "-", and neither "." nor ".."`, name)
	}
	return nil
}

// CheckNewName refuses a name that no new topic may take.
func (im *Image) CheckNewName(name string) error {
	if im.Topics[name] != nil {
		return refusal.New(kerr.TopicAlreadyExists, "Topic '%s' already exists.", name) // scripts match Kafka's words
	}
	if IsInternal(name) {
		return refusal.New(kerr.InvalidTopicException, "the name %q is reserved for the broker's own use", name)
	}
	return CheckName(name)
}

// Place chooses the replicas of count new partitions of topic, which is nil if it is new too.
func (im *Image) Place(topic *Topic, count, copies int) ([][]int32, error) {
	if err := im.checkRoom(count); err != nil && copies > 0 { // Kafka's order of complaints
		return nil, err
	}
	var brokers []placement.Broker
	for _, id := range im.BrokerIDs() {
		brokers = append(brokers, placement.Broker{ID: id, Rack: im.Brokers[id].Rack, Down: !im.Brokers[id].Active()})
	}
	if copies < 1 || copies > len(brokers) {
		return nil, refusal.New(kerr.InvalidReplicationFactor, "the replication factor is %d, but must be from 1 to the number of brokers, %d", copies, len(brokers))
	}
	var own, all [][]int32
	for id, p := range im.Partitions {
		if all = append(all, p.Replicas); topic != nil && id.Topic == topic.ID {
			own = append(own, p.Replicas)
		}
	}
	return placement.Place(brokers, own, all, count, copies), nil
}

func (im *Image) checkRoom(count int) error {
	if count < 1 {
		return refusal.New(kerr.InvalidPartitions, "the number of partitions is %d, but must be at least 1", count)
	}
	if have := im.partitionCount(); count > settings.MaxPartitions-have {
		return refusal.New(kerr.PolicyViolation, "%d more partitions beside the present %d would pass the limit of %d", count, have, settings.MaxPartitions)
	}
	return nil
}

func (im *Image) checkReplicas(replicas []int32) error {
	if len(replicas) == 0 {
		return refusal.New(kerr.InvalidReplicaAssignment, "a partition needs at least one replica")
	}
	for i, id := range replicas {
		if _, ok := im.Brokers[id]; !ok {
			return refusal.New(kerr.InvalidReplicaAssignment, "the assignment names broker %d, which is not registered", id)
		}
		if slices.Contains(replicas[:i], id) {
			return refusal.New(kerr.InvalidReplicaAssignment, "the assignment names broker %d twice for one partition", id)
		}
	}
	return nil
}
