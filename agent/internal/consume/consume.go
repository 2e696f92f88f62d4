// Package consume does the work of `agent consume`.
package consume

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/agent/internal/kafkacli"
)

// Special values of a Job's fields.
const (
	AllPartitions = -1
	Unlimited     = -1
	Earliest      = sarama.OffsetOldest
	Latest        = sarama.OffsetNewest
)

var errIdle = errors.New("no record came in time")

// Job is one run of the command.
type Job struct {
	Topic       string
	Include     kafkacli.Pattern // used when Topic is empty
	Group       string           // empty: none
	Peek        bool             // commit nothing for the group
	Partition   int32
	Offset      int64 // where to start in the partitions that exist at first; later ones are read whole
	MaxRecords  int64
	IdleTimeout time.Duration // negative: none
	Fetching    Fetching
	Format      *Format
	Warn        func(error) // told of problems that are being retried
}

// Fetching holds the client properties that concern a consumer.
type Fetching struct {
	isolation      sarama.IsolationLevel
	scanInterval   time.Duration
	sessionTimeout time.Duration
}

// ParseFetching reads a Fetching, and reports problems through the properties.
func ParseFetching(p *kafkacli.Properties) Fetching {
	f := Fetching{isolation: sarama.ReadUncommitted, scanInterval: p.Millis("metadata.max.age.ms", 5*time.Second)}
	f.sessionTimeout = p.Millis("session.timeout.ms", 10*time.Second)
	if p.Choice("isolation.level", "read_uncommitted", "read_committed") == "read_committed" {
		f.isolation = sarama.ReadCommitted
	}
	return f
}

func (f Fetching) configure(config *sarama.Config) {
	config.Consumer.IsolationLevel = f.isolation
	config.Consumer.Return.Errors = true
	config.Consumer.Retry.Backoff = retryInterval
}

// Run prints records until a limit is reached, ctx ends, or the file's reader goes away, none of
// which is an error. It returns how many it printed.
func (j Job) Run(ctx context.Context, target kafkacli.Target, file *os.File) (printed int64, err error) {
	if j.Group != "" {
		return j.runInGroup(ctx, target, file)
	}
	feed, err := subscribe(ctx, target, j)
	if err == nil {
		defer feed.close()
		p := printer{job: j, feed: feed, out: output{file: file}}
		err = p.printAll(ctx)
		printed = p.printed
	}
	if errors.Is(err, errIdle) {
		// Silence is success only if the topic is there to be read.
		if err = feed.scan(); err == nil {
			j.warnIfHeldBack(ctx, target)
		}
	}
	if ctx.Err() != nil || errors.Is(err, errReaderGone) {
		err = nil
	}
	return printed, err
}

type printer struct {
	job     Job
	feed    *subscription
	out     output
	printed int64
}

func (p *printer) printAll(ctx context.Context) error {
	for p.printed != p.job.MaxRecords {
		record, err := p.next(ctx)
		if err != nil {
			return err
		}
		p.out.pending = p.job.Format.appendRecord(p.out.pending, record)
		p.printed++
		if p.out.full() {
			if err := p.out.flush(ctx); err != nil {
				return err
			}
		}
	}
	return p.out.flush(ctx)
}

// next returns a record that is at hand, or else writes out what is pending and waits for one.
func (p *printer) next(ctx context.Context) (*sarama.ConsumerMessage, error) {
	select {
	case record := <-p.feed.records:
		return record, nil
	default:
	}
	if err := p.out.flush(ctx); err != nil {
		return nil, err
	}
	var idle <-chan time.Time
	if p.job.IdleTimeout >= 0 {
		idle = time.After(p.job.IdleTimeout)
	}
	for {
		select {
		case record := <-p.feed.records:
			return record, nil
		case <-p.feed.ctx.Done():
			return nil, context.Cause(p.feed.ctx)
		case <-idle:
			return nil, errIdle
		case <-time.After(readerPollInterval):
			if err := p.out.checkReader(); err != nil {
				return nil, err
			}
		}
	}
}
