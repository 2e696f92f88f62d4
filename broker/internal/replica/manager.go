package replica

import (
	"context"
	"log/slog"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/records"
	"github.com/millrace/millrace/broker/internal/refusal"
	"github.com/millrace/millrace/broker/internal/settings"
	"github.com/millrace/millrace/internal/durable"
	"github.com/millrace/millrace/internal/seglog"
)

const (
	tailBudgetBytes = 64 << 20 // for the files being written, which tidwall/wal keeps on the heap
	maxFsyncs       = 32       // at once; each takes a thread
)

// Config is what a Manager needs.
type Config struct {
	Dir          string // holds one folder per topic
	MinFreeSpace *int64 // nil for the default
	Settings     *settings.Broker
	Inspector    *records.Inspector
	Logger       *slog.Logger
}

// Manager keeps a Replica for each partition in the metadata. It is safe for concurrent use.
type Manager struct {
	config     Config
	budget     *seglog.Budget
	floor      *floor
	fsyncSlots chan struct{}
	flushers   sync.WaitGroup

	stopChores context.CancelFunc
	chores     sync.WaitGroup
	sweepDue   chan struct{}

	mu     sync.RWMutex
	image  *metadata.Image
	topics map[string]hosted // replaced, never changed in place
}

type hosted struct {
	topic    *metadata.Topic
	replicas []*Replica
}

// NewManager returns a manager that has no replicas until Apply.
func NewManager(config Config) (*Manager, error) {
	if err := durable.MkdirAll(config.Dir); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	m := &Manager{
		config:     config,
		budget:     seglog.NewBudget(tailBudgetBytes),
		floor:      &floor{dir: config.Dir, bytes: config.MinFreeSpace, logger: config.Logger},
		fsyncSlots: make(chan struct{}, maxFsyncs),
		stopChores: stop,
		sweepDue:   make(chan struct{}, 1),
	}
	m.chores.Go(func() { m.restReplicas(ctx) })
	m.chores.Go(func() { m.maintain(ctx) })
	return m, nil
}

// Get returns the replica of a partition.
func (m *Manager) Get(topic string, index int32) (*Replica, error) {
	replicas := m.hosted()[topic].replicas
	if index < 0 || int(index) >= len(replicas) {
		return nil, refusal.New(kerr.UnknownTopicOrPartition, "there is no topic %q with a partition %d", topic, index)
	}
	return replicas[index], nil
}

// Apply makes the replicas match image. Calls must not overlap.
func (m *Manager) Apply(image *metadata.Image) {
	before, after := m.hosted(), make(map[string]hosted, len(image.Topics))
	for name, topic := range image.Topics {
		after[name] = m.host(topic, before[name])
	}
	sweep := before == nil
	for name, old := range before {
		if topic := image.Topics[name]; topic == nil || topic.ID != old.topic.ID {
			_ = closeAll(old.replicas, false) // their files are about to go
			sweep = true
		}
	}
	m.mu.Lock()
	m.image, m.topics = image, after
	m.mu.Unlock()
	if sweep {
		select {
		case m.sweepDue <- struct{}{}:
		default:
		}
	}
}

func (m *Manager) host(topic *metadata.Topic, old hosted) hosted {
	if old.topic == topic {
		return old
	}
	h := hosted{topic, make([]*Replica, len(topic.Partitions))}
	if old.topic != nil && old.topic.ID == topic.ID {
		copy(h.replicas, old.replicas)
	}
	inForce := m.config.Settings.Topic(topic.Configs)
	for i, p := range topic.Partitions {
		if h.replicas[i] == nil {
			h.replicas[i] = &Replica{
				manager: m,
				dir:     filepath.Join(m.config.Dir, folderName(topic), strconv.Itoa(i)),
				logger:  m.config.Logger.With("topic", topic.Name, "partition", i),
			}
		}
		h.replicas[i].lead(p.LeaderEpoch, &inForce)
	}
	return h
}

func (m *Manager) hosted() map[string]hosted {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.topics
}

func (m *Manager) all() []*Replica {
	var all []*Replica
	for _, h := range m.hosted() {
		all = append(all, h.replicas...)
	}
	return all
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
		group.Go(func() error { return r.close(keep) })
	}
	return group.Wait()
}
