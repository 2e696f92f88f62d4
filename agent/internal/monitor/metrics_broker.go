package monitor

import (
	"slices"
	"strconv"

	"github.com/millrace/millrace/agent/internal/brokerview"
	"github.com/millrace/millrace/broker"
)

// What the broker tells of itself.
var (
	brokerJoined             = metric("broker_joined", "1 once the broker has joined its cluster and serves clients.")
	brokerHasController      = metric("broker_has_controller", "1 if the broker knows of a controller.")
	brokerConnections        = metric("broker_connections", "Connections open on the broker's listeners.")
	brokerRefusedConnections = metric("broker_refused_connections_total", "Connections refused for a limit.")
	brokerFailedLogins       = metric("broker_failed_logins_total", "SASL logins that failed.")
	brokerDenials            = metric("broker_denials_total", "Rights that requests lacked.")
	brokerStorageErrors      = metric("broker_storage_errors_total", "Failed reads and writes of partitions.")
	brokerHoles              = metric("broker_lost_ranges_total", "Ranges of offsets found lost in a partition's last copy.")
	dirWritable              = metric("broker_dir_writable", "0 if the folder is offline or below min_free_space.", "dir")

	receivedBytes   = metric("partition_received_bytes_total", "Bytes of batches that this broker stored as the leader.", "topic", "partition")
	receivedRecords = metric("partition_received_records_total", "Records in those batches.", "topic", "partition")
	sentBytes       = metric("partition_sent_bytes_total", "Bytes of batches that this broker gave to consumers.", "topic", "partition")
	sentRecords     = metric("partition_sent_records_total", "Records in those batches.", "topic", "partition")
)

// What a view of the cluster tells.
var (
	viewComplete       = metric("broker_view_complete", "0 if a member that is up did not tell all, so that some samples are missing.")
	brokerInfo         = metric("broker_info", "Always 1.", "broker", "cluster_id")
	brokerIsController = metric("broker_is_controller", "1 on the controller.")
	memberUp           = metric("cluster_member_up", "1 if the controller takes the member for up.", "member")
	dirOnline          = metric("broker_dir_online", "0 if the folder's disk does not answer.", "dir")
	dirFree            = metric("broker_dir_free_bytes", "Free space on the folder's disk.", "dir")
	dirCapacity        = metric("broker_dir_capacity_bytes", "The size of the folder's disk.", "dir")

	replicaSize   = metric("replica_size_bytes", "The size of this broker's copy.", "topic", "partition")
	replicaInSync = metric("replica_in_sync", "1 if this broker's copy is in the ISR.", "topic", "partition")

	partitionAvailable       = metric("partition_available", "1 if the partition has a leader that answers for it.", "topic", "partition")
	partitionStart           = metric("partition_start_offset", "The first offset that is kept.", "topic", "partition")
	partitionEnd             = metric("partition_end_offset", "The high watermark.", "topic", "partition")
	partitionReplicas        = metric("partition_replicas", "The partition's replicas.", "topic", "partition")
	partitionInSync          = metric("partition_in_sync_replicas", "The replicas in its ISR.", "topic", "partition")
	partitionUnderReplicated = metric("partition_under_replicated", "1 if a replica is out of sync, other than one that a move is filling.", "topic", "partition")
	partitionBelowMinimum    = metric("partition_below_min_isr", "1 if too few replicas are in sync for acks=all.", "topic", "partition")

	groupMembers   = metric("group_members", "The group's members.", "group")
	groupState     = metric("group_state", "1 for the state that the group is in.", "group", "state")
	groupCommitted = metric("group_committed_offset", "The offset that the group has committed.", "group", "topic", "partition")
	groupLag       = metric("group_lag_offsets", "The high watermark less the committed offset.", "group", "topic", "partition")
)

var groupStates = []string{"Stable", "Empty", "PreparingRebalance", "CompletingRebalance"}

func decimal(n int32) string { return strconv.Itoa(int(n)) }

func (s scrape) putKnown(f family, value int64, labels ...string) {
	if value != brokerview.Unknown {
		s.put(f, value, labels...)
	}
}

func (s scrape) broker(stats *broker.Stats) {
	s.putFlag(brokerJoined, stats.Joined)
	s.putFlag(brokerHasController, stats.HasController)
	s.put(brokerConnections, stats.Connections)
	s.put(brokerRefusedConnections, stats.RefusedConnections)
	s.put(brokerFailedLogins, stats.FailedLogins)
	s.put(brokerDenials, stats.Denials)
	s.put(brokerStorageErrors, stats.StorageErrors)
	s.put(brokerHoles, stats.Holes)
	for dir, refusal := range stats.Dirs {
		s.putFlag(dirWritable, refusal == nil, dir)
	}
	for _, t := range stats.Traffic {
		at := []string{t.Topic, decimal(t.Partition)}
		s.put(receivedBytes, t.ReceivedBytes, at...)
		s.put(receivedRecords, t.ReceivedRecords, at...)
		s.put(sentBytes, t.SentBytes, at...)
		s.put(sentRecords, t.SentRecords, at...)
	}
}

// cluster reports only the share of the broker self, so that a sum over all members counts each thing once.
func (s scrape) cluster(view *brokerview.View, self int32) {
	me := view.Broker(self)
	s.putFlag(viewComplete, me != nil && !slices.ContainsFunc(view.Brokers, func(b brokerview.Broker) bool { return b.Up && !b.Answered }))
	if me == nil {
		return
	}
	s.put(brokerInfo, 1, decimal(self), view.ClusterID)
	controls := view.Controller == self
	if s.putFlag(brokerIsController, controls); controls {
		for _, b := range view.Brokers {
			s.putFlag(memberUp, b.Up, decimal(b.ID))
		}
	}
	for _, dir := range me.Dirs {
		s.putFlag(dirOnline, !dir.Offline, dir.Path)
		s.putKnown(dirFree, dir.FreeBytes, dir.Path)
		s.putKnown(dirCapacity, dir.TotalBytes, dir.Path)
	}
	for _, topic := range view.Topics {
		for _, p := range topic.Partitions {
			if slices.Contains(p.Replicas, self) {
				s.replica(p, self, topic.Name, decimal(p.Number))
			}
			if p.Leader == self || p.Leader == brokerview.Unknown && controls {
				s.partition(p, topic.Name, decimal(p.Number))
			}
		}
	}
	for _, g := range view.Groups {
		if g.Coordinator == self {
			s.group(g)
		}
	}
}

func (s scrape) replica(p brokerview.Partition, self int32, at ...string) {
	s.putFlag(replicaInSync, slices.Contains(p.ISR, self), at...)
	if size, known := p.Sizes[self]; known {
		s.put(replicaSize, size, at...)
	}
}

func (s scrape) partition(p brokerview.Partition, at ...string) {
	s.putFlag(partitionAvailable, p.End != brokerview.Unknown, at...)
	s.putKnown(partitionStart, p.Start, at...)
	s.putKnown(partitionEnd, p.End, at...)
	s.put(partitionReplicas, int64(len(p.Replicas)), at...)
	s.put(partitionInSync, int64(len(p.ISR)), at...)
	s.putFlag(partitionUnderReplicated, p.UnderReplicated, at...)
	s.putFlag(partitionBelowMinimum, p.BelowMinimum, at...)
}

func (s scrape) group(g brokerview.Group) {
	s.put(groupMembers, int64(len(g.Members)), g.Name)
	for _, state := range groupStates {
		s.putFlag(groupState, g.State == state, g.Name, state)
	}
	for _, o := range g.Offsets {
		s.putKnown(groupCommitted, o.Committed, g.Name, o.Topic, decimal(o.Partition))
		s.putKnown(groupLag, o.Lag, g.Name, o.Topic, decimal(o.Partition))
	}
}
