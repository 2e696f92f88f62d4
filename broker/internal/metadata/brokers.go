package metadata

import (
	"cmp"
	"math"
	"slices"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// Session names one start of a broker. A command in an earlier session is refused.
type Session struct {
	ID    int32 `json:"id"`
	Epoch int64 `json:"epoch"`
}

// AdmitBroker gives an id to a data directory that has no Raft state. If another had the id, the
// broker holds nothing now. If this one had, nothing shows that it is not an old copy, so it stays
// eligible only where no other replica is.
type AdmitBroker struct {
	ID          int32     `json:"id"`
	DirectoryID uuid.UUID `json:"directory_id"`
	After       *int64    `json:"after,omitempty"` // as in RegisterBroker
}

// RegisterBroker announces a start of a broker, and takes it out of every ISR and leadership. A
// crash may have cut records that it wrote, so it leads again only under a new leader epoch.
type RegisterBroker struct {
	Broker    Broker `json:"broker"`     // its Epoch is assigned here
	ClusterID string `json:"cluster_id"` // names the cluster if it has no name yet

	// After, if set, is the epoch that this start follows. It stops a late command of an earlier start.
	After *int64 `json:"after,omitempty"`

	// Lost holds the partitions whose copies the broker had and no longer has.
	Lost []PartitionID `json:"lost,omitempty"`
}

// RemoveBroker takes a broker that holds no replica out of the cluster.
type RemoveBroker struct {
	ID int32 `json:"id"`
}

// TakeOver writes off the Raft state of every broker but one.
type TakeOver struct {
	ID int32 `json:"id"`
	// LeastEpoch is for the leader epochs. It rises with the clock, since restored metadata may lack an earlier take-over.
	LeastEpoch int32 `json:"least_epoch,omitempty"`
	// SkipIDs is random. The producer ids run ahead of the clock now, so nothing else keeps two take-overs from one backup apart.
	SkipIDs int64 `json:"skip_ids,omitempty"`
}

const (
	// writtenOff is a Reached that no Raft log can show.
	writtenOff = math.MaxUint64
	// unheardProducerIDs covers the ids that lost members reserved without the survivor's knowledge.
	unheardProducerIDs = 1_000_000_000
	// unheardEpochs covers their elections. Two leaders in one epoch would hide where their logs differ.
	unheardEpochs = 1_000_000
)

// CheckMemory refuses a broker whose Raft log, which reaches index, has lost what it once held. It
// could vote against its own word, and its partitions are no more up to date than its log.
func (im *Image) CheckMemory(id int32, index uint64) error {
	switch reached := im.Brokers[id].Reached; {
	case reached == writtenOff:
		return refusal.New(kerr.InvalidRegistration, "another broker has taken the cluster over; remove the folder broker/controller from broker %d's data directory", id)
	case index < reached:
		return refusal.New(kerr.InvalidRegistration, "broker %d's data directory is older than its last start, as one from a backup is; move it aside and start empty, and the replicas are copied again", id)
	}
	return nil
}

// CheckDirectory refuses a data directory that may no longer be the broker with this id. With
// mayReplace, a directory that the cluster has not seen may take the place of another.
func (im *Image) CheckDirectory(id int32, directory uuid.UUID, mayReplace bool) error {
	if removed, ok := im.Removed[id]; ok && (removed == directory || !mayReplace) {
		return refusal.New(kerr.InvalidRegistration, "broker %d was removed from the cluster; to add it again, start it with an empty data directory", id)
	}
	if known, ok := im.Brokers[id]; ok && known.DirectoryID != directory && !mayReplace {
		return refusal.New(kerr.InvalidRegistration, "broker %d is registered with data directory %s, and this one is %s; start it with that one, or remove the folder broker/controller from this one, which then takes its place", id, known.DirectoryID, directory)
	}
	return nil
}

// CheckProtocol refuses a broker that does not speak the cluster's version.
func (im *Image) CheckProtocol(id int32, speaks Versions) error {
	if im.Protocol != 0 && (im.Protocol < speaks.Min || im.Protocol > speaks.Max) {
		return refusal.New(kerr.UnsupportedVersion, "the cluster speaks protocol version %d, and broker %d's release speaks %d to %d; run a release that speaks it", im.Protocol, id, speaks.Min, speaks.Max)
	}
	return nil
}

// GroupsProtocol is the version that brought consumer groups, compaction, DeleteRecords and ChangeConfigs.
const GroupsProtocol = 2

// TransactionsProtocol is the version that brought transactions.
const TransactionsProtocol = 3

// RequireProtocol refuses a feature that some members do not have.
func (im *Image) RequireProtocol(version int, feature string) error {
	if im.Protocol < version {
		return refusal.New(kerr.UnsupportedVersion, "%s must wait until every member of the cluster has been upgraded", feature)
	}
	return nil
}

func (im *Image) admitBroker(c *AdmitBroker) error {
	b := im.Brokers[c.ID]
	if err := cmp.Or(im.CheckDirectory(c.ID, c.DirectoryID, true), b.checkFollows(c.After)); err != nil {
		return err
	}
	same := b.DirectoryID == c.DirectoryID
	b.ID, b.DirectoryID, b.Incarnation, b.Epoch, b.Reached, b.Fenced = c.ID, c.DirectoryID, uuid.Nil, int64(im.Index), 0, true
	im.Brokers[c.ID] = b
	delete(im.Removed, c.ID)
	im.editAll(func(_ PartitionID, p *Partition) {
		switch {
		case !same:
			p.empty(c.ID)
		case p.IsLastCopy(c.ID):
			p.leave(c.ID)
		default:
			p.disqualify(c.ID)
		}
	})
	return nil
}

func (b Broker) checkFollows(epoch *int64) error {
	if epoch != nil && *epoch != b.Epoch {
		return refusal.New(kerr.StaleBrokerEpoch, "broker %d is in epoch %d, not %d", b.ID, b.Epoch, *epoch)
	}
	return nil
}

func (im *Image) registerBroker(c *RegisterBroker) error {
	b, known := c.Broker, im.Brokers[c.Broker.ID]
	if err := im.CheckDirectory(b.ID, b.DirectoryID, false); err != nil {
		return err
	}
	if err := im.CheckProtocol(b.ID, b.Protocols); err != nil {
		return err
	}
	if b.Incarnation != uuid.Nil && b.Incarnation == known.Incarnation {
		return nil // sent again, because the answer was lost
	}
	if err := known.checkFollows(c.After); err != nil {
		return err
	}
	if im.ClusterID == "" {
		im.ClusterID = c.ClusterID
	}
	b.Epoch, b.Reached = int64(im.Index), known.Reached
	im.Brokers[b.ID] = b
	im.agreeOnProtocol()
	lost := setOf(c.Lost)
	im.editAll(func(id PartitionID, p *Partition) {
		if p.leave(b.ID); lost[id] {
			p.empty(b.ID)
		}
	})
	if known.Host == "" {
		im.extendTo(b.ID)
	}
	return nil
}

// agreeOnProtocol raises the version to the highest that every member speaks, the stopped ones too.
func (im *Image) agreeOnProtocol() {
	var highest []int
	for _, b := range im.Brokers {
		highest = append(highest, b.Protocols.Max)
	}
	im.Protocol = max(im.Protocol, slices.Min(highest))
}

func (im *Image) inSession(s Session, change func(Broker)) error {
	b, ok := im.Brokers[s.ID]
	if !ok || b.Epoch != s.Epoch {
		return refusal.New(kerr.StaleBrokerEpoch, "epoch %d of broker %d is over", s.Epoch, s.ID)
	}
	change(b)
	return nil
}

func (im *Image) fence(b Broker) {
	b.Fenced = true
	im.Brokers[b.ID] = b
	im.editAll(func(_ PartitionID, p *Partition) { p.leave(b.ID) })
}

// unfence also records that the broker has seen its own registration, since only then does it report.
func (im *Image) unfence(b Broker) {
	if !b.Stopping {
		b.Fenced, b.Reached = false, uint64(b.Epoch)
		im.Brokers[b.ID] = b
		im.settleAll()
	}
}

func (im *Image) stop(b Broker) {
	b.Stopping, b.Reached = true, max(b.Reached, uint64(b.Epoch))
	im.fence(b)
}

func (im *Image) takeOver(c *TakeOver) {
	im.NextProducerID += unheardProducerIDs + c.SkipIDs
	for _, id := range im.BrokerIDs() {
		if b := im.Brokers[id]; id != c.ID {
			b.Reached = writtenOff
			im.stop(b)
		}
	}
	for name, old := range im.Topics {
		topic := *old
		topic.Partitions = slices.Clone(old.Partitions)
		for i, p := range old.Partitions {
			topic.Partitions[i].LeaderEpoch = max(p.LeaderEpoch+unheardEpochs, c.LeastEpoch)
			topic.Partitions[i].Epoch++
		}
		im.Topics[name] = &topic
	}
}

func (im *Image) removeBroker(id int32) error {
	b, ok := im.Brokers[id]
	if !ok {
		return refusal.New(kerr.BrokerIDNotRegistered, "the cluster has no broker %d", id)
	}
	if len(im.Brokers) == 1 {
		return refusal.New(kerr.InvalidRequest, "broker %d is the cluster's last", id)
	}
	held := 0
	for _, p := range im.Partitions {
		if slices.Contains(p.Replicas, id) {
			held++
		}
	}
	if held > 0 {
		return refusal.New(kerr.InvalidRequest, "broker %d is still a replica of %d partitions; drain it first", id, held)
	}
	delete(im.Brokers, id)
	delete(im.BrokerConfigs, id)
	im.Removed[id] = b.DirectoryID
	im.agreeOnProtocol()
	return nil
}

func setOf(ids []PartitionID) map[PartitionID]bool {
	set := make(map[PartitionID]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}
