package replica

import (
	"sync/atomic"

	"github.com/millrace/millrace/broker/internal/partition"
)

// tally is paid for once a batch, and read without the replica's lock, which a stalled disk may hold.
type tally struct{ bytes, records atomic.Int64 }

func (t *tally) add(bytes, records int) {
	t.bytes.Add(int64(bytes))
	t.records.Add(int64(records))
}

// CountSent takes note of batches in a reply to a client.
func (r *Replica) CountSent(bytes, records int) { r.sent.add(bytes, records) }

// Traffic is what a replica has stored and served as the leader.
type Traffic struct {
	partition.Name
	ReceivedBytes, ReceivedRecords, SentBytes, SentRecords int64
}

// Traffic has an entry for each replica.
func (m *Manager) Traffic() (all []Traffic) {
	for _, r := range m.all() {
		all = append(all, Traffic{r.name, r.received.bytes.Load(), r.received.records.Load(), r.sent.bytes.Load(), r.sent.records.Load()})
	}
	return all
}

// Faults counts the failures of the partitions' files, and the holes found in a last copy, which consumers skip.
func (m *Manager) Faults() (storageErrors, holes int64) {
	return m.storageErrors.Load(), m.holes.Load()
}

// Refusals says, for each folder of log.dirs, why it takes no produces now; nil if it does.
func (m *Manager) Refusals() map[string]error {
	all := map[string]error{}
	for _, d := range m.disks {
		all[d.floor.dir] = d.floor.check()
	}
	return all
}
