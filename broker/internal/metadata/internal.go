package metadata

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/refusal"
)

// OffsetsTopic holds the consumer groups and their offsets.
const OffsetsTopic = "__consumer_offsets"

// TransactionsTopic holds the transactional ids and the state of their transactions.
const TransactionsTopic = "__transaction_state"

// IsInternal reports whether a name is that of one of Kafka's own topics. Clients may read those, but
// neither create, write, grow nor delete them.
func IsInternal(name string) bool {
	return name == OffsetsTopic || name == TransactionsTopic || name == "__cluster_metadata"
}

func errInternal(t *Topic) error {
	return refusal.New(kerr.InvalidRequest, "%s is the broker's own, and keeps its partitions for good", t.Name)
}

// extendTo gives a new broker a replica of each partition that has fewer than its topic wants. The
// broker is to lead its share of them.
func (im *Image) extendTo(id int32) {
	wanted := map[PartitionID]int{}
	for _, t := range im.Topics {
		for i := 0; t.WantedCopies > 0 && i < len(t.Partitions); i++ {
			wanted[PartitionID{t.ID, int32(i)}] = t.WantedCopies
		}
	}
	im.editAll(func(partition PartitionID, p *Partition) {
		replicas := p.Replicas
		if p.Move != nil {
			replicas = p.Move.To
		}
		if len(replicas) < wanted[partition] && !slices.Contains(replicas, id) {
			p.beginMove(slices.Insert(slices.Clone(replicas), int(partition.Index)%(len(replicas)+1), id))
		}
	})
}
