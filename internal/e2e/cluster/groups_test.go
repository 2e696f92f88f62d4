//go:build linux

package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/internal/e2e/faultrig"
)

// groups have two members each. Their names put one in each of the three offsets partitions.
var groups = []string{"a", "b", "c"}

// resumption is a coordinator's word on where a group stands.
type resumption struct {
	group  string
	floor  int64 // the highest commit that was acknowledged before the question
	offset int64
	fault  int
}

func (w *workload) startGroups() {
	for _, group := range groups {
		balancer := kgo.CooperativeStickyBalancer()
		if group == groups[0] {
			balancer = kgo.RangeBalancer()
		}
		w.startMember(group, balancer)
		w.startMember(group, balancer)
		w.clients.Go(func() { w.watchOffsets(group) })
	}
}

// startMember commits after each poll. It holds a rebalance off until then, so that it never itself
// commits for a partition that has gone to another.
func (w *workload) startMember(group string, balancer kgo.GroupBalancer) {
	var names []string
	for _, topic := range topics {
		names = append(names, topic.name)
	}
	client, err := faultrig.NewFranz(w.addrs,
		kgo.ConsumerGroup(group), kgo.ConsumeTopics(names...), kgo.Balancers(balancer), kgo.FetchMaxWait(fetchWait),
		kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(sessionTimeout), kgo.RebalanceTimeout(sessionTimeout), kgo.HeartbeatInterval(5*pace))
	must(w.t, err)
	w.clients.Go(func() {
		defer client.CloseAllowingRebalance()
		for faultrig.Pause(w.ctx, 2*pace) {
			records := client.PollFetches(w.ctx).Records()
			if len(records) > 0 && client.CommitRecords(w.ctx, records...) == nil {
				for _, r := range records {
					w.with(partition{r.Topic, r.Partition}, func(t *trace) { t.commits[group] = max(t.commits[group], r.Offset+1) })
				}
			}
			client.AllowRebalance()
		}
	})
}

// watchOffsets asks often, since the next commit would cover up one that was lost.
func (w *workload) watchOffsets(group string) {
	client, err := faultrig.NewFranz(w.addrs, kgo.RetryTimeout(time.Millisecond))
	if err != nil {
		w.t.Error(err)
		return
	}
	defer client.Close()
	for faultrig.Pause(w.ctx, pace) {
		request, floors := kmsg.NewPtrOffsetFetchRequest(), map[partition]int64{}
		request.Group = group
		for _, p := range w.partitions {
			w.with(p, func(t *trace) { floors[p] = t.commits[group] })
		}
		response, err := request.RequestWith(w.ctx, client)
		if err != nil || response.ErrorCode != 0 {
			continue
		}
		offsets := map[partition]int64{}
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				offsets[partition{t.Topic, p.Partition}] = p.Offset
			}
		}
		for _, p := range w.partitions {
			w.with(p, func(t *trace) {
				t.resumptions = append(t.resumptions, resumption{group, floors[p], offsets[p], w.fault})
			})
		}
	}
}

// groupsBeyond returns the condition that every group has committed, and its coordinator has said so,
// beyond what is acknowledged to the producers now.
func (h *history) groupsBeyond() func() error {
	var conditions []func() error
	for p := range h.traces {
		for _, group := range groups {
			conditions = append(conditions, h.passing(p, fmt.Sprint("group ", group),
				func(t *trace) int64 { return last(t.acks[pipelinedProducer]).offset },
				func(t *trace) int64 { return t.lastFloor(group) }))
		}
	}
	return all(conditions)
}

func (t *trace) lastFloor(group string) int64 {
	for _, r := range slices.Backward(t.resumptions) {
		if r.group == group {
			return r.floor
		}
	}
	return -1
}
