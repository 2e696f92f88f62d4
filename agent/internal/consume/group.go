package consume

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/agent/internal/kafkacli"
	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/kafkaclient/consumer"
)

const (
	groupFetchBytes = 4 << 20
	// lastCommitTimeout is how long the command's end waits for the coordinator.
	lastCommitTimeout = 5 * time.Second
)

// groupPrinter prints as a member of a group. A record is done only when the write that holds it has returned.
type groupPrinter struct {
	job      Job
	member   *consumer.Consumer
	out      output
	warnings warnings
	printed  int64
}

func (j Job) runInGroup(interrupt context.Context, target kafkacli.Target, file *os.File) (int64, error) {
	ctx, fail := context.WithCancelCause(interrupt)
	defer fail(nil)
	p := &groupPrinter{job: j, out: output{file: file}}
	cluster, err := target.Cluster(ctx)
	var uncommitted error
	if err == nil {
		p.member = consumer.Start(cluster, p.config(fail))
		err = p.printAll(ctx)
		if uncommitted = p.member.Close(lastCommitTimeout); uncommitted != nil {
			uncommitted = fmt.Errorf("%w; the last records will be printed again", uncommitted)
		}
	}
	if errors.Is(err, errIdle) {
		j.warnIfHeldBack(interrupt, target)
	}
	if interrupt.Err() != nil || errors.Is(err, errReaderGone) || errors.Is(err, errIdle) {
		err = nil
	}
	return p.printed, errors.Join(err, uncommitted)
}

func (p *groupPrinter) config(fail context.CancelCauseFunc) consumer.Config {
	j := p.job
	config := consumer.Config{
		Group: j.Group, Peek: j.Peek, Match: j.Include.Matches, FromEnd: j.Offset == Latest, Isolation: j.Fetching.isolation,
		FetchBytes: groupFetchBytes, SessionTimeout: j.Fetching.sessionTimeout, ScanInterval: j.Fetching.scanInterval,
		Log: slog.New(slog.DiscardHandler),
		Report: func(activity string, err error) {
			if kafkaclient.Lasting(err) {
				fail(fmt.Errorf("%s: %w", activity, err))
			} else if err != nil {
				p.warnings.offer(j.Warn, fmt.Errorf("%s: %w", activity, p.explain(err)))
			}
		},
	}
	if j.Topic != "" {
		config.Topics = []string{j.Topic}
	}
	return config
}

func (p *groupPrinter) explain(err error) error {
	if errors.Is(err, consumer.ErrNoMatch) {
		return fmt.Errorf("%w %q", err, p.job.Include)
	}
	return err
}

func (p *groupPrinter) printAll(ctx context.Context) error {
	poll := time.NewTicker(readerPollInterval)
	defer poll.Stop()
	var err error
	for activeAt := time.Now(); err == nil && p.printed != p.job.MaxRecords; {
		select {
		case d := <-p.member.Deliveries():
			if err = p.print(ctx, d); len(d.Records) > 0 {
				activeAt = time.Now()
			}
		case <-poll.C:
			if err = p.out.checkReader(); err == nil {
				err = p.checkIdle(activeAt)
			}
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}

// checkIdle does not count the wait for partitions, which says nothing of whether they hold records.
func (p *groupPrinter) checkIdle(activeAt time.Time) error {
	limit := p.job.IdleTimeout
	if limit < 0 || time.Since(activeAt) < max(limit, readerPollInterval) {
		return nil
	}
	assignedAt, failing := p.member.State()
	if failing != nil {
		return p.explain(failing)
	}
	if assignedAt == nil || time.Since(*assignedAt) < max(limit, readerPollInterval) {
		return nil
	}
	return errIdle
}

func (p *groupPrinter) print(ctx context.Context, d *consumer.Delivery) error {
	if jump := d.Jump; jump != nil {
		reason := "is out of range"
		if jump.To <= jump.From { // the log may have grown past the offset again
			reason = "lies beyond where the log was cut or ends"
		}
		p.job.Warn(fmt.Errorf("offset %d of %v %s; going on from %d", jump.From, d.Partition, reason, jump.To))
	}
	message := &sarama.ConsumerMessage{Partition: d.Number}
	pending := int64(0)
	for i, record := range d.Records {
		message.Offset, message.Timestamp = record.Offset, record.Time
		message.Key, message.Value, message.Headers = record.Key, record.Value, record.Headers
		p.out.pending = p.job.Format.appendRecord(p.out.pending, message)
		pending++
		enough := p.printed+pending == p.job.MaxRecords
		if !enough && !p.out.full() && i < len(d.Records)-1 {
			continue
		}
		if err := p.out.flush(ctx); err != nil {
			return err
		}
		p.printed, pending = p.printed+pending, 0
		d.Done(record.Offset + 1)
		if enough || ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	d.Done(d.Next)
	return nil
}
