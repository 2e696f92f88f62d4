package consume

import (
	"context"
	"errors"
	"fmt"

	"github.com/IBM/sarama"
)

type partitionID struct {
	topic  string
	number int32
}

func (id partitionID) String() string {
	return fmt.Sprintf("partition %d of topic %q", id.number, id.topic)
}

// startReading is called with scanMu held.
func (s *subscription) startReading(id partitionID) error {
	offset, err := s.firstOffset(id)
	if err != nil {
		return fmt.Errorf("read %s: %w", id, err)
	}
	partition, err := s.consumer.ConsumePartition(id.topic, id.number, offset)
	if errors.Is(err, sarama.ErrOffsetOutOfRange) {
		return s.explainRange(id, offset)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", id, err)
	}
	s.reading[id] = true
	s.workers.Go(func() { s.forwardRecords(id, partition) })
	s.workers.Go(func() { s.forwardErrors(id, partition) })
	return nil
}

func (s *subscription) firstOffset(id partitionID) (int64, error) {
	switch {
	case s.job.Offset != Latest:
		return s.job.Offset, nil
	case !s.atStart[id]:
		return Earliest, nil // all that it holds came after we started
	case s.job.Fetching.isolation == sarama.ReadCommitted:
		return s.stableOffset(id)
	}
	return Latest, nil
}

func (s *subscription) explainRange(id partitionID, offset int64) error {
	first, firstErr := s.client.GetOffset(id.topic, id.number, Earliest)
	end, endErr := s.client.GetOffset(id.topic, id.number, Latest)
	if err := errors.Join(firstErr, endErr); err != nil {
		return fmt.Errorf("read %s: %w", id, err)
	}
	return permanentError{fmt.Errorf("offset %d is out of range: %s goes from %d to %d", offset, id, first, end)}
}

// forwardRecords drains the partition to its end, as Sarama requires, also after the subscription's.
func (s *subscription) forwardRecords(id partitionID, partition sarama.PartitionConsumer) {
	defer context.AfterFunc(s.ctx, partition.AsyncClose)()
	for record := range partition.Messages() {
		// Once one record has been dropped, none may follow it.
		if s.ctx.Err() == nil {
			select {
			case s.records <- record:
			case <-s.ctx.Done():
			}
		}
	}
	// Unless we closed it, Sarama gives a partition up for this one reason.
	s.end(fmt.Errorf("the next offset of %s is gone: its records were deleted before they were read", id))
}

func (s *subscription) forwardErrors(id partitionID, partition sarama.PartitionConsumer) {
	for failure := range partition.Errors() {
		if !errors.Is(failure, sarama.ErrOffsetOutOfRange) {
			s.report(fmt.Errorf("read %s: %w", id, failure.Err))
		}
	}
}
