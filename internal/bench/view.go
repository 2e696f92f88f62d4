package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A view is the cluster as one member's metadata describes it.
type view struct {
	brokers    int
	controller int32
	partitions []partitionView // by index; none before the topic exists
}

type partitionView struct {
	leader, preferred, epoch int32
	isr                      []int32 // sorted
}

func (m *member) view(ctx context.Context) (view, error) {
	response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, m.alone())
	if err != nil {
		return view{}, fmt.Errorf("get metadata from broker %d: %w", m.id, err)
	}
	v := view{brokers: len(response.Brokers), controller: response.ControllerID}
	for _, topic := range response.Topics {
		if *topic.Topic != clusterTopic {
			continue
		}
		v.partitions = make([]partitionView, len(topic.Partitions))
		for _, p := range topic.Partitions {
			slices.Sort(p.ISR)
			v.partitions[p.Partition] = partitionView{p.Leader, p.Replicas[0], p.LeaderEpoch, p.ISR}
		}
	}
	return v, nil
}

func (v view) complete() bool { return v.brokers == clusterSize && v.controller > 0 }

func (v view) inSync() bool {
	return v.complete() && len(v.partitions) == clusterPartitions &&
		!slices.ContainsFunc(v.partitions, func(p partitionView) bool { return len(p.isr) < clusterSize })
}

// settled means that all is in sync, the preferred replicas lead, and so every member does.
func (v view) settled() bool {
	leaders := map[int32]bool{}
	for _, p := range v.partitions {
		if p.leader != p.preferred {
			return false
		}
		leaders[p.leader] = true
	}
	return v.inSync() && len(leaders) == clusterSize
}

// ledWithout reports whether every partition has a leader other than the given broker.
func (v view) ledWithout(id int32) bool {
	return len(v.partitions) == clusterPartitions &&
		!slices.ContainsFunc(v.partitions, func(p partitionView) bool { return p.leader == id || p.leader < 0 })
}

// awaitView waits until the members agree on the controller and the condition holds for them all.
// They may be starting, but must not exit.
func awaitView(ctx context.Context, what string, members []*member, condition func(view) bool) (view, error) {
	ctx, cancel := context.WithTimeout(ctx, clusterPatience)
	defer cancel()
	var agreed view
	var obstacle error
	err := await(ctx, what, func() (bool, error) {
		if i := slices.IndexFunc(members, (*member).Exited); i >= 0 {
			return false, fmt.Errorf("broker %d exited", members[i].id)
		}
		agreed, obstacle = agreedView(ctx, members, condition)
		return obstacle == nil, nil
	})
	return agreed, errors.Join(err, obstacle)
}

func agreedView(ctx context.Context, members []*member, condition func(view) bool) (agreed view, err error) {
	for i, m := range members {
		v, err := m.view(ctx)
		if err != nil {
			return view{}, err
		}
		if !condition(v) || i > 0 && v.controller != agreed.controller {
			return view{}, fmt.Errorf("broker %d sees %+v", m.id, v)
		}
		agreed = v
	}
	return agreed, nil
}

func (c *cluster) awaitSettled(ctx context.Context) (view, error) {
	return awaitView(ctx, "every broker to be in sync and to lead its partitions", c.members, view.settled)
}

// restoreLeaders waits until all is in sync, and gives each partition back to its preferred replica.
func (c *cluster) restoreLeaders(ctx context.Context) error {
	if _, err := awaitView(ctx, "every copy to be in sync", c.members, view.inSync); err != nil {
		return err
	}
	admin, err := c.client() // an older one may hold a connection from before a restart
	if err != nil {
		return err
	}
	defer admin.Close()
	response, err := kmsg.NewPtrElectLeadersRequest().RequestWith(ctx, admin.SeedBrokers()[0])
	if err == nil {
		err = electionError(response)
	}
	if err != nil {
		return fmt.Errorf("elect the preferred leaders: %w", err)
	}
	_, err = c.awaitSettled(ctx)
	return err
}

func electionError(response *kmsg.ElectLeadersResponse) error {
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil && !errors.Is(err, kerr.ElectionNotNeeded) {
				return fmt.Errorf("partition %d: %w", p.Partition, err)
			}
		}
	}
	return kerr.ErrorForCode(response.ErrorCode)
}
