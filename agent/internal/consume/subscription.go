package consume

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/agent/internal/kafkacli"
	"github.com/millrace/millrace/internal/kafkaclient"
)

const (
	retryInterval = 250 * time.Millisecond
	warnInterval  = 10 * time.Second
	queuedRecords = 256
)

// permanentError is a problem that waiting does not mend.
type permanentError struct{ error }

// subscription merges the records of the job's partitions, and keeps looking for new ones.
type subscription struct {
	job      Job
	client   sarama.Client
	consumer sarama.Consumer
	records  chan *sarama.ConsumerMessage
	ctx      context.Context // its cause says why the subscription ended
	end      context.CancelCauseFunc
	workers  sync.WaitGroup

	scanMu  sync.Mutex
	cluster *kafkaclient.Cluster // for what Sarama's client can't ask
	atStart map[partitionID]bool // the partitions that the first scan found; nil before it
	reading map[partitionID]bool

	warnings warnings
}

// warnings passes a few of the problems that are being retried on.
type warnings struct {
	mu       sync.Mutex
	warnedAt time.Time
}

func (w *warnings) offer(warn func(error), problem error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.warnedAt) >= warnInterval {
		w.warnedAt = time.Now()
		warn(fmt.Errorf("%w; waiting", problem))
	}
}

// subscribe returns once it has a position in each partition that can be read now.
func subscribe(ctx context.Context, target kafkacli.Target, job Job) (s *subscription, err error) {
	s = &subscription{
		job: job, cluster: target.Connections(), records: make(chan *sarama.ConsumerMessage, queuedRecords), reading: map[partitionID]bool{},
	}
	s.ctx, s.end = context.WithCancelCause(ctx)
	if s.client, err = target.Connect(s.ctx, job.Fetching.configure); err != nil {
		s.end(err)
		return nil, err
	}
	if s.consumer, err = sarama.NewConsumerFromClient(s.client); err != nil {
		s.close()
		return nil, err
	}
	pause := s.scanAndReport()
	s.workers.Go(func() { s.keepScanning(pause) })
	return s, nil
}

func (s *subscription) close() {
	s.end(nil)
	s.workers.Wait()
	s.cluster.Close()
	_ = s.client.Close()
}

func (s *subscription) keepScanning(pause time.Duration) {
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(pause):
			pause = s.scanAndReport()
		}
	}
}

// scanAndReport returns how long to wait before the next scan.
func (s *subscription) scanAndReport() time.Duration {
	if err := s.scan(); err != nil {
		s.report(err)
		return retryInterval
	}
	return s.job.Fetching.scanInterval
}

// report ends the subscription on a permanent problem. Of the others it passes a few on as warnings.
func (s *subscription) report(err error) {
	if errors.As(err, new(permanentError)) || errors.Is(err, sarama.ErrTopicAuthorizationFailed) {
		s.end(err)
	}
	if s.ctx.Err() == nil {
		s.warnings.offer(s.job.Warn, err)
	}
}

// scan starts to read each wanted partition that is not being read yet.
func (s *subscription) scan() error {
	s.scanMu.Lock()
	defer s.scanMu.Unlock()
	wanted, err := s.findPartitions()
	if err != nil {
		return err
	}
	if s.atStart == nil {
		s.atStart = map[partitionID]bool{}
		for _, id := range wanted {
			s.atStart[id] = true
		}
	}
	switch {
	case len(wanted) > 0:
	case s.job.Topic != "":
		return fmt.Errorf("topic %q does not exist", s.job.Topic)
	default:
		return fmt.Errorf("no topic matches %q", s.job.Include)
	}
	var failures []error
	for _, id := range wanted {
		if !s.reading[id] {
			failures = append(failures, s.startReading(id))
		}
	}
	return errors.Join(failures...)
}

func (s *subscription) findPartitions() (wanted []partitionID, err error) {
	topics, err := s.findTopics()
	if err != nil {
		return nil, err
	}
	for _, topic := range topics {
		numbers, err := s.client.Partitions(topic)
		if err != nil {
			return nil, fmt.Errorf("look up topic %q: %w", topic, err)
		}
		if s.job.Partition != AllPartitions {
			if !slices.Contains(numbers, s.job.Partition) {
				return nil, permanentError{fmt.Errorf("topic %q has partitions 0 to %d, not %d", topic, len(numbers)-1, s.job.Partition)}
			}
			numbers = []int32{s.job.Partition}
		}
		for _, number := range numbers {
			wanted = append(wanted, partitionID{topic, number})
		}
	}
	return wanted, nil
}

func (s *subscription) findTopics() ([]string, error) {
	if s.job.Topic == "" {
		return s.matchTopics()
	}
	switch err := s.client.RefreshMetadata(s.job.Topic); {
	case errors.Is(err, sarama.ErrUnknownTopicOrPartition):
		return nil, nil
	case errors.Is(err, sarama.ErrInvalidTopic):
		return nil, permanentError{fmt.Errorf("%q is not a valid topic name", s.job.Topic)}
	case err != nil:
		return nil, fmt.Errorf("look up topic %q: %w", s.job.Topic, err)
	}
	return []string{s.job.Topic}, nil
}

func (s *subscription) matchTopics() ([]string, error) {
	if err := s.client.RefreshMetadata(); err != nil {
		return nil, fmt.Errorf("list topics: %w", err)
	}
	topics, err := s.client.Topics()
	return slices.DeleteFunc(topics, func(topic string) bool {
		return !s.job.Include.Matches(topic) || kafkaclient.IsInternal(topic)
	}), err
}
