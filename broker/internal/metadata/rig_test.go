package metadata

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/google/uuid"
)

// rig is an image that follows commands.
type rig struct {
	*Image
	t *testing.T
}

// logs is the only partition of the topic that create makes.
var logs = PartitionID{Topic: uuid.UUID{0xff}}

// newRig returns the brokers from 1 to count.
func newRig(t *testing.T, count int32) *rig {
	r := &rig{&Image{}, t}
	for id := range count {
		r.do(Command{RegisterBroker: start(id + 1)}, nil)
	}
	return r
}

func directoryOf(id int32) uuid.UUID { return uuid.UUID{byte(id)} }

func start(id int32) *RegisterBroker {
	return &RegisterBroker{ClusterID: "test", Broker: Broker{
		ID: id, Incarnation: uuid.New(), DirectoryID: directoryOf(id), Host: "host", Protocols: Versions{1, 1},
	}}
}

// do applies a command as Raft would deliver it. It also requires that the last image stays as it
// was, and that a refusal changes only the index.
func (r *rig) do(c Command, want error) {
	r.t.Helper()
	before := throughJSON(r.t, r.Image)
	next, err := r.Apply(throughJSON(r.t, c), r.Index+1)
	if !errors.Is(err, want) {
		r.t.Fatalf("got the error %v, want %v", err, want)
	}
	if !reflect.DeepEqual(throughJSON(r.t, r.Image), before) {
		r.t.Fatal("a published image was changed")
	}
	if before.Index++; err != nil && !reflect.DeepEqual(throughJSON(r.t, next), before) {
		r.t.Fatal("a refused command changed the image")
	}
	r.Image = next
}

func throughJSON[T any](t *testing.T, value T) (decoded T) {
	data, err := json.Marshal(value)
	if err = errors.Join(err, json.Unmarshal(data, &decoded)); err != nil {
		t.Fatal(err)
	}
	return decoded
}

func (r *rig) create(replicas ...int32) {
	r.t.Helper()
	r.do(Command{CreateTopic: &CreateTopic{Name: "logs", ID: logs.Topic, Replicas: [][]int32{replicas}}}, nil)
}

func (r *rig) partition() Partition { return r.Topics["logs"].Partitions[0] }

func (r *rig) session(id int32) *Session { return &Session{id, r.Brokers[id].Epoch} }

// join has the leader take brokers into the ISR.
func (r *rig) join(ids ...int32) {
	r.t.Helper()
	change := ISRChange{Partition: logs, Epoch: r.partition().Epoch}
	for _, id := range ids {
		change.Add = append(change.Add, *r.session(id))
	}
	r.do(Command{ChangeISRs: &ChangeISRs{*r.session(r.partition().Leader), []ISRChange{change}}}, nil)
}

func (r *rig) want(what string, got []int32, want ...int32) {
	r.t.Helper()
	if !slices.Equal(got, want) {
		r.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) wantLeader(leader int32, isr ...int32) {
	r.t.Helper()
	r.want("leader", []int32{r.partition().Leader}, leader)
	r.want("ISR", slices.Sorted(slices.Values(r.partition().ISR)), isr...)
}
