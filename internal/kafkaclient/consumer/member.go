package consumer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/millrace/millrace/internal/kafkaclient"
	"github.com/millrace/millrace/internal/retry"
)

const (
	// beatInterval is the longest time between heartbeats, and between commits.
	beatInterval = time.Second
	// handoverTimeout is how long a rebalance waits for the user to finish what it holds. What is not done by then
	// is read again by a partition's next owner.
	handoverTimeout = 5 * time.Second
)

// callTimeout leaves time to find another coordinator before the session ends.
func (c *Consumer) callTimeout() time.Duration { return max(c.config.SessionTimeout/2, time.Second) }

func fenced(err error) bool {
	return kafkaclient.IsAny(err, sarama.ErrUnknownMemberId, sarama.ErrIllegalGeneration)
}

// hold reads the session's share until a rebalance is due, or the consumer is closed. Requests outlast ctx, so
// that an interrupted commit can't land after the last one.
func (c *Consumer) hold(ctx, life context.Context) {
	beats := time.NewTicker(min(beatInterval, c.config.SessionTimeout/3))
	defer beats.Stop()
	reading, stopReading := context.WithCancel(ctx)
	var running sync.WaitGroup
	r := newReader(c)
	running.Go(func() {
		r.run(reading)
		stopReading()
	})
	stillMember := c.attend(life, reading.Done(), beats.C)
	stopReading()
	running.Wait()
	c.assignedAt.Store(nil)
	if stillMember {
		c.handOver(ctx, life, beats.C)
	}
}

// attend keeps the session alive until it is over, and reports whether its commits may still be taken.
func (c *Consumer) attend(life context.Context, over <-chan struct{}, beats <-chan time.Time) bool {
	for finished := false; ; {
		switch err := c.beat(life); {
		case errors.Is(err, sarama.ErrRebalanceInProgress):
			return true
		case fenced(err), err != nil && time.Since(c.session.heardAt) > c.config.SessionTimeout:
			return false
		}
		due := never
		switch {
		case !c.config.Bounded || finished:
		case !c.session.atEnd():
			due = c.session.atEnd
		case len(c.session.uncommitted()) == 0:
			finished = true
			select {
			case c.finished <- c.missing:
			default: // an earlier session has finished too
			}
		}
		if !c.await(due, beats, over) {
			return true
		}
	}
}

func never() bool { return false }

func (c *Consumer) handOver(ctx, life context.Context, beats <-chan time.Time) {
	ctx, cancel := context.WithTimeout(ctx, handoverTimeout)
	defer cancel()
	for !c.session.settled() && c.await(c.session.settled, beats, ctx.Done()) {
		if fenced(c.beat(life)) {
			return
		}
	}
	_ = c.commit(life) // what stays ours is committed in the next session, and the rest is read again
}

// await waits for the next beat, or for the user's progress to make due true. It returns false if over comes first.
func (c *Consumer) await(due func() bool, beats <-chan time.Time, over <-chan struct{}) bool {
	for !due() {
		select {
		case <-c.progress:
		case <-beats:
			return true
		case <-over:
			return false
		}
	}
	return true
}

// beat commits and sends a heartbeat. The latter alone tells how the session stands.
func (c *Consumer) beat(ctx context.Context) error {
	_ = c.commit(ctx) // it is reported, and tried again with the next beat
	return c.troubles.note(ctx, attending, c.heartbeat(ctx, c.session))
}

func (c *Consumer) heartbeat(ctx context.Context, s *session) error {
	err := c.ask(ctx, c.callTimeout(), func(broker *sarama.Broker) error {
		response, err := broker.Heartbeat(&sarama.HeartbeatRequest{Version: 4, GroupId: s.Group, MemberId: s.MemberID, GenerationId: s.Generation})
		if err != nil {
			return err
		}
		return kafkaclient.Refusal(response.Err)
	})
	if err == nil {
		s.heardAt = time.Now()
	}
	return err
}

func (c *Consumer) commit(ctx context.Context) (err error) {
	s := c.session
	marks := s.uncommitted()
	if len(marks) > 0 {
		err = c.cluster.CommitMarks(ctx, s.Membership, c.callTimeout(), marks...)
	}
	if err == nil {
		for _, mark := range marks {
			cursor := s.cursors[mark.Partition]
			if cursor.committed = (position{mark.Offset, *mark.Epoch}); c.config.Committed != nil {
				c.config.Committed(cursor.stream, mark.Offset)
			}
		}
	}
	return c.troubles.note(ctx, committing, err)
}

// depart makes the last commit, and leaves so that the others need not wait for our session to run out.
func (c *Consumer) depart(ctx context.Context) (failure error) {
	_ = retry.Forever(ctx, func() error {
		err := c.commit(ctx)
		if failure == nil || ctx.Err() == nil || err == nil {
			failure = err
		}
		if fenced(err) || kafkaclient.Lasting(err) || errors.Is(err, sarama.ErrRebalanceInProgress) {
			return nil // no later attempt would be taken
		}
		return err
	})
	if c.memberID != "" {
		request := &sarama.LeaveGroupRequest{
			Version: 4, GroupId: c.config.Group, MemberId: c.memberID, Members: []sarama.MemberIdentity{{MemberId: c.memberID}},
		}
		_ = c.ask(ctx, c.callTimeout(), func(broker *sarama.Broker) error {
			_, err := broker.LeaveGroup(request)
			return err
		})
	}
	if failure != nil {
		return fmt.Errorf("commit the offsets of group %q: %w", c.config.Group, failure)
	}
	return nil
}

func (s *session) uncommitted() (marks []kafkaclient.Mark) {
	for p, cursor := range s.cursors {
		if done, due := cursor.uncommitted(); due {
			marks = append(marks, kafkaclient.Mark{Partition: p, Offset: done.offset, Metadata: cursor.stream, Epoch: &done.epoch})
		}
	}
	return marks
}

func (s *session) settled() bool { return s.all((*cursor).settled) }

func (s *session) atEnd() bool { return s.all((*cursor).exhausted) && s.settled() }

func (s *session) all(holds func(*cursor) bool) bool {
	for _, cursor := range s.cursors {
		if !holds(cursor) {
			return false
		}
	}
	return true
}
