package statetopic

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/partition"
)

const (
	tickEvery     = 100 * time.Millisecond
	idleTickEvery = time.Second // while this broker coordinates nothing
	// loadWait spares a client its back-off when a partition is about to be loaded.
	loadWait = 500 * time.Millisecond
	// loadRetryGap is the wait after a failure. A rising high watermark ends it sooner.
	loadRetryGap = time.Second
)

// Shard is a coordinator's memory of one partition, during one leader epoch.
type Shard interface {
	// Load is called until it succeeds, and only when Log.Replay reaches all that the last coordinator
	// may have acknowledged.
	Load() error
	// Tick lets time pass for a loaded shard.
	Tick()
	// Retire follows the end of Log.Term.
	Retire()
}

// Shards keeps a Shard for each partition of a topic that this broker leads. It is safe for concurrent use.
type Shards[S Shard] struct {
	topic *Topic
	open  func(*Log) S

	mu    sync.Mutex
	image *metadata.Image     // that led follows from
	led   map[int32]*lease[S] // replaced, never changed in place

	closing context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

type lease[S Shard] struct {
	shard  S
	log    *Log
	loaded chan struct{}
	end    context.CancelFunc
}

// Follow returns at once. open must not block.
func Follow[S Shard](topic *Topic, open func(*Log) S) *Shards[S] {
	s := &Shards[S]{topic: topic, open: open}
	s.closing, s.stop = context.WithCancel(context.Background())
	s.running.Go(s.keepTime)
	return s
}

// Close retires every shard, and waits for what they have started.
func (s *Shards[S]) Close() {
	s.stop()
	for _, l := range s.current() {
		l.retire()
	}
	s.running.Wait()
}

// Of returns the loaded shard of a key that this broker coordinates.
func (s *Shards[S]) Of(key string) (shard S, err error) {
	if topic := s.topic.Controller.Image().Topics[s.topic.Name]; topic != nil {
		if l := s.current()[PartitionOf(key, topic)]; l != nil {
			return l.shard, l.awaitLoad()
		}
	}
	return shard, kerr.NotCoordinator
}

// Each visits every shard. It fails while some are still being loaded, or if visit does.
func (s *Shards[S]) Each(visit func(S) error) error {
	for _, l := range s.current() {
		if l.awaitLoad() != nil || visit(l.shard) != nil {
			return kerr.CoordinatorLoadInProgress
		}
	}
	return nil
}

func (s *Shards[S]) keepTime() {
	for wait := tickEvery; ; {
		select {
		case <-s.closing.Done():
			return
		case <-time.After(wait):
		}
		wait = idleTickEvery
		for _, l := range s.current() {
			if wait = tickEvery; l.isLoaded() {
				l.shard.Tick()
			}
		}
	}
}

// current first brings the shards in line with the metadata.
func (s *Shards[S]) current() map[int32]*lease[S] {
	s.mu.Lock()
	defer s.mu.Unlock()
	image := s.topic.Controller.Image()
	topic := image.Topics[s.topic.Name]
	if image == s.image || topic == nil || s.closing.Err() != nil {
		return s.led
	}
	led := map[int32]*lease[S]{}
	for i, p := range topic.Partitions {
		index := int32(i)
		if old := s.led[index]; old != nil && old.log.LeaderEpoch == p.LeaderEpoch {
			led[index] = old
		} else if r, err := s.topic.Replicas.Get(topic.Name, index); err == nil && p.Leader == s.topic.BrokerID {
			led[index] = s.take(&Log{Name: partition.Name{Topic: topic.Name, Index: index}, LeaderEpoch: p.LeaderEpoch, replica: r, running: &s.running})
		}
	}
	for index, old := range s.led {
		if led[index] != old {
			s.running.Go(old.retire)
		}
	}
	s.image, s.led = image, led
	return led
}

func (s *Shards[S]) take(log *Log) *lease[S] {
	l := &lease[S]{log: log, loaded: make(chan struct{})}
	log.Logger = s.topic.Logger.With("coordinating", s.topic.Name, "partition", log.Name.Index)
	log.Term, l.end = context.WithCancel(s.closing)
	l.shard = s.open(log)
	s.running.Go(l.load)
	return l
}

func (l *lease[S]) load() {
	wake := make(chan struct{}, 1)
	l.log.replica.Watch(wake)
	defer l.log.replica.Unwatch(wake)
	for reported := false; ; {
		err := l.log.rewind()
		if err == nil {
			err = l.shard.Load()
		}
		if err == nil {
			close(l.loaded)
			return
		}
		if _, fromLog := errors.AsType[*kerr.Error](err); !fromLog && !reported && l.log.Term.Err() == nil {
			l.log.Logger.Error("cannot load a coordinator's partition; what it holds stays unavailable", "error", err)
			reported = true
		}
		select {
		case <-wake:
		case <-time.After(loadRetryGap):
		case <-l.log.Term.Done():
			return
		}
	}
}

func (l *lease[S]) isLoaded() bool {
	select {
	case <-l.loaded:
		return true
	default:
		return false
	}
}

func (l *lease[S]) awaitLoad() error {
	if l.isLoaded() {
		return nil
	}
	select {
	case <-l.loaded:
		return nil
	case <-l.log.Term.Done():
		return kerr.NotCoordinator
	case <-time.After(loadWait):
		return kerr.CoordinatorLoadInProgress
	}
}

func (l *lease[S]) retire() {
	l.end()
	l.shard.Retire()
}
