package partition

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// MaxOpenTransactions is the limit for one partition. It leaves producers that can be forgotten.
const MaxOpenTransactions = MaxProducers / 2

// Permit lets a producer write in a transaction. The first write needs the coordinator's word that the
// partition is part of it, or no marker would ever come. The zero value permits nothing.
type Permit struct {
	// Unconfirmed says that the coordinator must be asked, and then Confirm called.
	Unconfirmed bool

	log              *State
	end              int64 // of the log, before the coordinator was asked
	confirmed        bool
	coordinatorEpoch int32
}

// Confirm takes note of the coordinator's yes.
func (p *Permit) Confirm(coordinatorEpoch int32) {
	p.Unconfirmed, p.confirmed, p.coordinatorEpoch = false, true, coordinatorEpoch
}

// Permit begins the check of a transactional write.
func (s *State) Permit(producerID int64, epoch int16) (Permit, error) {
	p := s.producers[producerID]
	if p == nil {
		return Permit{Unconfirmed: true, log: s, end: s.end}, nil
	}
	return Permit{Unconfirmed: p.firstOffset == none || p.epoch != epoch, log: s, end: s.end}, p.checkEpoch(producerID, epoch)
}

// CheckPermit ends the check, just before Admit. It passes a batch that is in no transaction.
func (s *State) CheckPermit(b records.Batch, permit Permit) error {
	if !b.IsTransactional() || b.IsControl() {
		return nil
	}
	id, lastMarker, coordinatorEpoch := b.ProducerID(), s.forgotten, int32(none)
	if p := s.producers[id]; p != nil {
		if err := p.checkEpoch(id, b.ProducerEpoch()); err != nil {
			return err
		}
		if p.firstOffset != none && p.epoch != b.ProducerEpoch() { // a commit would take the old records along
			return refusal.New(kerr.InvalidTxnState, "producer %d has a transaction of epoch %d open since offset %d", id, p.epoch, p.firstOffset)
		}
		if lastMarker, coordinatorEpoch = p.lastMarker, p.coordinatorEpoch; p.firstOffset != none && lastMarker < permit.end {
			return nil
		}
	}
	switch {
	case permit.log != s:
		return refusal.New(kerr.NotLeaderForPartition, "the log was opened anew while the transaction was checked")
	case !permit.confirmed || lastMarker >= permit.end:
		return refusal.New(kerr.InvalidTxnState, "the transaction of producer %d has ended", id)
	case permit.coordinatorEpoch < coordinatorEpoch:
		return refusal.New(kerr.NotEnoughReplicas, "the transaction was checked with a coordinator that has been replaced")
	case len(s.open) >= MaxOpenTransactions:
		return refusal.New(kerr.PolicyViolation, "the partition has %d open transactions, which is the limit", len(s.open))
	}
	return nil
}

// admitMarker fences a marker.
func (p *producer) admitMarker(m records.Marker) error {
	if m.CoordinatorEpoch < p.coordinatorEpoch {
		return refusal.New(kerr.TransactionCoordinatorFenced, "a marker of coordinator epoch %d came after one of epoch %d", m.CoordinatorEpoch, p.coordinatorEpoch)
	}
	return p.checkEpoch(m.ProducerID, m.ProducerEpoch)
}

// Decided takes note of the coordinator's number for the producer's last marker. It is not in the log.
func (s *State) Decided(producerID, serial int64) { s.producers[producerID].serial = serial }

// Repeats returns the place of the producer's last marker if that, or an earlier one, stands for the same
// decision as m. Stored again, m could end the next transaction.
func (s *State) Repeats(m records.Marker, serial int64) (Placement, bool) {
	p := s.producers[m.ProducerID]
	if p == nil || p.coordinatorEpoch != m.CoordinatorEpoch || serial == 0 || serial > p.serial {
		return Placement{}, false
	}
	return Placement{p.lastMarker, p.lastMarker + 1, records.NoTimestamp}, true
}

// AbortOf returns the marker by which an operator ends an open transaction. It fences no coordinator.
func (s *State) AbortOf(producerID int64, epoch int16) (records.Marker, error) {
	switch p := s.producers[producerID]; {
	case p == nil || p.firstOffset == none:
		return records.Marker{}, refusal.New(kerr.InvalidTxnState, "producer %d has no open transaction", producerID)
	case p.epoch != epoch:
		return records.Marker{}, refusal.New(kerr.InvalidProducerEpoch, "producer %d is in epoch %d, not %d", producerID, p.epoch, epoch)
	default:
		return records.Marker{ProducerID: producerID, ProducerEpoch: epoch, CoordinatorEpoch: max(p.coordinatorEpoch, 0)}, nil
	}
}
