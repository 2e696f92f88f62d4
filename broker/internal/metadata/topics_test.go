package metadata

import (
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestANewPartitionStartsWithTheReplicasThatAreUp(t *testing.T) {
	r := newRig(t, 3)
	r.do(Command{FenceBroker: r.session(1)}, nil)
	r.do(Command{CreateTopic: &CreateTopic{Name: "logs", ID: logs.Topic, Replicas: [][]int32{{2}, {1}}}}, kerr.InvalidReplicaAssignment)
	r.create(1, 2, 3)
	r.wantLeader(2, 2, 3)
}

func TestATopicGrowsOnceAndWithAsManyCopies(t *testing.T) {
	r := newRig(t, 3)
	r.create(1, 2)
	r.do(moveTo(2, 3), nil) // it has three replicas meanwhile
	r.do(Command{AddPartitions: &AddPartitions{logs.Topic, 1, [][]int32{{1, 2, 3}}}}, kerr.InvalidReplicaAssignment)
	grow := Command{AddPartitions: &AddPartitions{logs.Topic, 1, [][]int32{{3, 1}}}}
	r.do(grow, nil)
	r.do(grow, kerr.InvalidPartitions)
}

func TestALateDeletionSparesANewTopicOfTheSameName(t *testing.T) {
	r := newRig(t, 1)
	r.create(1)
	again := Command{CreateTopic: &CreateTopic{Name: "logs", ID: uuid.New(), Replicas: [][]int32{{1}}}}
	r.do(again, kerr.TopicAlreadyExists)
	r.do(Command{DeleteTopic: &DeleteTopic{logs.Topic}}, nil)
	r.do(again, nil)
	r.do(Command{DeleteTopic: &DeleteTopic{logs.Topic}}, kerr.UnknownTopicOrPartition)
	if !slices.Equal(r.DeletedTopics, []uuid.UUID{logs.Topic}) {
		t.Fatalf("%v are known as deleted", r.DeletedTopics)
	}
}
