package kafka

import (
	"errors"
	"fmt"
	"strings"

	"github.com/IBM/sarama"
)

// remedy is what to do about a chunk that failed.
type remedy int

const (
	// resend is for all that time or an operator can mend: a broker that is down, a new leader, a
	// full disk. It is also right for any error that we don't know. The chunk may have been stored.
	resend remedy = iota
	// renumber is for a broker that has lost or rejects our sequence, so that a resend never fits.
	renumber
	// shrink is for a batch that is too large: halve it, and make later ones smaller.
	shrink
	// isolate is for a batch that holds a record which the broker will never take: halve it until
	// that record is alone.
	isolate
	// restamp is for times that the topic refuses, as of an old backlog or a device in another zone.
	// Those records are good, and a replay would fail as they did; so they go with another time. See retime.go.
	restamp
	// await is for a topic that takes nothing until an operator acts, while other topics do.
	await
)

func remedyFor(err error) remedy {
	code, _ := errors.AsType[sarama.KError](err)
	switch code {
	case sarama.ErrOutOfOrderSequenceNumber, sarama.ErrUnknownProducerID, sarama.ErrInvalidProducerEpoch, sarama.ErrProducerFenced,
		sarama.ErrInvalidTxnState, sarama.ErrInvalidProducerIDMapping, sarama.ErrTransactionAbortable:
		return renumber
	case sarama.ErrMessageSizeTooLarge, sarama.ErrMessageSetSizeTooLarge:
		return shrink
	case sarama.ErrInvalidTimestamp:
		return restamp
	case sarama.ErrInvalidRecord:
		// A compacted topic refuses every record of a sink without a key. The fault is in the settings.
		if strings.Contains(err.Error(), "without key") {
			return await
		}
		return isolate
	case sarama.ErrTopicAuthorizationFailed, sarama.ErrUnknownTopicOrPartition, sarama.ErrInvalidTopic, sarama.ErrPolicyViolation,
		sarama.ErrNotEnoughReplicas, sarama.ErrUnsupportedCompressionType:
		return await
	}
	return resend
}

// errorOf returns what a broker said of one partition, with any reason that it gave.
func errorOf(block *sarama.ProduceResponseBlock) error {
	switch {
	case block == nil:
		return sarama.ErrIncompleteResponse
	case block.Err == sarama.ErrNoError, block.Err == sarama.ErrDuplicateSequenceNumber:
		return nil
	}
	reason := block.ErrorMessage
	if len(block.RecordErrors) > 0 && block.RecordErrors[0].BatchIndexErrorMessage != nil {
		reason = block.RecordErrors[0].BatchIndexErrorMessage
	}
	if reason == nil || *reason == "" {
		return block.Err
	}
	return fmt.Errorf("%w (%s)", block.Err, *reason)
}
