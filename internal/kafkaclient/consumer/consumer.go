// Package consumer reads topics as a member of a consumer group, a fetch at a time, and commits only
// what its user has called done.
//
// It stands on Sarama's single requests. Sarama's own ConsumerGroup passes each record through a channel,
// buffers for each partition, skips offsets that are gone without a word, and hides whether a commit failed.
//
//	member ──session──▶ reader ──partitions──▶ a fetcher for each leader ──Delivery──▶ user
//	   ▲ ◀──────────────────────────── cursors ◀───────────────────────────────Done──────┘
//
// The member joins, sends heartbeats and commits. It never waits long for the user, so a user that is stuck
// keeps its place in the group. The reader follows the metadata.
package consumer

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/retry"
)

// Config says what to read, and how.
type Config struct {
	Group  string
	Topics []string
	Match  func(topic string) bool // picks the topics when Topics is empty
	// FromEnd is for partitions in which the group has no offset: skip what they held at the start.
	FromEnd bool
	// Peek leaves the group's offsets as they are.
	Peek bool
	// Bounded reads nothing that came after the start. See Finished.
	Bounded bool
	// Exact never delivers a record under the stream of a topic that had its topic's name before. That costs a
	// lookup for each answer with records. Without it, such a record is delivered again under its own stream.
	Exact     bool
	Isolation sarama.IsolationLevel
	// FetchBytes is how much memory one broker's answer should take, once it is decompressed.
	FetchBytes     int
	SessionTimeout time.Duration
	// ScanInterval is how often to look for new topics and partitions.
	ScanInterval time.Duration
	Log          *slog.Logger
	// Report is told, from any goroutine, of an activity that keeps failing, and with nil of its recovery.
	Report func(activity string, err error)
	// Committed, if set, is told each offset that the group has stored, with its Delivery.Stream. It must not block.
	Committed func(stream string, offset int64)
	// Joined, if set, is told the streams of all the topics to read, at each join that finds them. It must not block.
	Joined func(streams map[string]bool)
}

func (c *Config) wants(topic string) bool {
	if len(c.Topics) > 0 {
		return slices.Contains(c.Topics, topic)
	}
	return !kafkaclient.IsInternal(topic) && c.Match(topic)
}

// Consumer is one member of a group. It retries every failure until it is closed.
type Consumer struct {
	config     Config
	deliveries chan *Delivery
	finished   chan error
	progress   chan struct{} // signalled by Done
	troubles   *troubles
	assignedAt atomic.Pointer[time.Time]

	stop, abandon context.CancelFunc // end the reading; end the last commit too
	closed        chan error

	// The rest belongs to the member's goroutine.
	cluster  *kafkaclient.Cluster
	memberID string
	session  *session         // the latest, also once it is over
	ends     map[string]int64 // by stream, at the start
	missing  error            // the named topics that were not there then
}

// Start joins the group in the background. It takes the cluster over.
func Start(cluster *kafkaclient.Cluster, config Config) *Consumer {
	c := &Consumer{
		config: config, cluster: cluster, session: &session{}, troubles: newTroubles(config.Report),
		deliveries: make(chan *Delivery), finished: make(chan error, 1), progress: make(chan struct{}, 1), closed: make(chan error, 1),
	}
	var life, reading context.Context
	life, c.abandon = context.WithCancel(context.Background())
	reading, c.stop = context.WithCancel(life)
	go func() {
		c.run(reading, life)
		err := c.depart(life)
		cluster.Close()
		c.closed <- err
	}()
	return c
}

func (c *Consumer) run(reading, life context.Context) {
	if c.config.FromEnd || c.config.Bounded {
		c.persist(reading, lookingUp, c.findEnds)
	}
	for c.persist(reading, attending, c.join) {
		c.hold(reading, life)
	}
}

// persist reports whether attempt succeeded before ctx ended.
func (c *Consumer) persist(ctx context.Context, activity string, attempt func(context.Context) error) bool {
	return retry.Forever(ctx, func() error { return c.troubles.note(ctx, activity, attempt(ctx)) }) == nil
}

// Deliveries gives what is fetched, in order for each partition. It is never closed.
func (c *Consumer) Deliveries() <-chan *Delivery { return c.deliveries }

// Finished gives a value when a bounded consumer has committed its share of the partitions to their ends. That is
// an error if a topic that it was to read did not exist.
func (c *Consumer) Finished() <-chan error { return c.finished }

// State returns since when the consumer has had its present share, or nil while it has none, and what is failing.
func (c *Consumer) State() (assignedAt *time.Time, failing error) {
	assignedAt = c.assignedAt.Load()
	return assignedAt, c.troubles.present(assignedAt != nil)
}

// Close commits what is done and leaves the group. An error means that the commit did not succeed in time.
func (c *Consumer) Close(timeout time.Duration) error {
	defer c.abandon()
	defer time.AfterFunc(timeout, c.abandon).Stop()
	c.stop()
	return <-c.closed
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// sleep reports whether the pause passed before ctx ended.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
