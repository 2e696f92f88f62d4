package replica

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/broker/internal/broadcast"
	"github.com/millrace/millrace/broker/internal/disks"
	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/settings"
	"github.com/millrace/millrace/internal/seglog"
)

const (
	tailBudgetBytes = 16 << 20 // for the files being written, which tidwall/wal keeps on the heap
	maxFsyncs       = 32       // at once; each takes a thread
)

// Config is what a Manager needs.
type Config struct {
	BrokerID     int32
	Disks        *disks.Set
	MinFreeSpace *int64           // nil for the default
	Settings     *settings.Broker // at the start
	Inspector    *records.Inspector
	Logger       *slog.Logger
}

// Manager keeps a Replica for each partition that the metadata gives this broker. It is safe for
// concurrent use.
type Manager struct {
	// Reassigned fires after Apply. News does too, and whenever a leader has more for its followers.
	Reassigned, News broadcast.Signal

	config     Config
	budget     *seglog.Budget
	disks      []*disk
	found      map[metadata.PartitionID]*disk // folders that no replica has taken up; belongs to Apply
	hosting    atomic.Pointer[hosting]
	fsyncSlots chan struct{}
	flushers   sync.WaitGroup

	stopChores context.CancelFunc
	chores     sync.WaitGroup
	sweepDue   chan struct{}
	requestDue chan struct{}

	storageErrors, holes atomic.Int64

	refusalsMu sync.Mutex // taken after a replica's locks
	refusals   partition.Refusals
}

// NewManager returns a manager that has no replicas until Apply.
func NewManager(config Config) *Manager {
	ctx, stop := context.WithCancel(context.Background())
	m := &Manager{
		config:     config,
		budget:     seglog.NewBudget(tailBudgetBytes),
		found:      map[metadata.PartitionID]*disk{},
		fsyncSlots: make(chan struct{}, maxFsyncs),
		stopChores: stop,
		sweepDue:   make(chan struct{}, 1),
		requestDue: make(chan struct{}, 1),
	}
	for _, dir := range config.Disks.Dirs {
		d := &disk{floor: &floor{dir: dir, bytes: config.MinFreeSpace, logger: config.Logger}}
		for id, holder := range config.Disks.Partitions {
			if holder == dir {
				m.found[id] = d
				d.replicas++
			}
		}
		m.disks = append(m.disks, d)
	}
	m.hosting.Store(&hosting{image: new(metadata.Image), settings: config.Settings.With(settings.Running{})})
	m.chores.Go(func() { m.restReplicas(ctx) })
	m.chores.Go(func() { m.maintain(ctx) })
	m.chores.Go(func() { m.compactReplicas(ctx) })
	return m
}

// InForce returns the broker's settings, with the changes that were made while the cluster ran.
func (m *Manager) InForce() *settings.Broker { return m.hosting.Load().settings }

// Get returns the replica of a partition.
func (m *Manager) Get(topic string, index int32) (*Replica, error) {
	h := m.hosting.Load()
	id, _, err := h.image.FindPartition(topic, index)
	if err != nil {
		return nil, err
	}
	if r := h.topics[id.Topic].replicas[index]; r != nil {
		return r, nil
	}
	return nil, refusal.New(kerr.NotLeaderForPartition, "this broker is no replica of the partition")
}

// ByID returns nil if this broker has no replica of the partition.
func (m *Manager) ByID(id metadata.PartitionID) *Replica {
	if replicas := m.hosting.Load().topics[id.Topic].replicas; id.Index >= 0 && int(id.Index) < len(replicas) {
		return replicas[id.Index]
	}
	return nil
}

// Replicated returns the replicas of the partitions that have others.
func (m *Manager) Replicated() []*Replica { return m.hosting.Load().replicated }

func (m *Manager) all() []*Replica {
	var all []*Replica
	for _, h := range m.hosting.Load().topics {
		for _, r := range h.replicas {
			if r != nil {
				all = append(all, r)
			}
		}
	}
	return all
}

// Refused takes note of a batch that was turned away for now, so that no later one overtakes it.
func (m *Manager) Refused(name partition.Name, b records.Batch, now time.Time) {
	m.refusalsMu.Lock()
	defer m.refusalsMu.Unlock()
	m.refusals.Note(name, b, now.UnixMilli())
}

func (m *Manager) checkOrder(name partition.Name, log *partition.State, b records.Batch, now time.Time) error {
	m.refusalsMu.Lock()
	defer m.refusalsMu.Unlock()
	return m.refusals.Check(name, log, b, now.UnixMilli())
}

// Requests returns what the replicas want of the controller. It must be called several times a
// second, and whenever RequestDue has a token.
func (m *Manager) Requests(now time.Time) []metadata.ISRChange {
	for _, d := range m.disks {
		_ = d.floor.check() // the replicas look at what it finds
	}
	var changes []metadata.ISRChange
	for _, r := range m.Replicated() {
		if change, ok := r.request(now); ok {
			changes = append(changes, change)
		}
	}
	return changes
}

// RequestDue has a token when a replica has a new request.
func (m *Manager) RequestDue() <-chan struct{} { return m.requestDue }

// StepDown fails the producers that wait for other brokers. Apply must not be called again.
func (m *Manager) StepDown() {
	for _, r := range m.Replicated() {
		r.stepDown()
	}
}

// Close makes all that was written durable. Apply must not be called again.
func (m *Manager) Close() error {
	m.stopChores()
	m.chores.Wait()
	err := closeAll(m.all(), true)
	m.flushers.Wait()
	return err
}

func closeAll(replicas []*Replica, keep bool) error {
	var group errgroup.Group
	group.SetLimit(maxFsyncs)
	for _, r := range replicas {
		if r != nil {
			group.Go(func() error { return r.close(keep) })
		}
	}
	return group.Wait()
}
