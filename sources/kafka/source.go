package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/kafkaclient/consumer"
	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/pipelines/component"
)

const (
	// closeTimeout is less than what a pipeline grants its components to close.
	closeTimeout = 2 * time.Second
	// logInterval keeps a topic full of tombstones from flooding the log.
	logInterval = 30 * time.Second
)

type source struct {
	*settings
	env     component.Env
	cluster *kafkaclient.Cluster // until the member takes it over
	// member stays in the group from Run until Close, and so commits what becomes safe while the channels drain.
	member       *consumer.Consumer
	nullLoggedAt time.Time
	readings     *readings // nil unless a channel delivers exactly once
}

// Run is the one goroutine that emits. A rebalance never interrupts it: a batch that was given up halfway would
// hold back its stream's commits for good.
func (s *source) Run(ctx context.Context, out component.Emitter) error {
	config := consumer.Config{
		Group: *s.Group, Topics: s.Topics, Match: s.reads, FromEnd: s.StartAt == "end", Bounded: s.env.Once,
		Isolation: sarama.ReadCommitted, FetchBytes: int(s.FetchSize), SessionTimeout: s.SessionTimeout, ScanInterval: s.Poll,
		Log: s.env.Log, Report: s.env.Status.Report,
	}
	var commits <-chan struct{}
	if s.readings != nil {
		config.Exact, config.Committed, config.Joined = true, s.readings.noteCommit, s.readings.keepOnly
		commits = s.readings.changed
		_ = retry.Forever(ctx, s.readings.save) // fails only when ctx ends
	}
	s.member = consumer.Start(s.cluster, config)
	for {
		select {
		case <-commits:
			_ = s.readings.save() // shown, and tried again after the next commit
		case d := <-s.member.Deliveries():
			s.emit(ctx, out, d)
		case err := <-s.member.Finished():
			if errors.Is(err, consumer.ErrNoMatch) {
				s.env.Log.Warn("no topic matches topic_regex")
				return nil
			}
			return err
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return nil
		}
	}
}

// emit returns early only if ctx has ended.
func (s *source) emit(ctx context.Context, out component.Emitter, d *consumer.Delivery) {
	if d.Jump != nil {
		s.reportJump(d)
	}
	s.reportNulls(d)
	// The commits hold on to d until the sinks are done, which must not keep the whole answer in memory.
	records := d.Records
	d.Records = nil
	var r *reading
	if s.readings != nil {
		var err error
		if r, err = s.readings.of(ctx, d); err != nil {
			return
		}
	}
	for {
		stream, taken, committed := d.Stream, records, make(chan struct{})
		if r != nil {
			stream, taken = r.enter(ctx, records, committed)
		}
		b := newBatch(stream, d, taken)
		records = records[b.Len():]
		next := d.Next
		if len(records) > 0 {
			next = records[0].Offset
		}
		commit := func() {
			d.Done(next)
			close(committed)
		}
		if out.Emit(ctx, b, commit) != nil || len(records) == 0 {
			return
		}
	}
}

func (s *source) reportJump(d *consumer.Delivery) {
	log := s.env.Log.With("topic", d.Topic, "partition", d.Number, "offset", d.Jump.From, "resuming_at", d.Jump.To)
	if lost := d.Jump.To - d.Jump.From; lost > 0 {
		s.env.Status.Count("lost_records", lost)
		log.Error("records were deleted before they were read", "records", lost)
		return
	}
	s.env.Status.Count("rewound_partitions", 1)
	log.Warn("the partition's log was cut or replaced before the group's offset; going back to read what it holds now")
}

func (s *source) reportNulls(d *consumer.Delivery) {
	var nulls, last int64
	for _, record := range d.Records {
		if record.Value == nil {
			nulls, last = nulls+1, record.Offset
		}
	}
	if nulls == 0 {
		return
	}
	s.env.Status.Count("null_value_events", nulls)
	if time.Since(s.nullLoggedAt) >= logInterval {
		s.nullLoggedAt = time.Now()
		s.env.Log.Warn("a record with a null value becomes an empty event", "topic", d.Topic, "partition", d.Number, "offset", last,
			"so_far", s.env.Status.Counters()["null_value_events"])
	}
}

// Close does not fail for a broker that is away, since that loses nothing.
func (s *source) Close() error {
	if s.member == nil {
		return nil
	}
	if err := s.member.Close(closeTimeout); err != nil {
		s.env.Log.Warn("the last offsets are not committed, so those records will be read again", "error", err)
	}
	if s.readings != nil {
		return s.readings.save()
	}
	return nil
}
