package replica

import (
	"cmp"
	"slices"

	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/internal/durable"
)

// DiskUsage describes one folder of log.dirs.
type DiskUsage struct {
	Dir                   string
	FreeBytes, TotalBytes int64
	Err                   error
	Replicas              []Usage // by topic and partition
}

// Usage is the size of a replica's batches.
type Usage struct {
	partition.Name
	Bytes int64
}

// Usage describes each disk, with those of its replicas that are wanted.
func (m *Manager) Usage(wanted func(partition.Name) bool) []DiskUsage {
	replicas := m.all()
	slices.SortFunc(replicas, func(a, b *Replica) int {
		return cmp.Or(cmp.Compare(a.name.Topic, b.name.Topic), cmp.Compare(a.name.Index, b.name.Index))
	})
	all := make([]DiskUsage, len(m.disks))
	for i, d := range m.disks {
		u := &all[i]
		u.Dir = d.floor.dir
		u.FreeBytes, u.TotalBytes, u.Err = durable.Space(u.Dir)
		for _, r := range replicas {
			if r.disk == d && wanted(r.name) {
				u.Replicas = append(u.Replicas, Usage{r.name, r.bytes()})
			}
		}
	}
	return all
}

func (r *Replica) bytes() (total int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ready() == nil {
		for _, segment := range r.log.Segments() {
			total += segment.Bytes
		}
	}
	return total
}
