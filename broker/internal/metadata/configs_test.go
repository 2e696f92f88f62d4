package metadata

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

// upgraded restarts every broker with a release that can change properties.
func (r *rig) upgraded() *rig {
	for _, id := range r.BrokerIDs() {
		r.upgrade(id)
	}
	return r
}

func (r *rig) upgrade(id int32) {
	register := start(id)
	register.Broker.Protocols.Max = GroupsProtocol
	r.do(Command{RegisterBroker: register}, nil)
}

func TestPropertiesChangeOnlyOnceEveryMemberKnowsHow(t *testing.T) {
	r, change := newRig(t, 2), Command{ChangeConfigs: &ChangeConfigs{Broker: 1, To: map[string]string{"num.partitions": "2"}}}
	r.upgrade(1)
	r.do(change, kerr.UnsupportedVersion)
	r.upgrade(2)
	r.do(change, nil)
}

func TestAChangeOfPropertiesThatHaveMovedOnIsRefused(t *testing.T) {
	r := newRig(t, 2).upgraded()
	r.create(1)
	first, second := map[string]string{"a": "1"}, map[string]string{"b": "2"}
	for _, of := range []ChangeConfigs{{Topic: logs.Topic}, {Broker: 2}, {Broker: AllBrokers}} {
		r.do(Command{ChangeConfigs: &ChangeConfigs{of.Topic, of.Broker, nil, first}}, nil)
		r.do(Command{ChangeConfigs: &ChangeConfigs{of.Topic, of.Broker, nil, second}}, kerr.InvalidUpdateVersion)
		r.do(Command{ChangeConfigs: &ChangeConfigs{of.Topic, of.Broker, first, second}}, nil)
	}
	r.do(Command{DeleteTopic: &DeleteTopic{logs.Topic}}, nil)
	r.do(Command{ChangeConfigs: &ChangeConfigs{Topic: logs.Topic, From: second}}, kerr.UnknownTopicOrPartition)
	r.do(Command{RemoveBroker: &RemoveBroker{2}}, nil)
	r.do(Command{ChangeConfigs: &ChangeConfigs{Broker: 2, To: first}}, kerr.InvalidRequest)
	if own := r.Running(2).Own; own != nil {
		t.Errorf("a removed broker leaves %v to its successor", own)
	}
}

func TestTheClustersPropertiesComeBetweenATopicsAndTheControllers(t *testing.T) {
	r := newRig(t, 3).upgraded()
	r.create(1, 2, 3)
	cluster, own := map[string]string{"min.insync.replicas": "3"}, map[string]string{"min.insync.replicas": "2"}
	for _, step := range []struct {
		Command
		want int32
	}{
		{Command{ChangeConfigs: &ChangeConfigs{Broker: AllBrokers, To: cluster}}, 3},
		{Command{SetDefaults: &Defaults{MinISR: 1}}, 3},
		{Command{ChangeConfigs: &ChangeConfigs{Topic: logs.Topic, To: own}}, 2},
		{Command{ChangeConfigs: &ChangeConfigs{Broker: AllBrokers, From: cluster}}, 2},
		{Command{ChangeConfigs: &ChangeConfigs{Topic: logs.Topic, From: own}}, 1},
	} {
		r.do(step.Command, nil)
		r.want("the minimum ISR", []int32{int32(r.partition().MinISR)}, step.want)
	}
}
