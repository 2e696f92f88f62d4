package metadata

import (
	"errors"
	"slices"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// maxDeletedTopics is the limit on the deletions that an Image remembers.
const maxDeletedTopics = 10_000

// Command is one change to the metadata. Exactly one field is set. Whatever is random is chosen
// by the proposer, so that every member applies a command alike.
type Command struct {
	RegisterBroker     *RegisterBroker     `json:"register_broker,omitempty"`
	CreateTopic        *CreateTopic        `json:"create_topic,omitempty"`
	DeleteTopic        *DeleteTopic        `json:"delete_topic,omitempty"`
	AddPartitions      *AddPartitions      `json:"add_partitions,omitempty"`
	ReserveProducerIDs *ReserveProducerIDs `json:"reserve_producer_ids,omitempty"`
}

// RegisterBroker announces a start of a broker. Each partition that it leads gets a new leader
// epoch, since a crash may have cut records that it wrote under the old one.
type RegisterBroker struct {
	Broker    Broker `json:"broker"`     // its Epoch is assigned here
	ClusterID string `json:"cluster_id"` // names the cluster if it has no name yet
}

// CreateTopic creates a topic with one partition per list of replicas.
type CreateTopic struct {
	Name     string            `json:"name"`
	ID       uuid.UUID         `json:"id"`
	Configs  map[string]string `json:"configs,omitempty"`
	Replicas [][]int32         `json:"replicas"`
}

// DeleteTopic deletes a topic.
type DeleteTopic struct {
	ID uuid.UUID `json:"id"`
}

// AddPartitions adds one partition per list of replicas to a topic that has From partitions.
type AddPartitions struct {
	ID       uuid.UUID `json:"id"`
	From     int       `json:"from"`
	Replicas [][]int32 `json:"replicas"`
}

// ReserveProducerIDs gives its proposer the Count ids below the resulting NextProducerID.
type ReserveProducerIDs struct {
	Count int64 `json:"count"`
}

// Apply returns the image that follows the command at index of the Raft log, or a refusal.
func (im *Image) Apply(c Command, index uint64) (*Image, error) {
	next := im.draft()
	var err error
	switch {
	case c.RegisterBroker != nil:
		err = next.registerBroker(c.RegisterBroker, int64(index))
	case c.CreateTopic != nil:
		err = next.createTopic(c.CreateTopic)
	case c.DeleteTopic != nil:
		err = next.deleteTopic(c.DeleteTopic)
	case c.AddPartitions != nil:
		err = next.addPartitions(c.AddPartitions)
	case c.ReserveProducerIDs != nil:
		next.NextProducerID += c.ReserveProducerIDs.Count
	default:
		err = errors.New("the metadata command is empty")
	}
	if err != nil {
		return nil, err
	}
	return next, nil
}

func (im *Image) registerBroker(c *RegisterBroker, epoch int64) error {
	b := c.Broker
	if known, ok := im.Brokers[b.ID]; ok && known.DirectoryID != b.DirectoryID {
		return refusal.New(kerr.DuplicateBrokerRegistration, "broker %d is registered with data directory %s, and this one is %s", b.ID, known.DirectoryID, b.DirectoryID)
	}
	if im.ClusterID == "" {
		im.ClusterID = c.ClusterID
	}
	b.Epoch = epoch
	im.Brokers[b.ID] = b
	for name, old := range im.Topics {
		t := *old
		t.Partitions = slices.Clone(old.Partitions)
		for i := range t.Partitions {
			if t.Partitions[i].Leader == b.ID {
				t.Partitions[i].LeaderEpoch++
			}
		}
		im.Topics[name] = &t
	}
	return nil
}

func (im *Image) createTopic(c *CreateTopic) error {
	if err := im.CheckNewName(c.Name); err != nil {
		return err
	}
	return im.putGrown(Topic{Name: c.Name, ID: c.ID, Configs: c.Configs}, c.Replicas)
}

func (im *Image) deleteTopic(c *DeleteTopic) error {
	t := im.TopicByID(c.ID)
	if t == nil {
		return refusal.New(kerr.UnknownTopicOrPartition, "the topic is already deleted")
	}
	delete(im.Topics, t.Name)
	kept := im.DeletedTopics[max(0, len(im.DeletedTopics)-maxDeletedTopics+1):]
	im.DeletedTopics = append(slices.Clip(kept), c.ID)
	return nil
}

func (im *Image) addPartitions(c *AddPartitions) error {
	t := im.TopicByID(c.ID)
	if t == nil {
		return refusal.New(kerr.UnknownTopicOrPartition, "the topic was deleted")
	}
	if len(t.Partitions) != c.From {
		return refusal.New(kerr.InvalidPartitions, "topic %q has meanwhile grown to %d partitions", t.Name, len(t.Partitions))
	}
	return im.putGrown(*t, c.Replicas)
}

// putGrown stores t with further partitions.
func (im *Image) putGrown(t Topic, added [][]int32) error {
	if err := im.checkRoom(len(added)); err != nil {
		return err
	}
	t.Partitions = slices.Clip(t.Partitions)
	for _, replicas := range added {
		if err := im.checkReplicas(replicas, t.Partitions); err != nil {
			return err
		}
		t.Partitions = append(t.Partitions, Partition{Replicas: replicas, ISR: replicas, Leader: replicas[0]})
	}
	im.Topics[t.Name] = &t
	return nil
}
