package api

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/broker/internal/metadata"
	"github.com/millrace/millrace/broker/internal/refusal"
)

// doubt guards the errors on which a client gives up records or its position. A leader that
// has been deposed, and has not heard, would draw them from a log that is out of date.
type doubt struct {
	*Service
	before  *metadata.Image // from before the request looked at any log
	current func() bool
}

func (s *Service) newDoubt() doubt {
	return doubt{s, s.Controller.Image(), sync.OnceValue(s.Controller.CatchUp)}
}

// confirm returns err, unless that is such an error and the controller does not confirm the leader.
func (d doubt) confirm(topic string, index int32, err error) error {
	if code := refusal.Code(err); code != kerr.OutOfOrderSequenceNumber.Code && code != kerr.OffsetOutOfRange.Code && code != kerr.InvalidTxnState.Code {
		return err
	}
	if _, was, unknown := d.before.FindPartition(topic, index); unknown == nil && d.current() {
		if _, is, gone := d.Controller.Image().FindPartition(topic, index); gone == nil && is.LeaderEpoch == was.LeaderEpoch {
			return err
		}
	}
	return refusal.New(kerr.NotLeaderForPartition, "this broker cannot tell whether it still leads the partition")
}
