package replica

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/millrace/millrace/broker/internal/broadcast"
	"github.com/millrace/millrace/broker/internal/disks"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/replication"
	"github.com/millrace/millrace/broker/internal/settings"
)

// movedSuffix marks the folder of a replica that now lives on other brokers.
const movedSuffix = ".moved"

// hosting is the replicas that follow from one image. It is never changed once published.
type hosting struct {
	image      *metadata.Image
	settings   *settings.Broker
	active     map[int32]int64
	topics     map[uuid.UUID]hosted
	replicated []*Replica
}

type hosted struct {
	topic    *metadata.Topic
	replicas []*Replica // nil for a partition that lives elsewhere
}

// disk is one folder of log.dirs.
type disk struct {
	floor    *floor
	replicas int // belongs to Apply
}

// Apply makes the replicas match image. Calls must not overlap.
func (m *Manager) Apply(image *metadata.Image) {
	before := m.hosting.Load()
	after := &hosting{image: image, active: image.ActiveEpochs(), topics: make(map[uuid.UUID]hosted, len(image.Topics))}
	after.settings = before.settings
	if running := image.Running(m.config.BrokerID); !running.Equal(before.image.Running(m.config.BrokerID)) {
		after.settings = m.config.Settings.With(running)
	}
	sameBrokers := maps.Equal(before.active, after.active) && before.settings == after.settings
	for _, topic := range image.Topics {
		h := before.topics[topic.ID]
		if h.topic != topic || !sameBrokers {
			h = m.host(topic, h, after)
		}
		after.topics[topic.ID] = h
		for i, r := range h.replicas {
			if r != nil && len(topic.Partitions[i].Replicas) > 1 {
				after.replicated = append(after.replicated, r)
			}
		}
	}
	sweep := before.image.Index == 0
	for id, old := range before.topics {
		if after.topics[id].topic == nil {
			m.release(old.replicas...) // their files are about to go
			sweep = true
		}
	}
	m.hosting.Store(after)
	if sweep {
		broadcast.Nudge(m.sweepDue)
	}
	m.Reassigned.Fire()
	m.News.Fire()
}

func (m *Manager) host(topic *metadata.Topic, old hosted, in *hosting) hosted {
	h := hosted{topic, make([]*Replica, len(topic.Partitions))}
	copy(h.replicas, old.replicas)
	inForce := in.settings.Topic(topic.Configs)
	for i, p := range topic.Partitions {
		r := h.replicas[i]
		if r == nil {
			r = m.newReplica(topic, i, slices.Contains(p.Replicas, m.config.BrokerID))
		}
		if h.replicas[i] = r; r == nil {
			continue
		}
		r.topic.Store(&inForce)
		if r.assign(p, in.active); !slices.Contains(p.Replicas, m.config.BrokerID) {
			m.discard(r)
			h.replicas[i] = nil
		}
	}
	return h
}

// newReplica takes up the folder that a partition had at the start. Else, if the partition is wanted,
// it chooses the disk with the fewest.
func (m *Manager) newReplica(topic *metadata.Topic, index int, wanted bool) *Replica {
	id := metadata.PartitionID{Topic: topic.ID, Index: int32(index)}
	on := m.found[id]
	held := on != nil
	if delete(m.found, id); on == nil {
		if !wanted {
			return nil
		}
		on = slices.MinFunc(m.disks, func(a, b *disk) int { return cmp.Compare(a.replicas, b.replicas) })
		on.replicas++
	}
	return &Replica{
		ID: id, name: partition.Name{Topic: topic.Name, Index: id.Index}, manager: m, disk: on, held: held,
		dir:    filepath.Join(on.floor.dir, disks.PartitionFolder(topic, index)),
		logger: m.config.Logger.With("topic", topic.Name, "partition", index),
		role:   replication.New(m.config.BrokerID, time.Duration(m.config.Settings.ReplicaLagMs)*time.Millisecond),
	}
}

func (m *Manager) release(replicas ...*Replica) {
	_ = closeAll(replicas, false)
	var ids []metadata.PartitionID
	for _, r := range replicas {
		if r != nil {
			r.disk.replicas--
			ids = append(ids, r.ID)
		}
	}
	_ = m.config.Disks.Release(ids...) // else the next start reports a loss that nobody minds
}

// discard frees the folder's name at once, since the partition may come back before it is swept.
func (m *Manager) discard(r *Replica) {
	m.release(r)
	err := os.Rename(r.dir, fmt.Sprintf("%s.%s%s", r.dir, uuid.New(), movedSuffix))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.logger.Error("cannot remove a replica that has moved away; the next start tries again", "error", err)
	}
	broadcast.Nudge(m.sweepDue)
}
