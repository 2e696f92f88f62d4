package metadata

import (
	"slices"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// maxDeletedTopics is the limit on the deletions that an Image remembers.
const maxDeletedTopics = 10_000

// CreateTopic creates a topic with one partition per list of replicas.
type CreateTopic struct {
	Name     string            `json:"name"`
	ID       uuid.UUID         `json:"id"`
	Configs  map[string]string `json:"configs,omitempty"`
	Replicas [][]int32         `json:"replicas"`

	WantedCopies int `json:"wanted_copies,omitempty"` // set for an internal topic, and only for one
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

func (im *Image) createTopic(c *CreateTopic) error {
	if err := im.CheckNewName(c.Name); err != nil && (c.WantedCopies == 0 || im.Topics[c.Name] != nil) {
		return err
	}
	return im.putGrown(Topic{Name: c.Name, ID: c.ID, Configs: c.Configs, WantedCopies: c.WantedCopies}, c.Replicas)
}

func (im *Image) deleteTopic(c *DeleteTopic) error {
	t := im.TopicByID(c.ID)
	if t == nil {
		return refusal.New(kerr.UnknownTopicOrPartition, "the topic is already deleted")
	}
	if IsInternal(t.Name) {
		return errInternal(t)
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
	if IsInternal(t.Name) {
		return errInternal(t)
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
		if len(t.Partitions) > 0 && len(replicas) != t.Partitions[0].Copies() {
			return refusal.New(kerr.InvalidReplicaAssignment, "every partition of a topic needs the same number of replicas")
		}
		if err := im.checkReplicas(replicas); err != nil {
			return err
		}
		isr := slices.DeleteFunc(slices.Clone(replicas), func(id int32) bool { return !im.Brokers[id].Active() })
		if len(isr) == 0 {
			return refusal.New(kerr.InvalidReplicaAssignment, "all of the brokers %v are down", replicas)
		}
		p := Partition{Replicas: replicas, ISR: isr, Emptied: without(replicas, isr...), Leader: isr[0]}
		p.MinISR = im.policyOf(&t).minISR(p.Copies())
		t.Partitions = append(t.Partitions, p)
	}
	im.Topics[t.Name] = &t
	return nil
}
