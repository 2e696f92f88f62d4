package broker

import "github.com/millrace/millrace/broker/internal/metadata"

// Stats is what a broker knows of itself and Kafka's protocol does not tell. Totals run from Start.
type Stats struct {
	ID int32
	// Joined is false while the broker waits for its cluster, and turns clients away.
	Joined bool
	// HasController is false while it knows of none, as when most members are out of its reach.
	HasController bool
	// Fenced means that the cluster takes it for down, and lets it lead nothing.
	Fenced bool

	// Connections are open on the listeners now. RefusedConnections met a limit.
	Connections, RefusedConnections int64
	// FailedLogins are of SASL. Denials are rights that a request lacked.
	FailedLogins, Denials int64
	// StorageErrors are failed reads and writes of partitions. Holes are ranges of offsets found lost in a last copy.
	StorageErrors, Holes int64

	// Dirs says, for each folder of log.dirs, why it takes no produces now; nil if it does.
	Dirs map[string]error
	// Traffic has an entry for each replica on this broker.
	Traffic []Traffic
}

// Traffic is what a replica has stored and served to clients as its partition's leader. Bytes are of batches as stored.
type Traffic struct {
	Topic                          string
	Partition                      int32
	ReceivedBytes, ReceivedRecords int64
	SentBytes, SentRecords         int64
}

// Stats waits for no partition and no other member. It may be called at any time, also after Close.
func (b *Broker) Stats() Stats { return b.stats() }

func (a *assembly) gatherStats() Stats {
	stats := Stats{ID: a.config.ID, HasController: a.parts.Controller.Leader() != metadata.NoLeader}
	stats.Connections, stats.RefusedConnections = a.server.Connections()
	select {
	case <-a.ready:
	default:
		return stats
	}
	stats.Joined, stats.Fenced = true, !a.parts.Controller.Image().Brokers[a.config.ID].Active()
	stats.FailedLogins, stats.Denials = a.service.FailedLogins.Load(), a.service.Denials.Load()
	stats.StorageErrors, stats.Holes = a.parts.Replicas.Faults()
	stats.Dirs = a.parts.Replicas.Refusals()
	for _, t := range a.parts.Replicas.Traffic() {
		stats.Traffic = append(stats.Traffic, Traffic{t.Topic, t.Index, t.ReceivedBytes, t.ReceivedRecords, t.SentBytes, t.SentRecords})
	}
	return stats
}
